"""Gymnasium's CliffWalking, which is example 6.6 of Sutton and Barto."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl.core.settings import Real, field
from jaxrl.envs.grid import Grid

_START, _GOAL = 36, 47


class CliffWalking(Grid):
    """Walk along the edge of a cliff to the goal.

    The actions are up, right, down and left. A move costs 1. Falling costs 100 and leads back to
    the start, within the same episode.

    Attributes:
        slip: The probability that a move turns aside. 2/3 is Gymnasium's `is_slippery=True`.
    """

    slip: Real = field(None, minimum=0, maximum=1, optional=True)
    time_limit: int | None = field(None, static=True)

    layout = (*["." * 12] * 3, "SCCCCCCCCCCG")

    @property
    def symbols(self) -> str:
        return ".SCG"

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        fell = (cells > _START) & (cells < _GOAL)
        return jnp.where(fell, _START, cells), jnp.where(fell, -100, -1), cells == _GOAL
