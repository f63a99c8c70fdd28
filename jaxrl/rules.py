"""Temporal-difference errors: unbatched, for use in any loop.

`discount` is that of the one transition, so 0 if it terminated. No gradient flows through a target.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.vectors import each, largest, total


def td_error(value: Array, reward: Array, discount: Array, next_value: Array) -> Array:
    """Return r + γ V(s′) − V(s) (Sutton, 1988). Where γ is 0, V(s′) need not be finite.

    Given Q(s, a) and Q(s′, a′), this is the error of SARSA (Rummery and Niranjan, 1994).
    """
    target = reward + discount * jnp.where(discount == 0, 0, next_value)
    return lax.stop_gradient(target) - value


def q_learning_error(
    value: Array, reward: Array, discount: Array, next_values: Array, next_mask: Array | None = None
) -> Array:
    """Return r + γ max Q(s′, ·) − Q(s, a), over the allowed actions (Watkins, 1989)."""
    if next_mask is not None:
        next_values = each(lambda q, may: jnp.where(may, q, -jnp.inf), next_values, next_mask)
    return td_error(value, reward, discount, largest(next_values))


def expected_sarsa_error(
    value: Array, reward: Array, discount: Array, next_values: Array, next_probabilities: Array
) -> Array:
    """Return r + γ Σ π(a′ | s′) Q(s′, a′) − Q(s, a) (van Seijen et al., 2009)."""
    terms = each(lambda p, q: p * jnp.where(p > 0, q, 0), next_probabilities, next_values)
    return td_error(value, reward, discount, total(terms))
