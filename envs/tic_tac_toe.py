"""Noughts and crosses."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import Starts
from jaxrl.core.game import FiniteGame
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_PLACES = 3 ** np.arange(9, dtype=np.int32)
_CELLS = np.arange(9).reshape(3, 3)
_LINES = np.vstack([_CELLS, _CELLS.T, _CELLS.diagonal(), _CELLS[::-1].diagonal()])


class _Facts(NamedTuple):
    """For each number of a board, also for those that cannot come about."""

    free: np.ndarray  # int16: a bit for each empty cell
    player: np.ndarray  # int8
    outcome: np.ndarray  # int8: 1 if X has a line, and −1 if O has


@functools.cache
def _facts() -> _Facts:
    cells = TicTacToe.cells(np.arange(3**9)[:, None])
    crosses, noughts = ((cells[:, _LINES] == mark).all(axis=2).any(axis=1) for mark in (1, 2))
    free, player = (cells == 0) @ 2 ** np.arange(9), (cells > 0).sum(axis=1) % 2
    return _Facts(free.astype(np.int16), player.astype(np.int8), crosses.astype(np.int8) - noughts)


class TicTacToe(FiniteGame):
    """Get three in a row. X moves first, and is player 0. A win pays 1, and a loss −1.

    Action i marks cell i, counted along the rows. The state and the observation are the board as a
    number in base 3, whose digit i is 0 for an empty cell i, 1 for X and 2 for O.
    """

    time_limit = 9
    observation_space = Discrete(3**9)
    action_space = Discrete(9)
    action_labels = tuple("123456789")

    @staticmethod
    def cells(observation: Any) -> Any:
        """Return the nine digits of a board."""
        return observation // _PLACES % 3

    def starts(self) -> Starts:
        return Starts([0])

    def moves(self, state: Array, action: Array) -> tuple[float, Array]:
        mark = (1 + self.player(state)) * lookup(_PLACES, action)
        return 1.0, state + mark * (self._free(state) >> action & 1)

    def player(self, state: Array) -> Array:
        return lookup(_facts().player, state).astype(jnp.int32)

    def view(self, state: Array, player: Array) -> Array:
        return state

    def rewards(self, state: Array) -> Array:
        outcome = lookup(_facts().outcome, state).astype(float)
        return jnp.stack([outcome, -outcome])

    def is_over(self, state: Array) -> Array:
        return (lookup(_facts().outcome, state) != 0) | (self._free(state) == 0)

    def action_mask(self, state: Array) -> Array:
        return jnp.stack([self._free(state) >> cell & 1 == 1 for cell in range(9)])

    def picture(self, observation: Any) -> str:
        marks = [
            (label, "X", "O")[cell]
            for label, cell in zip(self.action_labels, self.cells(int(observation)), strict=True)
        ]
        return "\n---+---+---\n".join(" " + " | ".join(marks[row : row + 3]) for row in (0, 3, 6))

    def _free(self, state: Array) -> Array:
        return lookup(_facts().free, state).astype(jnp.int32)
