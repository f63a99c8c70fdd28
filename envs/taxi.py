"""Gymnasium's Taxi (Dietterich, 2000)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, field, flag_field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_SOUTH, _NORTH, _EAST, _WEST, _PICK_UP, _DROP_OFF = range(6)
STANDS = (0, 4, 20, 23)  # The cells of red, green, yellow and blue, where cell = 5 × row + column.
_ABOARD = len(STANDS)
WALL_TO_THE_EAST = (1, 6, 15, 17, 20, 22)
_SIDEWAYS = {_SOUTH: (_EAST, _WEST), _NORTH: (_WEST, _EAST), _EAST: (_NORTH, _SOUTH)}
_SIDEWAYS[_WEST] = (_SOUTH, _NORTH)


def _encode(cell: int, passenger: int, destination: int) -> int:
    return (cell * 5 + passenger) * 4 + destination


def decode(state: Any) -> tuple[Any, Any, Any]:
    """Return the taxi's cell, the passenger's stand and the destination."""
    return state // 20, state // 4 % 5, state % 4


def _rule(state: int, action: int) -> tuple[int, int]:
    """Return the next state and the reward in dry weather."""
    cell, passenger, destination = decode(state)
    row, column = divmod(cell, 5)
    stand = STANDS.index(cell) if cell in STANDS else None
    if action == _PICK_UP:
        return (_encode(cell, _ABOARD, destination), -1) if passenger == stand else (state, -10)
    if action == _DROP_OFF:
        if passenger != _ABOARD or stand is None:
            return state, -10
        return _encode(cell, stand, destination), 20 if stand == destination else -1
    free, shift = {
        _SOUTH: (row < 4, 5),
        _NORTH: (row > 0, -5),
        _EAST: (column < 4 and cell not in WALL_TO_THE_EAST, 1),
        _WEST: (column > 0 and cell - 1 not in WALL_TO_THE_EAST, -1),
    }[action]
    return _encode(cell + shift * free, passenger, destination), -1


# The rules have no parameters, so they are worked out once. Each table is [state, action].
_NEXT_STATE, _REWARD = np.array([[_rule(s, a) for s in range(500)] for a in range(6)], np.int32).T
_ATTEMPTS = np.array([(a, *_SIDEWAYS.get(a, (a, a))) for a in range(6)], np.int32)
_STARTS = np.array([s for s in range(500) if s // 4 % 5 not in (_ABOARD, s % 4)], np.int32)


class Taxi(FiniteEnv):
    """Fetch a passenger from one of four stands and drop them at another.

    The state is ((5 × row + column) × 5 + passenger) × 4 + destination, where passenger 4 is
    aboard. The actions are south, north, east, west, pick up and drop off. A delivery pays 20, a
    wrong pick-up or drop-off costs 10, and any other step costs 1.

    Attributes:
        slip: The probability that a move which is not blocked turns aside. 0.2 is Gymnasium's
            `is_rainy=True`.
        masked: Mask the actions that would change nothing.
    """

    slip: Real = field(None, minimum=0, maximum=1, optional=True)
    masked: bool = flag_field(False)
    time_limit: int | None = field(200, static=True)

    observation_space = Discrete(500)
    action_space = Discrete(6)
    action_labels = ("south", "north", "east", "west", "pick up", "drop off")

    def starts(self) -> Starts:
        return Starts(_STARTS)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        after, reward = lookup(_NEXT_STATE, state, action), lookup(_REWARD, state, action)
        if self.slip is None:
            return Outcomes(1.0, after, reward, reward > 0)
        drives = action < _PICK_UP
        slip = jnp.where(drives, self.slip, 0)
        slid = lookup(_NEXT_STATE, state, lookup(_ATTEMPTS, action))
        probability = jnp.stack([1 - slip, slip / 2, slip / 2])
        return Outcomes(probability, jnp.where(after == state, state, slid), reward, reward > 0)

    def action_mask(self, state: Array) -> Array:
        return lookup(_NEXT_STATE, state) != state if self.masked else jnp.ones(6, bool)
