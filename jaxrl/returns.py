"""Discounted sums of rewards. Time runs along the first axis, and any others are batches."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.precision import Sum
from jaxrl.core.settings import Real, real
from jaxrl.core.vectors import norm_above
from jaxrl.rules import td_target


def discounted_returns(rewards: ArrayLike, discount: Real, done: ArrayLike = False) -> Array:
    """Return G(t) = r(t) + γ G(t + 1) for every step.

    Args:
        rewards: float[steps, ...].
        discount: γ, between 0 and 1.
        done: bool[steps, ...], true where an episode ends. No later reward counts towards it.
    """
    rewards = _steps("rewards", rewards)
    return _sum_backwards(rewards, _unless(done, real("discount", discount, 0, 1), rewards))


def discounted_return(rewards: ArrayLike, discount: Real, done: ArrayLike = False) -> Array:
    """Return r(0) + γ r(1) + γ² r(2) + …, up to the end of the first episode."""
    return discounted_returns(rewards, discount, done)[:1].sum(axis=0)


def generalised_advantages(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    discount: Real,
    trace_decay: Real,
    terminated: ArrayLike = False,
    truncated: ArrayLike = False,
) -> Array:
    """Return A(t) = δ(t) + γ λ A(t + 1), where δ is the TD error (Schulman et al., 2016).

    The sum stops at the end of an episode, and at the last step. Only termination stops the
    bootstrap.

    Args:
        rewards: float[steps, ...], and so are the other arrays.
        values: V of each step's observation.
        next_values: V of each step's next observation, from before any reset.
        discount: γ.
        trace_decay: λ. At 0 this is the TD error, and at 1 the return minus the value.
        terminated: Where an episode ended by its own rules.
        truncated: Where the time limit ended it.
    """
    rewards = _steps("rewards", rewards)
    values = _steps("values", values, rewards)
    discounts = _unless(terminated, real("discount", discount, 0, 1), rewards)
    errors = td_target(rewards, discounts, _steps("next_values", next_values, rewards)) - values
    decays = _unless(truncated, real("trace_decay", trace_decay, 0, 1), rewards)
    return _sum_backwards(errors, discounts * decays)


def lambda_returns(
    rewards: ArrayLike,
    next_values: ArrayLike,
    discount: Real,
    trace_decay: Real,
    terminated: ArrayLike = False,
    truncated: ArrayLike = False,
) -> Array:
    """Return G(t) = r(t) + γ ((1 − λ) V(s′) + λ G(t + 1)) (Watkins, 1989).

    The arguments are those of `generalised_advantages`.
    """
    next_values = _steps("next_values", next_values)
    ended = jnp.broadcast_to(jnp.logical_or(terminated, truncated), next_values.shape)
    # The values cancel, provided that within an episode each is the next value of the step before.
    values = jnp.roll(jnp.where(ended, 0, next_values), 1, axis=0)
    terms = rewards, values, next_values, discount, trace_decay, terminated, truncated
    return generalised_advantages(*terms) + values


def discount_powers(discount: Real, like: Array) -> Array:
    """Return γᵗ for each step t of an array such as the rewards."""
    steps = lax.broadcasted_iota(jnp.int32, like.shape, 0)
    return jnp.where(steps == 0, 1, discount ** jnp.maximum(steps, 1).astype(float))


def standardised(values: Array) -> Array:
    """Return returns or advantages with a mean of 0 and, unless all are equal, a variance of 1."""
    values = values - values.mean()
    return values * (values.size**0.5 / norm_above(values, 1e-6 * values.size**0.5))


def _steps(name: str, values: ArrayLike, like: Array | None = None) -> Array:
    values = jnp.asarray(values)
    if values.ndim == 0 or (like is not None and values.shape != like.shape):
        wanted = "[steps, ...]" if like is None else f"{like.shape}, as the rewards do"
        raise InputError(f"{name} must have shape {wanted}, not {values.shape}.")
    return values.astype(jnp.result_type(values, float))


def _unless(ended: ArrayLike, factor: Real, like: Array) -> Array:
    if jnp.ndim(ended := jnp.asarray(ended)) and ended.shape != like.shape:
        raise InputError(f"Flags must have the rewards' shape, {like.shape}, not {ended.shape}.")
    return jnp.where(ended, 0, jnp.full_like(like, factor))


def _sum_backwards(terms: Array, factors: Array) -> Array:
    """Return x(t) = terms(t) + factors(t) x(t + 1), in a way that does not stall in float32."""

    def in_turn(terms: Array, factors: Array) -> Array:
        def step(later: Sum, now: tuple[Array, Array]) -> tuple[Sum, Array]:
            earlier = later.scaled(now[1]).add_unbounded(now[0])
            return earlier, earlier.value

        zero = jnp.zeros(terms.shape[1:], terms.dtype)
        return lax.scan(step, Sum(zero, zero), (terms, factors), reverse=True)[1]

    def pairwise(terms: Array, factors: Array) -> Array:
        def join(later: tuple[Array, Array], earlier: tuple[Array, Array]) -> tuple[Array, Array]:
            return earlier[0] + earlier[1] * later[0], earlier[1] * later[1]

        return lax.associative_scan(join, (terms, factors), reverse=True)[0]

    # A loop compiles several times faster, but on a GPU each of its steps would be a launch.
    return lax.platform_dependent(terms, factors, cpu=in_turn, default=pairwise)
