"""A grid world drawn in text."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, field, real
from jaxrl.core.vectors import lookup
from jaxrl.envs.grid import START, WALL, Grid, parse_layout

_ROOMS = """
    S...#....
    ....#....
    .........
    ....#....
    ....#...G
"""


def _rewards(rewards: Any) -> dict[str, Real]:
    if not isinstance(rewards, Mapping) or any(len(str(symbol)) != 1 for symbol in rewards):
        raise InputError(f'rewards must map characters to numbers, as {{"G": 1}}, not {rewards!r}.')
    return {str(key): real(f'The reward of "{key}"', value) for key, value in rewards.items()}


class GridWorld(Grid):
    """A grid from a text layout, with walls, rewards and slip.

    The actions are up, right, down and left.

    Attributes:
        layout: Text or a list of rows. `#` is a wall, `.` is floor and `S` is a start. Any other
            character must appear in `rewards` or `terminal`.
        rewards: What a move pays for ending on each character, on top of `step_reward`.
        terminal: The characters that end an episode.
        step_reward: What every move pays.
        slip: The probability that a move turns aside, half of it to each side.
    """

    layout: Any = field(_ROOMS, static=True, converter=parse_layout)
    rewards: Mapping[str, Real] = field(default_factory=lambda: {"G": 1.0}, converter=_rewards)
    terminal: str = field("G", static=True, converter="".join)
    step_reward: Real = field(0.0)
    slip: Real = field(0.0, minimum=0, maximum=1, optional=True)
    time_limit: int | None = field(None, static=True)

    @property
    def symbols(self) -> str:
        return "".join(dict.fromkeys([WALL, ".", START, *self.rewards, *self.terminal]))

    @property
    def inert(self) -> np.ndarray:
        return self.marked(WALL + self.terminal)

    def arrive(self, state: Array, action: Array, cells: Array) -> tuple[Array, Any, Any]:
        reward = self.step_reward
        for symbol, amount in self.rewards.items():
            reward = reward + jnp.where(lookup(self.marked(symbol), cells), amount, 0)
        return cells, reward, lookup(self.marked(self.terminal), cells)
