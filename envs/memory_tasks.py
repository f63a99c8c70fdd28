"""Two small problems that an agent without a memory cannot solve."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete

_LISTEN = _NOTHING = 2
_UP, _RIGHT, _DOWN, _LEFT = range(4)
_CORRIDOR, _JUNCTION = 2, 3


class TigerState(NamedTuple):
    tiger: Any  # 0 for the left door, 1 for the right
    heard: Any  # one of those, or 2 for nothing


class Tiger(FiniteEnv):
    """Listen for a tiger, and open the other door (Kaelbling, Littman and Cassandra, 1998).

    It shows where the tiger was last heard: 0 for left, 1 for right, 2 for nothing. Once a door is
    opened, the tiger is placed anew and the task goes on.

    Attributes:
        accuracy: The chance of hearing the tiger on its true side.
    """

    accuracy: Real = field(0.85, minimum=0, maximum=1)
    listening_reward: Real = field(-1.0)
    treasure_reward: Real = field(10.0)
    tiger_reward: Real = field(-100.0)
    time_limit: int | None = field(50, static=True)

    usual_discount = 0.95
    observation_space = Discrete(3)
    action_space = Discrete(3)
    action_labels = ("open left", "open right", "listen")

    def starts(self) -> Starts:
        return Starts(TigerState(np.arange(2, dtype=np.int32), np.full(2, _NOTHING, np.int32)))

    def outcomes(self, state: TigerState, action: Array) -> Outcomes:
        listens, sides = action == _LISTEN, jnp.stack([state.tiger, 1 - state.tiger])
        opening = jnp.where(action == state.tiger, self.tiger_reward, self.treasure_reward)
        return Outcomes(
            jnp.where(listens, jnp.stack([self.accuracy, 1 - self.accuracy]), 0.5),
            TigerState(jnp.where(listens, state.tiger, sides), jnp.where(listens, sides, _NOTHING)),
            jnp.where(listens, self.listening_reward, opening),
        )

    def observe(self, state: TigerState) -> Array:
        return state.heard


class TMazeState(NamedTuple):
    cell: Any  # from 0, the start, to `length`, the junction
    goal: Any  # 0 for up, 1 for down


class TMaze(FiniteEnv):
    """See a sign, walk down a corridor, and turn the way that the sign said (Bakker, 2002).

    It shows 0 or 1 at the start, for a goal that is up or down; 2 in the corridor; and 3 at the
    junction. The right turn pays 4. The wrong one, or a move into a wall, costs 0.1.

    Attributes:
        length: The moves from the start to the junction.
    """

    length: int = count_field(10, maximum=10**6)
    time_limit: int | None = field(100, static=True)

    usual_discount = 0.98
    observation_space = Discrete(4)
    action_space = Discrete(4)
    action_labels = ("up", "right", "down", "left")

    def starts(self) -> Starts:
        return Starts(TMazeState(np.zeros(2, np.int32), np.arange(2, dtype=np.int32)))

    def outcomes(self, state: TMazeState, action: Array) -> Outcomes:
        forward = (action == _RIGHT).astype(jnp.int32) - (action == _LEFT)
        cell = jnp.clip(state.cell + forward, 0, self.length)
        turns = (state.cell == self.length) & (forward == 0)
        wins = turns & (action == jnp.where(state.goal == 0, _UP, _DOWN))
        reward = jnp.where(wins, 4.0, jnp.where(cell == state.cell, -0.1, 0.0))
        return Outcomes(1.0, TMazeState(cell, state.goal), reward, turns)

    def observe(self, state: TMazeState) -> Array:
        ahead = jnp.where(state.cell == self.length, _JUNCTION, _CORRIDOR)
        return jnp.where(state.cell == 0, state.goal, ahead)
