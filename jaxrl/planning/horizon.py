"""Planning for a fixed number of steps, by backward induction."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.planning.dynamics import Dynamics, Model, best_policy, best_values
from jaxrl.planning.linear import magnitude


@functools.partial(jax.jit, static_argnames="horizon")
def optimise(
    model: Model, discount: Array, temperature: Any, tolerance: Any, *, horizon: int
) -> Any:
    """Return the fields of a `Solution`, up to its soft policy."""
    fields = _induce(model, discount, lambda q, _: best_values(q, temperature), tolerance, horizon)
    action_values = fields[1]
    policy = None
    if temperature is not None:
        policy = jax.vmap(lambda table: best_policy(table.T, temperature).T)(action_values)
    return *fields, action_values.argmax(axis=-1).astype(jnp.int32), policy


@functools.partial(jax.jit, static_argnames="horizon")
def evaluate(model: Model, policy: Array, discount: Array, tolerance: Any, *, horizon: int) -> Any:
    """Return the fields of an `Evaluation`, for a policy of float[(steps,) actions, states]."""
    return _induce(model, discount, functools.partial(_mean, policy), tolerance, horizon)


@functools.partial(jax.jit, static_argnames="horizon")
def occupancy(model: Model, policy: Array, discount: Array, *, horizon: int) -> Array:
    """Return the expected discounted visits: float[states, actions]."""

    def start_value(bonus: Array) -> Array:
        return _induce(
            model, discount, lambda q, step: _mean(policy, q + bonus, step), None, horizon
        )[2]

    # A pair is visited as often as a reward there would be counted.
    return jax.grad(start_value)(jnp.zeros(policy.shape[-2:], policy.dtype)).T


def _mean(policy: Array, action_values: Array, step: Array) -> Array:
    policy = policy if policy.ndim == 2 else policy[step]
    return (policy * jnp.where(action_values == -jnp.inf, 0, action_values)).sum(axis=0)


def _induce(model: Model, discount: Array, value_of: Any, tolerance: Any, horizon: int) -> Any:
    dynamics = Dynamics.of(model, discount)

    def earlier(later: Array, step: Array) -> tuple[Array, Any]:
        action_values = dynamics.action_values(later)
        values = value_of(action_values, step)
        return values, (values, action_values.T)

    zeros, steps = jnp.zeros_like(dynamics.reward[0]), jnp.arange(horizon)
    first, (values, action_values) = lax.scan(earlier, zeros, steps, reverse=True)
    # Twice a backup's rounding leaves room for the sum over actions.
    bound = lax.stop_gradient(2 * horizon * dynamics.rounding(magnitude(values)))
    converged = bound <= (jnp.finfo(bound.dtype).max if tolerance is None else tolerance)
    return values, action_values, model.start_value(first), bound, converged, jnp.int32(horizon)
