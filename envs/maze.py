"""Shortest paths on a grid."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.finite import Starts
from jaxrl.core.settings import field
from jaxrl.core.vectors import lookup
from jaxrl.envs.grid import DOWN, LEFT, RIGHT, START, UP, WALL, Grid, Moves, parse_layout

GOAL = "G"
_DIAGONALS = (-1, 1), (1, 1), (1, -1), (-1, -1)
_SMALL = """
    S.#......
    #.#.####.
    ..#....#.
    .####.##.
    ......#.G
"""


def _cell(cell: Any) -> tuple[int, int] | None:
    if cell is None:
        return None
    try:
        row, column = (
            int(str(part)) for part in (cell.split(",") if isinstance(cell, str) else cell)
        )
    except (TypeError, ValueError):
        raise InputError(f"A cell is a row and a column, such as 0,14; not {cell!r}.") from None
    return row, column


class Maze(Grid):
    """Find the shortest way to the goal.

    A move costs 1, also into a wall. The actions are up, right, down and left. With eight moves,
    the diagonals follow, clockwise from up-right; they cost √2 and cut no corner.

    Attributes:
        layout: Text or a list of rows, of `#` (wall), `.` (floor), `S` (start) and `G` (goal).
        start: A (row, column), counted from 0, in place of the layout's `S`.
        goal: One in place of its `G`.
        moves: 4 or 8.
    """

    layout: Any = field(_SMALL, static=True, converter=parse_layout)
    start: Any = field(None, static=True, converter=_cell)
    goal: Any = field(None, static=True, converter=_cell)
    moves: int = field(4, static=True)
    time_limit: int | None = field(None, static=True)

    usual_discount: ClassVar[float] = 1.0
    slip = None

    def __check_init__(self) -> None:
        if self.moves not in (4, 8):
            raise InputError(f"moves must be 4 or 8, not {self.moves!r}.")
        for name, symbol in (("start", START), ("goal", GOAL)):
            cell = getattr(self, name)
            if cell is None:
                if not self.marked(symbol).any():
                    raise InputError(
                        f'The maze marks no {name} with "{symbol}". Give a {name} R,C.'
                    )
            elif not (0 <= cell[0] < self.shape[0] and 0 <= cell[1] < self.shape[1]):
                raise InputError(
                    f"The {name} {cell} is outside the maze, whose rows go from 0 to "
                    f"{self.shape[0] - 1} and columns from 0 to {self.shape[1] - 1}."
                )
            elif self.layout[cell[0]][cell[1]] == WALL:
                raise InputError(
                    f"The {name}, at row {cell[0]} and column {cell[1]}, is in a wall."
                )

    @classmethod
    def generate(cls, rows: int, columns: int, *, seed: int = 0, **settings: Any) -> Self:
        """Return a random maze of rows × columns rooms, with one way between any two.

        It starts at the top left and ends at the bottom right. Walls take cells too, so the
        layout is 2 × rows − 1 by 2 × columns − 1.
        """
        from scipy.sparse import coo_array, csgraph

        shape = 2 * whole_number("rows", rows) - 1, 2 * whole_number("columns", columns) - 1
        whole_number("The number of cells", math.prod(shape), minimum=2, maximum=10**8)
        rooms = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)[::2, ::2]
        tails, heads = np.append(rooms[:-1], rooms[:, :-1]), np.append(rooms[1:], rooms[:, 1:])
        weights = 1 + np.random.default_rng(whole_number("seed", seed, minimum=0)).random(
            len(tails)
        )
        doors = coo_array((weights, (tails, heads)), (math.prod(shape),) * 2)
        tree, cells = csgraph.minimum_spanning_tree(doors).tocoo(), np.full(math.prod(shape), WALL)
        cells[rooms] = cells[(tree.row + tree.col) // 2] = "."
        cells[[0, -1]] = START, GOAL
        return cls(cells.reshape(shape).tolist(), **settings)

    @property
    def symbols(self) -> str:
        return f"{WALL}.{START}{GOAL}"

    @property
    def directions(self) -> Moves:
        return (UP, RIGHT, DOWN, LEFT, *_DIAGONALS)[: self.moves]

    @property
    def goals(self) -> np.ndarray:
        """For each state, whether it is a goal."""
        return self._at(self.goal, GOAL)

    @property
    def inert(self) -> np.ndarray:
        return self.marked(WALL) | self.goals

    def starts(self) -> Starts:
        return Starts(np.flatnonzero(self._at(self.start, START)).astype(np.int32))

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        return (
            cells,
            -lookup(np.hypot(*np.transpose(self.directions)), action),
            lookup(self.goals, cells),
        )

    def _at(self, cell: tuple[int, int] | None, symbol: str) -> np.ndarray:
        if cell is None:
            return self.marked(symbol)
        return np.arange(math.prod(self.shape)) == cell[0] * self.shape[1] + cell[1]
