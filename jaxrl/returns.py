"""Discounted sums of rewards."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, real


def discounted_returns(rewards: ArrayLike, discount: Real, done: ArrayLike = False) -> Array:
    """Return G(t) = r(t) + γ G(t + 1) for every step.

    Args:
        rewards: float[steps].
        discount: γ, between 0 and 1.
        done: bool[steps], true where an episode ends. No later reward counts towards it.
    """
    discount, rewards = real("discount", discount, 0, 1), jnp.asarray(rewards)
    if rewards.ndim != 1:
        raise InputError(f"rewards must be a vector, not of shape {rewards.shape}. Use jax.vmap.")
    rewards = rewards.astype(jnp.result_type(rewards, float))
    discounts = jnp.where(jnp.asarray(done), 0, jnp.full_like(rewards, discount))

    def join(later: tuple[Array, Array], earlier: tuple[Array, Array]) -> tuple[Array, Array]:
        return earlier[0] + earlier[1] * later[0], earlier[1] * later[1]

    # Pairwise sums keep their precision where a running float32 sum would stall.
    return lax.associative_scan(join, (rewards, discounts), reverse=True)[0]


def discounted_return(rewards: ArrayLike, discount: Real, done: ArrayLike = False) -> Array:
    """Return r(0) + γ r(1) + γ² r(2) + …, up to the end of the first episode."""
    return discounted_returns(rewards, discount, done)[:1].sum()
