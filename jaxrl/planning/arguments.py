"""Checking what planners are given."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced, library_for
from jaxrl.core.settings import Real, real
from jaxrl.planning.dynamics import Model
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Categorical
from jaxrl.policies.fit import require_fit
from jaxrl.policies.tabular import TabularPolicy, TimedPolicy

_MAX_HORIZON_ENTRIES = 10**9


def model_of(mdp: Any) -> Model:
    """Return the numbers of an `MDP`."""
    if not isinstance(mdp, MDP):
        raise InputError(f"Expected an MDP, not {type(mdp).__name__}. Use jaxrl.tabulate(env).")
    return Model.of(mdp)


def number(name: str, value: Real, maximum: float = np.inf, *, optional: bool = True) -> Real:
    """Return one real number that is 0 or more."""
    if value is None and optional:
        return None
    value = real(name, value, 0, maximum)
    if np.ndim(value):
        raise InputError(f"{name} must be one number. To try several, use jax.vmap.")
    return value


def discount_of(discount: Real) -> Real:
    """Return a checked discount."""
    return number("discount", discount, 1, optional=False)


def count(name: str, value: Any) -> Any:
    """Return a count as a leaf, so that a new one compiles nothing."""
    return None if value is None else np.int32(whole_number(name, value))


def horizon_of(mdp: MDP, horizon: Any) -> int:
    """Return a horizon whose tables fit in memory."""
    horizon = whole_number("horizon", horizon)
    if horizon * mdp.state_count * mdp.action_count > _MAX_HORIZON_ENTRIES:
        raise InputError(
            f"A horizon of {horizon:,} gives {mdp} "
            f"more than {_MAX_HORIZON_ENTRIES:,} action values."
        )
    return horizon


def policy_table(mdp: MDP, policy: Any, horizon: int | None = None) -> Array:
    """Return a policy's probabilities by row: float[(steps,) actions, states]."""
    if isinstance(policy, Policy):
        require_fit(policy, mdp)
        if isinstance(policy, TimedPolicy):
            if horizon is None or horizon > policy.horizon:
                raise InputError(
                    f"This policy plans for {policy.horizon} steps. Give that horizon=."
                )
        elif policy.has_memory:
            raise InputError(
                f"{type(policy).__name__} has a memory, which the model's states lack."
            )
        return exactly(_probabilities, mdp, policy)
    table = library_for(policy).asarray(policy)
    states, actions = mdp.state_count, mdp.action_count
    if table.shape == (states,) and table.dtype.kind in "iu":
        table = (table[:, None] == np.arange(actions)[None]).astype(float)
    if table.shape != (states, actions) or table.dtype.kind not in "iuf":
        raise InputError(
            f"A policy is a jaxrl.Policy, an action for each of the {states} states, or "
            f"probabilities of shape {states, actions}; not {table.dtype}{list(table.shape)}."
        )
    table = TabularPolicy(table).probabilities
    if mdp._mask is not None and not is_traced((table, mdp._mask)):
        forbidden = (table > 0) & ~mdp._mask.T & mdp._mask.any(axis=0)[:, None]
        for state, action in np.argwhere(forbidden)[:1]:
            raise InputError(
                f"The policy takes action {action} in row {state}, where it is masked."
            )
    return exactly(_normalised, table.T, mdp._mask)


@jax.jit
def _probabilities(mdp: MDP, policy: Any) -> Array:
    def at(memory: Any) -> Array:
        def row(state: Array) -> Array:
            _, choice = policy.recall(memory, mdp.observe(state), mdp.action_mask(state))
            if isinstance(choice, Categorical):
                return choice.probabilities
            return jnp.exp(jax.vmap(choice.log_prob)(jnp.arange(mdp.action_count)))

        table = jax.vmap(row, out_axes=1)(jnp.arange(mdp.state_count, dtype=jnp.int32))
        return _normalised(table, mdp._mask)

    if isinstance(policy, TimedPolicy):
        return jax.vmap(at)(jnp.arange(policy.horizon))
    return at(policy.initial_memory())


@jax.jit
def _normalised(table: Array, mask: Any) -> Array:
    """Make each state's probabilities sum to 1, or to 0 if it has no action."""
    table = table if mask is None else jnp.where(mask, table, 0)
    sums = table.sum(axis=0, keepdims=True)
    acts = True if mask is None else mask.any(axis=0, keepdims=True)
    return table / jnp.where(acts, sums, 1)
