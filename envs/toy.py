"""A table small enough to solve by hand."""

import numpy as np
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_NEXT_STATE = np.array([[1, 2], [0, 2], [1, 2]], np.int32)
_REWARD = np.array([[1, 10], [0, 1], [0, 10]], np.int32)


class Toy(FiniteEnv):
    """Three states and two actions, with no chance and no end.

    It starts in state 0. Each entry gives the next state and the reward:

    | state | action 0 (A) | action 1 (B) |
    |---|---|---|
    | 0 | 1, +1 | 2, +10 |
    | 1 | 0, 0 | 2, +1 |
    | 2 | 1, 0 | 2, +10 |
    """

    time_limit: int | None = field(None, static=True)

    observation_space = Discrete(3)
    action_space = Discrete(2)
    action_labels = ("A", "B")

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return Outcomes(1.0, lookup(_NEXT_STATE, state, action), lookup(_REWARD, state, action))
