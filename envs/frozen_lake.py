"""Gymnasium's FrozenLake."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from jax import Array

from jaxrl.core.settings import Real, field
from jaxrl.core.vectors import lookup
from jaxrl.envs.grid import DOWN, LEFT, RIGHT, UP, Grid, Layout, Moves, parse_layout

_MAPS = {
    "4x4": "SFFF FHFH FFFH HFFG",
    "8x8": "SFFFFFFF FFFFFFFF FFFHFFFF FFFFFHFF FFFHFFFF FHHFFFHF FHFFHFHF FFFHFFFG",
}


def _layout(layout: str | Iterable[str]) -> Layout:
    return parse_layout(_MAPS.get(layout, layout).split() if isinstance(layout, str) else layout)


class _Automatic(int):
    """A time limit that follows the layout, also through `replace`."""


class FrozenLake(Grid):
    """Cross slippery ice to the goal without falling into a hole.

    The actions are left, down, right and up. The goal pays 1, and nothing else pays.

    Attributes:
        layout: "4x4", "8x8", or a map of `S` (start), `F` (frozen), `H` (hole) and `G` (goal).
        slip: The probability that a move turns aside. 0 is Gymnasium's `is_slippery=False`.
        time_limit: By default 25 steps for each cell along the longer side, which gives
            Gymnasium's 100 and 200.
    """

    layout: Any = field("4x4", static=True, converter=_layout)
    slip: Real = field(2 / 3, minimum=0, maximum=1, optional=True)
    time_limit: Any = field("auto", static=True)

    def __post_init__(self) -> None:
        if self.time_limit == "auto" or isinstance(self.time_limit, _Automatic):
            rows = _layout(self.layout)
            self.time_limit = _Automatic(25 * max([1, len(rows), *map(len, rows)]))

    @property
    def symbols(self) -> str:
        return "SFHG"

    @property
    def inert(self) -> np.ndarray:
        return self.marked("HG")

    @property
    def directions(self) -> Moves:
        return LEFT, DOWN, RIGHT, UP

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        return (
            cells,
            lookup(self.marked("G"), cells).astype(float),
            lookup(self.marked("HG"), cells),
        )
