"""What the environments on a grid of cells share: the layout, walls and slipping."""

import abc
import functools
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

Layout = tuple[str, ...]
Moves = tuple[tuple[int, int], ...]
UP, RIGHT, DOWN, LEFT = (-1, 0), (0, 1), (1, 0), (0, -1)
WALL, START = "#", "S"


def parse_layout(layout: str | Iterable[str]) -> Layout:
    """Return the rows of a layout that is given as text or as a list of rows."""
    if isinstance(layout, str):
        layout = textwrap.dedent("\n".join(layout.splitlines())).strip("\n").splitlines()
    if not isinstance(layout, Iterable):
        raise InputError(f"A layout is text or a list of rows, not {layout!r}.")
    rows = tuple("".join(row).rstrip() for row in layout)
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} of the layout has {len(row)} cells, but row 0 has {len(rows[0])}."
            )
    return rows


class Grid(FiniteEnv):
    """Moves between the cells of a layout. The state of cell (r, c) is r × columns + c.

    An episode starts on any `S`. A move into a wall (`#`) or off the edge stays put. With
    probability `slip` a move turns to one side or the other; None leaves those outcomes out.
    """

    if TYPE_CHECKING:  # A subclass may give each as a class attribute or a field.

        @property
        def layout(self) -> Layout: ...
        @property
        def slip(self) -> Real: ...

    else:
        layout: eqx.AbstractVar[Layout]
        slip: eqx.AbstractVar[Real]

    def __check_init__(self) -> None:
        for cell in np.flatnonzero(~self.marked(self.symbols))[:1]:
            row, column = divmod(cell, self.shape[1])
            raise InputError(
                f'Row {row}, column {column} of the layout is "{self.layout[row][column]}", but '
                f'this {type(self).__name__} knows only "{self.symbols}".'
            )
        if not len(self.starts().state):
            raise InputError(f'The layout has no start. Mark one or more cells "{START}".')

    @property
    @abc.abstractmethod
    def symbols(self) -> str:
        """The characters that the layout may hold."""

    @property
    def directions(self) -> Moves:
        """The change of row and column that each action makes."""
        return UP, RIGHT, DOWN, LEFT

    @property
    def action_labels(self) -> tuple[str, ...]:
        return tuple(map(direction_name, self.directions))

    @property
    def inert(self) -> np.ndarray:
        """For each state, whether nothing more happens there."""
        return self.marked(WALL)

    @abc.abstractmethod
    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        """Return the state, the reward and the termination flag for moves that end on `cells`."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.layout), len(self.layout[0])

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.shape[0] * self.shape[1])

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(self.directions))

    def marked(self, symbols: str) -> np.ndarray:
        """Return, for each state, whether its cell holds one of `symbols`."""
        return np.isin(_characters(self.layout), list(symbols))

    def starts(self) -> Starts:
        return Starts(np.flatnonzero(self.marked(START)).astype(np.int32))

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        turns, probability = slipping(self.slip)
        turned = (action + turns) % len(self.directions)
        cells = lookup(destinations(self.layout, self.directions), state, turned)
        after, reward, terminated = self.arrive(state, action, cells)
        stuck = lookup(self.inert, state)
        return Outcomes(
            stay_if(stuck, probability),
            jnp.where(stuck, state, after),
            jnp.where(stuck, 0, reward),
            stuck | terminated,
        )


def direction_name(move: tuple[int, int]) -> str:
    """Return "up", "down-left" and so on."""
    return (
        "-".join(filter(None, (("", "down", "up")[move[0]], ("", "right", "left")[move[1]])))
        or "stay"
    )


def slipping(slip: Real) -> tuple[np.ndarray, Array]:
    """Return the quarter turns that a move can take, and their probabilities."""
    if slip is None:
        return np.zeros(1, np.int32), jnp.ones(1)
    return np.array([-1, 0, 1], np.int32), jnp.stack([slip / 2, 1 - slip, slip / 2])


def stay_if(certain: Array, probability: Array) -> Array:
    """Put all probability on the first outcome where nothing is left to chance."""
    return jnp.where(certain, np.arange(len(probability)) == 0, probability)


@functools.lru_cache(maxsize=16)
def _characters(layout: Layout) -> np.ndarray:
    return np.array(list("".join(layout)), "U1")


@functools.lru_cache(maxsize=16)
def destinations(layout: Layout, moves: Moves) -> np.ndarray:
    """Return the cell that each move ends on: int32[states, moves]. No corner is cut."""
    blocked = np.pad(_characters(layout).reshape(len(layout), -1) == WALL, 1, constant_values=True)
    width = len(layout[0])
    cells = np.arange(len(layout) * width, dtype=np.int32)
    rows, columns = np.divmod(cells, width)
    ends = []
    for down, right in moves:
        passed = ((down, right), (down, 0), (0, right))
        stopped = np.any([blocked[rows + 1 + r, columns + 1 + c] for r, c in passed], axis=0)
        ends.append(np.where(stopped, cells, cells + down * width + right))
    return np.stack(ends, axis=1)
