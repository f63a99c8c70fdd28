"""How far values can be from the fixed point, for a discount below 1."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.planning.dynamics import Dynamics


class Bracket(NamedTuple):
    """The fixed point lies within `radius + rounding` of the backed-up values plus `shift`."""

    shift: Array
    radius: Array
    rounding: Array


def bracket(dynamics: Dynamics, values: Array, backed_up: Array) -> Bracket:
    """Enclose the fixed point from the change that one backup made (MacQueen, 1966).

    Where no episode ends, a change that all states share carries on for ever and can be added up
    in advance, so only its spread is uncertain. The greedy policy's values obey the same bounds.
    """
    change, horizon = backed_up - values, 1 / (1 - dynamics.discount)
    low, high = change.min(), change.max()
    middle = jnp.where(dynamics.can_end, 0, (low + high) / 2)
    shift = dynamics.discount * horizon * middle
    radius = dynamics.discount * horizon * jnp.maximum(high - middle, middle - low)
    return Bracket(shift, radius, horizon * dynamics.rounding(abs(backed_up).max() + abs(shift)))


def is_settled(now: Bracket, radius_before: Array, tolerance: Array) -> Array:
    """Tell whether the tolerance is met, or rounding has stopped all progress towards it."""
    stalled = (now.radius <= now.rounding) & (now.radius >= radius_before)
    return ~(now.radius + now.rounding > tolerance) | stalled | (now.radius == 0)
