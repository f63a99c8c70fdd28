"""A choice between a route that works and looking for a better one."""

from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, field, real
from jaxrl.envs.grid import destinations, parse_layout
from jaxrl.envs.grid_world import GridWorld

_STREETS = """
    .........
    .#######.
    .#######.
    S..#....G
    .#.#.#.#.
    .........
"""
_UP, _RIGHT, _DOWN = range(3)


class Supermarket(GridWorld):
    """Walk to the supermarket, round by the main road or through side streets that are shorter.

    Arriving pays 1. The main road, `known_route`, takes 14 steps, and the side streets take 12.
    """

    layout: Any = field(_STREETS, static=True, converter=parse_layout)
    slip: Real = field(None, minimum=0, maximum=1, optional=True)
    time_limit: int | None = field(200, static=True)
    known_route: tuple[int, ...] = field(
        (_UP,) * 3 + (_RIGHT,) * 8 + (_DOWN,) * 3, static=True, converter=tuple
    )

    usual_discount = 0.95

    def known_values(self, discount: float) -> np.ndarray:
        """Return the action values of one who knows that route alone, for `initial_value`."""
        moves, discount = (
            destinations(self.layout, self.directions),
            real("discount", discount, 0, 1),
        )
        values, cell = np.zeros(moves.shape), self.starts().state[0]
        for remaining, action in reversed(list(enumerate(reversed(self.known_route)))):
            values[cell, action] = self.rewards["G"] * discount**remaining
            cell = moves[cell, action]
        if not self.marked("G")[cell]:
            raise InputError("known_route does not lead from the start to the supermarket, G.")
        return values
