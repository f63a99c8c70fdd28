"""Sokoban."""

import functools
import textwrap
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import field
from jaxrl.core.spaces import Box, Discrete
from jaxrl.core.vectors import lookup
from jaxrl.envs.grid import DOWN, LEFT, RIGHT, UP, WALL, Layout, destinations, direction_name

SYMBOLS = "# .$*@+"
_MOVES = UP, RIGHT, DOWN, LEFT
_STUCK = -1
_MAX_CELLS = 2**15 - 1
_SMALL = """
    #######
    #.  # #
    # $$  #
    #.@   #
    #######
"""


class _Board(NamedTuple):
    first: np.ndarray  # int16[1 + boxes]: the first state
    ahead: np.ndarray  # int16[cells, moves]: the next cell, or the same one at a wall
    goal: np.ndarray  # bool[cells]
    dead: np.ndarray  # bool[cells]: no pushes lead a box from here to a goal


def _level(level: str | Iterable[str]) -> Layout:
    rows = textwrap.dedent(level).strip("\r\n").splitlines() if isinstance(level, str) else [*level]
    return tuple(row.ljust(max(map(len, rows))) for row in rows)


class Sokoban(FiniteEnv):
    """Push every box onto a goal, at a cost of 1 a move.

    The state holds the player's cell and then the boxes' cells in rising order, where cell (r, c)
    is r × columns + c. The actions are up, right, down and left. All positions with a box that can
    never reach a goal have the same future, so they are one state, of −1 throughout.

    Attributes:
        level: Text or a list of rows, of `#` (wall), space (floor), `.` (goal), `$` (box),
            `*` (box on a goal), `@` (player) and `+` (player on a goal).
    """

    level: Any = field(_SMALL, static=True, converter=_level)
    time_limit: int | None = field(500, static=True)

    usual_discount: ClassVar[float] = 1.0
    action_space = Discrete(4)
    action_labels = tuple(map(direction_name, _MOVES))

    def __check_init__(self) -> None:
        text = "".join(self.level)
        for symbol in sorted(set(text) - set(SYMBOLS)):
            row, column = divmod(text.index(symbol), len(self.level[0]))
            raise InputError(
                f'Row {row}, column {column} of the level is "{symbol}", not one of "{SYMBOLS}".'
            )
        players, boxes, goals = (sum(map(text.count, symbols)) for symbols in ("@+", "$*", ".*+"))
        if players != 1:
            raise InputError(f"A level needs one player, but this has {players}.")
        if boxes != goals or not boxes:
            raise InputError(
                f"A level needs as many goals as boxes, but this has {goals} and {boxes}."
            )
        if len(text) > _MAX_CELLS:
            raise InputError(f"A level may have {_MAX_CELLS:,} cells, but this has {len(text):,}.")

    @property
    def observation_space(self) -> Box:
        board = _board(self.level)
        return Box(_STUCK, len(board.goal) - 1, board.first.shape, np.int16)

    @staticmethod
    def pushes(states: np.ndarray) -> np.ndarray:
        """Tell which of the moves between some stacked positions push a box."""
        return (states[1:, 1:] != states[:-1, 1:]).any(axis=1)

    def starts(self) -> Starts:
        return Starts(_board(self.level).first[None])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        board, stuck = _board(self.level), state[0] == _STUCK
        player, boxes = jnp.maximum(state[0], 0), jnp.maximum(state[1:], 0)
        target = lookup(board.ahead, player, action)
        beyond, pushed = lookup(board.ahead, target, action), boxes == target
        blocked = pushed.any() & (boxes == beyond).any()  # A wall leaves `beyond` on the box.
        moved = jnp.where(pushed & ~blocked, beyond, boxes)
        # Ranking by comparison is faster than a sort for so few.
        ranks = (moved[None] < moved[:, None]).sum(axis=1)
        ordered = jnp.where(ranks[None] == jnp.arange(len(moved))[:, None], moved[None], 0).max(
            axis=1
        )
        after = jnp.append(jnp.where(blocked, player, target), ordered)
        lost = stuck | lookup(board.dead, moved).any()
        solved, was_solved = (~stuck & lookup(board.goal, at).all() for at in (moved, boxes))
        after = jnp.where(was_solved, state, jnp.where(lost, _STUCK, after))
        return Outcomes(1.0, after, jnp.where(was_solved, 0, -1), solved | was_solved)

    def draw(self, state: Any) -> str:
        """Return a position in the notation of `level`."""
        player, *boxes = np.asarray(state).tolist()
        goal, width = _board(self.level).goal.tolist(), len(self.level[0])
        cells = "".join(
            WALL
            if symbol == WALL
            else ("@+" if at == player else "$*" if at in boxes else " .")[goal[at]]
            for at, symbol in enumerate("".join(self.level))
        )
        return "\n".join(cells[at : at + width] for at in range(0, len(cells), width))


@functools.lru_cache(maxsize=64)
def _board(level: Layout) -> _Board:
    cells, ahead = np.array(list("".join(level))), destinations(level, _MOVES)
    player, boxes, goal = (np.isin(cells, list(symbols)) for symbols in ("@+", "$*", ".*+"))
    # A push needs floor ahead of the box and, for the player, behind it.
    free = ahead != np.arange(len(cells))[:, None]
    pushable, live = free & np.roll(free, 2, axis=1), goal
    while (wider := live | (pushable & live[ahead]).any(axis=1)).sum() > live.sum():
        live = wider
    first = np.append(np.flatnonzero(player), np.flatnonzero(boxes))
    return _Board(first.astype(np.int16), ahead.astype(np.int16), goal, ~live)
