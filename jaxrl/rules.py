"""Temporal-difference targets and errors: unbatched, for use in any loop.

`discount` is that of the one transition, so 0 if it terminated. An error stops the gradient at its
target, as a loss needs. A target stops nothing, so an update made from it can be differentiated.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.vectors import each, largest, total

__all__ = [
    "double_q_target",
    "expected_sarsa_error",
    "expected_sarsa_target",
    "q_learning_error",
    "q_learning_target",
    "td_error",
    "td_target",
]


def td_target(reward: Array, discount: Array, next_value: Array) -> Array:
    """Return r + γ V(s′) (Sutton, 1988). Where γ is 0, V(s′) need not be finite.

    Given Q(s′, a′), this is the target of SARSA (Rummery and Niranjan, 1994).
    """
    return reward + discount * jnp.where(discount == 0, 0, next_value)


def q_learning_target(
    reward: Array, discount: Array, next_values: Array, next_mask: Array | None = None
) -> Array:
    """Return r + γ max Q(s′, ·), over the allowed actions (Watkins, 1989)."""
    return td_target(reward, discount, largest(_among(next_values, next_mask)))


def double_q_target(
    reward: Array,
    discount: Array,
    choosing_values: Array,
    next_values: Array,
    next_mask: Array | None = None,
) -> Array:
    """Return r + γ Q(s′, a*), where a second estimate chooses a* (van Hasselt, 2010).

    Actions that it finds equally good count equally.
    """
    choosing_values = _among(choosing_values, next_mask)
    top = largest(choosing_values)
    best = each(lambda value: jnp.where(value < top, 0, jnp.ones_like(value)), choosing_values)
    return expected_sarsa_target(reward, discount, next_values, best / total(best))


def expected_sarsa_target(
    reward: Array, discount: Array, next_values: Array, next_probabilities: Array
) -> Array:
    """Return r + γ Σ π(a′ | s′) Q(s′, a′) (van Seijen et al., 2009)."""
    terms = each(lambda p, q: p * jnp.where(p > 0, q, 0), next_probabilities, next_values)
    return td_target(reward, discount, total(terms))


def td_error(value: Array, reward: Array, discount: Array, next_value: Array) -> Array:
    """Return `td_target` − V(s)."""
    return lax.stop_gradient(td_target(reward, discount, next_value)) - value


def q_learning_error(
    value: Array, reward: Array, discount: Array, next_values: Array, next_mask: Array | None = None
) -> Array:
    """Return `q_learning_target` − Q(s, a)."""
    return lax.stop_gradient(q_learning_target(reward, discount, next_values, next_mask)) - value


def expected_sarsa_error(
    value: Array, reward: Array, discount: Array, next_values: Array, next_probabilities: Array
) -> Array:
    """Return `expected_sarsa_target` − Q(s, a)."""
    target = expected_sarsa_target(reward, discount, next_values, next_probabilities)
    return lax.stop_gradient(target) - value


def _among(values: Array, mask: Array | None) -> Array:
    return (
        values if mask is None else each(lambda q, may: jnp.where(may, q, -jnp.inf), values, mask)
    )
