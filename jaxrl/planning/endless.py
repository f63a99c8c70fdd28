"""Planning without a horizon: find the values as their discount needs, then attach derivatives."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.host import ask_host
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import Real
from jaxrl.planning import discounted
from jaxrl.planning.dynamics import Dynamics, Model, best_actions, best_policy, best_values
from jaxrl.planning.linear import implicit
from jaxrl.planning.solution import Found

Regime = Literal["below 1", "1", "unknown"]


def regime_of(discount: Real) -> Regime:
    """Say what is known of a discount before it is traced."""
    return "unknown" if is_traced(discount) else "1" if discount == 1 else "below 1"


def optimise(
    model: Model,
    discount: Real,
    temperature: Real,
    tolerance: Real,
    limit: Any,
    sweeps: Any,
    first_policy: Any,
    *,
    method: discounted.Method,
    regime: Regime,
) -> tuple[Any, ...]:
    """Return the fields of a `Solution`, up to its soft policy."""
    at_one = _at_one(model, None, discount, tolerance, limit, regime)
    options = temperature, tolerance, limit, sweeps, first_policy
    return _optimise(model, discount, at_one, *options, method=method, regime=regime)


def evaluate(
    model: Model, policy: Array, discount: Real, tolerance: Real, limit: Any, *, regime: Regime
) -> tuple[Any, ...]:
    """Return the fields of an `Evaluation`, for a policy given as float[actions, states]."""
    at_one = _at_one(model, policy, discount, tolerance, limit, regime)
    return _evaluate(model, policy, discount, at_one, tolerance, limit, regime=regime)


def occupancy(model: Model, policy: Array, discount: Real, *, regime: Regime) -> Array:
    """Return the expected discounted visits: float[states, actions]."""
    at_one = _at_one(model, policy, discount, None, 0, regime, visits=True)
    return _occupancy(model, policy, discount, at_one)


@functools.partial(jax.jit, static_argnames=("method", "regime"))
def _optimise(
    model: Model,
    discount: Array,
    at_one: Found | None,
    temperature: Any,
    *options: Any,
    method: discounted.Method,
    regime: Regime,
) -> tuple[Any, ...]:
    dynamics = Dynamics.of(model, discount)

    def search(dynamics: Dynamics) -> Found:
        warmth, tolerance, limit, *others = lax.stop_gradient((temperature, *options))
        return discounted.optimise(dynamics, warmth, tolerance, limit, method, *others)

    found = _either(search, dynamics, at_one, regime)
    if temperature is not None and at_one is not None:
        # Only a traced discount of 1 gets here, and soft values need one below that.
        undefined = (discount == 1) & (temperature > 0)
        values = jnp.where(undefined, jnp.nan, found.values)
        found = found._replace(values=values, converged=found.converged & ~undefined)

    def backup(values: Array) -> Array:
        action_values = dynamics.action_values(values)
        best = best_values(action_values, temperature)
        if at_one is None:
            return best
        chosen = jnp.take_along_axis(action_values, found.actions[None], 0)[0]
        return jnp.where(discount == 1, chosen, best)

    fields, action_values = _finish(model, dynamics, found, backup, regime)
    actions = best_actions(action_values)
    policy = None if temperature is None else best_policy(action_values, temperature)
    if at_one is not None:
        actions = jnp.where(discount == 1, found.actions, actions)
        if policy is not None:
            policy = jnp.where(discount == 1, jax.nn.one_hot(actions, len(policy), axis=0), policy)
    return *fields, actions, None if policy is None else policy.T


@functools.partial(jax.jit, static_argnames="regime")
def _evaluate(
    model: Model,
    policy: Array,
    discount: Array,
    at_one: Found | None,
    *options: Any,
    regime: Regime,
) -> tuple[Any, ...]:
    dynamics = Dynamics.of(model, discount)
    chain = dynamics.under(policy)
    found = _either(
        lambda chain: discounted.evaluate(chain, *lax.stop_gradient(options)), chain, at_one, regime
    )
    return _finish(model, dynamics, found, lambda x: chain.action_values(x)[0], regime)[0]


@jax.jit
def _occupancy(model: Model, policy: Array, discount: Array, at_one: Found | None) -> Array:
    chain = Dynamics.of(model, discount).under(policy)
    moving = True if at_one is None else at_one.moving | (discount < 1)

    def start_value(reward: Array) -> Array:
        def backup(values: Array) -> Array:
            return jnp.where(moving, reward + chain.expect(values)[0], 0)

        return model.start_value(implicit(backup, jnp.zeros_like(reward)))

    # A state is visited as often as a reward there would be counted.
    visits = (jax.grad(start_value)(jnp.zeros_like(chain.reward[0]))[None] * policy).T
    if at_one is None:
        return visits
    return visits + jnp.where((discount == 1) & (policy.T > 0), at_one.values[:, None], 0)


def _either(search: Any, dynamics: Dynamics, at_one: Found | None, regime: Regime) -> Found:
    """Return what was found at discount 1 if that is the discount, and otherwise search."""
    dynamics = lax.stop_gradient(dynamics)
    if at_one is None:
        return search(dynamics)
    if regime == "1":
        return at_one
    one = dynamics.discount == 1
    below = search(dynamics.discounting(jnp.where(one, 0, dynamics.discount)))
    return jax.tree.map(functools.partial(jnp.where, one), at_one, below)


def _finish(
    model: Model, dynamics: Dynamics, found: Found, backup: Any, regime: Regime
) -> tuple[tuple[Any, ...], Array]:
    finite = implicit(
        lambda values: jnp.where(found.moving, backup(values), 0),
        jnp.where(found.moving, found.values, 0),
    )
    values, action_values = finite, dynamics.action_values(finite)
    if regime != "below 1":  # Infinities are kept apart, where they cannot spoil a derivative.
        infinite = jnp.where(jnp.isfinite(found.values), 0, found.values)
        ahead = lax.stop_gradient(dynamics).expect(infinite, infinite=True)
        values, action_values = finite + infinite, dynamics.masked(action_values + ahead)
    status = found.error_bound, found.converged, found.iterations
    return (values, action_values.T, model.start_value(values), *status), action_values


def _at_one(
    model: Model,
    policy: Any,
    discount: Real,
    tolerance: Real,
    limit: Any,
    regime: Regime,
    visits: bool = False,
) -> Found | None:
    """Solve for discount 1, on the host: that takes graph search and sparse elimination."""
    if regime == "below 1":
        return None
    from jaxrl.planning import undiscounted

    solve = functools.partial(undiscounted.solve, visits=visits)
    inputs = model, policy, discount, tolerance, limit
    if not is_traced(inputs):
        return solve(*inputs)
    blank = jax.tree.map(jnp.asarray, undiscounted.nothing(model, jnp.result_type(float)))
    return lax.cond(jnp.equal(discount, 1), lambda: ask_host(solve, blank, *inputs), lambda: blank)
