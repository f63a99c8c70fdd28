"""Small grids whose values are printed in textbooks."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl.core.settings import field
from jaxrl.envs.grid import Grid
from jaxrl.envs.grid_world import GridWorld


class Grid5x5(Grid):
    """Sutton and Barto's figure 3.2: two cells that pay and send the agent away.

    Any move from A pays 10 and leads to the bottom of its column; from B, it pays 5 and leads two
    rows down. A move off the grid costs 1. Episodes start on any other cell and never end.
    """

    time_limit: int | None = field(None, static=True)

    usual_discount: ClassVar[float] = 0.9
    layout = ("SASBS", *["SSSSS"] * 4)
    slip = None

    @property
    def symbols(self) -> str:
        return "SAB"

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        at_a, at_b = state == 1, state == 3
        after = jnp.where(at_a, 21, jnp.where(at_b, 13, cells))
        return (
            after,
            jnp.where(at_a, 10, jnp.where(at_b, 5, jnp.where(cells == state, -1, 0))),
            False,
        )


class Grid4x4(GridWorld):
    """Sutton and Barto's figure 4.1: reach either of two corners, at a cost of 1 a move."""

    usual_discount: ClassVar[float] = 1.0

    def __init__(self, step_reward: Any = -1, slip: Any = 0, time_limit: int | None = None) -> None:
        layout = ["GSSS", "SSSS", "SSSS", "SSSG"]
        super().__init__(layout, {}, "G", step_reward, slip, time_limit)


class Grid4x3(GridWorld):
    """Russell and Norvig's slippery 4×3 world, with exits that pay 1 and −1."""

    usual_discount: ClassVar[float] = 1.0

    def __init__(
        self, step_reward: Any = -0.04, slip: Any = 0.2, time_limit: int | None = None
    ) -> None:
        layout = ["...G", ".#.X", "S..."]
        super().__init__(layout, {"G": 1, "X": -1}, "GX", step_reward, slip, time_limit)
