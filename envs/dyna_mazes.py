"""The mazes of Sutton and Barto's chapter 8. The goal pays 1, and nothing else pays."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup, select
from jaxrl.envs.grid import WALL, parse_layout
from jaxrl.envs.grid_world import GridWorld

_DYNA = """
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
"""


def _walled(wall: str) -> GridWorld:
    return GridWorld(["........G", "." * 9, "." * 9, wall, "." * 9, "...S....."], slip=None)


class DynaMaze(GridWorld):
    """47 cells, with a shortest way of 14 steps (Sutton and Barto, example 8.1)."""

    layout: Any = field(_DYNA, static=True, converter=parse_layout)
    slip: Real = field(None, minimum=0, maximum=1, optional=True)

    usual_discount = 0.95


class MazeState(NamedTuple):
    cell: Array
    clock: Array  # the steps since the run began, up to the change


class ChangingMaze(Env):
    """One grid world, and after `change_at` steps of a run another. Each has an exact model.

    An agent that stands where a wall appears goes back to the start.
    """

    before: GridWorld
    after: GridWorld
    change_at: int = count_field(1000, minimum=0)
    time_limit: int | None = field(None, static=True)

    usual_discount = 0.95
    action_space = Discrete(4)
    action_labels = ("up", "right", "down", "left")

    def __check_init__(self) -> None:
        if self.before.shape != self.after.shape:
            raise InputError(f"The mazes differ in shape: {self.before.shape}, {self.after.shape}.")

    @property
    def observation_space(self) -> Discrete:
        return self.before.observation_space

    def reset(self, key: Array) -> MazeState:
        return MazeState(self.before.reset(key), jnp.zeros((), jnp.int32))

    def reset_if(self, done: Array, key: Array, state: MazeState) -> MazeState:
        start = self._either(state, self.before.reset(key), self.after.reset(key))
        return MazeState(jnp.where(done, start, state.cell), state.clock)

    def step(self, key: Array, state: MazeState, action: Array) -> Step:
        steps = (maze.step(key, state.cell, action) for maze in (self.before, self.after))
        cell, reward, terminated = self._either(state, *steps)
        clock = jnp.minimum(state.clock + 1, self.change_at)
        buried = (clock == self.change_at) & lookup(self.after.marked(WALL), cell)
        cell = jnp.where(buried, self.after.reset(key), cell)
        return Step(MazeState(cell, clock), reward, terminated)

    def observe(self, state: MazeState) -> Array:
        return state.cell

    def _either(self, state: MazeState, before: Any, after: Any) -> Any:
        return select(state.clock < self.change_at, before, after)


class BlockingMaze(ChangingMaze):
    """The short way closes, and a long one opens (Sutton and Barto, example 8.2)."""

    before: GridWorld = eqx.field(default_factory=lambda: _walled("########."))
    after: GridWorld = eqx.field(default_factory=lambda: _walled(".########"))


class ShortcutMaze(ChangingMaze):
    """The long way stays open, and a short one opens too (Sutton and Barto, example 8.3)."""

    before: GridWorld = eqx.field(default_factory=lambda: _walled(".########"))
    after: GridWorld = eqx.field(default_factory=lambda: _walled(".#######."))
    change_at: int = count_field(3000, minimum=0)
