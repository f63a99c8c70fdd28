"""The public planners. Each checks its input, and then calls a compiled solver."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.settings import Real, real
from jaxrl.planning.bounds import bracket, is_settled
from jaxrl.planning.dynamics import Dynamics
from jaxrl.planning.linear import solve_linear
from jaxrl.planning.solution import Evaluation, Solution, start_value
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import require_fit

_DEFAULT_TOLERANCE = 1e-9


def value_iteration(
    mdp: MDP, discount: Real, *, tolerance: Real = None, max_iterations: int = 10_000_000
) -> Solution:
    """Return the optimal values and policy, by repeating the Bellman backup.

    Args:
        mdp: The model. Its time limit is ignored.
        discount: γ.
        tolerance: The largest error allowed in any value. By default 10⁻⁹, or as little as the
            precision allows.
        max_iterations: Stop after this many backups, converged or not.
    """
    return exactly(_value_iteration, mdp, *_checked(mdp, discount, tolerance, max_iterations))


def evaluate_policy(
    mdp: MDP,
    policy: Policy,
    discount: Real,
    *,
    tolerance: Real = None,
    max_iterations: int = 1_000_000,
) -> Evaluation:
    """Return the values of a policy. The other arguments are those of `value_iteration`."""
    options = _checked(mdp, discount, tolerance, max_iterations)
    require_fit(policy, mdp)
    return exactly(_evaluate_policy, mdp, policy, *options)


def _checked(mdp: Any, discount: Real, tolerance: Real, max_iterations: int) -> tuple[Any, ...]:
    if not isinstance(mdp, MDP):
        raise InputError(f"Expected an MDP, not {type(mdp).__name__}. Use jaxrl.tabulate(env).")
    discount = real("discount", discount, 0, 1)
    if np.ndim(discount):
        raise InputError("discount must be one number. To try several, use jax.vmap.")
    if not is_traced(discount) and discount == 1:
        raise InputError("Planners need a discount below 1.")
    tolerance = None if tolerance is None else real("tolerance", tolerance, 0)
    return discount, tolerance, np.int32(whole_number("max_iterations", max_iterations))


@jax.jit
def _value_iteration(mdp: MDP, discount: Array, tolerance: Any, limit: Array) -> Solution:
    dynamics = Dynamics.of(mdp, discount)
    goal: Any = _DEFAULT_TOLERANCE if tolerance is None else tolerance

    def improve(carry: Any) -> Any:
        values, radius, _, count = carry
        backed_up = dynamics.backup(values)
        now = bracket(dynamics, values, backed_up)
        return backed_up, now.radius, is_settled(now, radius, goal), count + 1

    zeros = jnp.zeros_like(dynamics.reward[0])
    first = zeros, jnp.asarray(jnp.inf, zeros.dtype), jnp.asarray(False), jnp.zeros((), jnp.int32)
    values, *_, count = lax.while_loop(lambda c: ~c[2] & (c[3] < limit), improve, first)
    action_values = dynamics.action_values(values)
    record = _record(mdp, dynamics, values, action_values, action_values.max(axis=0), tolerance)
    actions = action_values.argmax(axis=0).astype(jnp.int32)
    return Solution(*record, count, actions, mdp._observed, mdp.observation_space)


@jax.jit
def _evaluate_policy(
    mdp: MDP, policy: Any, discount: Array, tolerance: Any, limit: Array
) -> Evaluation:
    def probabilities(row: Array) -> Array:
        return policy(mdp.observe(row), mdp.action_mask(row)).probabilities

    dynamics = Dynamics.of(mdp, discount)
    table = jax.vmap(probabilities, out_axes=1)(jnp.arange(mdp.state_count, dtype=jnp.int32))
    chain = dynamics.under(table / table.sum(axis=0)[None])
    goal = (1 - discount) * (_DEFAULT_TOLERANCE if tolerance is None else tolerance) / 2
    right = chain.reward[0]
    values, count = solve_linear(lambda x: chain.expect(x)[0], right, right, goal, limit)
    action_values = dynamics.action_values(values)
    return Evaluation(
        *_record(mdp, chain, values, action_values, chain.backup(values), tolerance), count
    )


def _record(
    mdp: MDP,
    dynamics: Dynamics,
    values: Array,
    action_values: Array,
    backed_up: Array,
    tolerance: Any,
) -> tuple[Array, Array, Array, Array, Array]:
    shift, radius, rounding = bracket(dynamics, values, backed_up)
    values, bound = backed_up + shift, radius + rounding
    goal = jnp.maximum(_DEFAULT_TOLERANCE, 2 * rounding) if tolerance is None else tolerance
    return values, (action_values + shift).T, start_value(mdp, values), bound, bound <= goal
