"""A grid with a crosswind."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.settings import field
from jaxrl.core.vectors import lookup
from jaxrl.envs.grid import DOWN, LEFT, RIGHT, UP, Grid, Moves

_WIND = 0, 0, 0, 1, 1, 1, 2, 2, 1, 0
_GOAL = 37


class WindyGrid(Grid):
    """Cross a wind that blows upwards, at 1 a step (Sutton and Barto, example 6.5).

    Attributes:
        moves: 4; 8 for a king's moves; or 9, which adds standing still.
    """

    moves: int = field(4, static=True)
    time_limit: int | None = field(None, static=True)

    usual_discount = 1.0
    layout = (*["." * 10] * 3, "S......G..", *["." * 10] * 3)
    slip = None

    def __check_init__(self) -> None:
        if self.moves not in (4, 8, 9):
            raise InputError(f"moves must be 4, 8 or 9, not {self.moves!r}.")

    @property
    def symbols(self) -> str:
        return ".SG"

    @property
    def directions(self) -> Moves:
        diagonals = (-1, 1), (1, 1), (1, -1), (-1, -1)
        return (UP, RIGHT, DOWN, LEFT, *diagonals, (0, 0))[: int(self.moves)]

    @property
    def inert(self) -> np.ndarray:
        return self.marked("G")

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        """Add the move and the wind of the column that it leaves, and only then meet the edges."""
        (rows, columns), move = self.shape, lookup(np.array(self.directions, np.int32), action)
        row, column = state // columns, state % columns
        row = jnp.clip(row + move[0] - lookup(np.array(_WIND, np.int32), column), 0, rows - 1)
        cell = row * columns + jnp.clip(column + move[1], 0, columns - 1)
        return cell[None], -1.0, cell == _GOAL
