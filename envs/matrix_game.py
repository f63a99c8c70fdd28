"""Two players who choose at once, again and again."""

import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, field, flag_field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_PRISONERS_DILEMMA = np.array([[[3, 3], [0, 5]], [[5, 0], [1, 1]]], np.int32)


class MatrixGame(FiniteEnv):
    """A repeated matrix game: by default the prisoner's dilemma, in which action 0 cooperates.

    As an environment it takes the joint action, first × the second's count + second, and pays the
    mean of the two payoffs. So its optimum is what the two could earn as a team.
    `agents.Independent` gives each player a learner and its own payoff.

    Attributes:
        payoffs: float[the first's actions, the second's actions, players].
        shows_moves: Whether it shows 1 + the last joint action, and 0 at first; or always 0.
    """

    payoffs: Real = field(_PRISONERS_DILEMMA)
    shows_moves: bool = flag_field(False)
    time_limit: int | None = field(100, static=True)

    def __check_init__(self) -> None:
        if len(shape := np.shape(self.payoffs)) != 3 or shape[2] != 2 or 0 in shape:
            raise InputError(f"payoffs must be [actions, actions, 2], not of shape {shape}.")

    @property
    def action_counts(self) -> tuple[int, int]:
        """How many actions each player has."""
        return self.payoffs.shape[-3:-1]

    @property
    def observation_space(self) -> Discrete:
        return Discrete(1 + self.shows_moves * self.action_space.n)

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.action_counts[0] * self.action_counts[1])

    def rewards(self, action: Array) -> Array:
        """Return what a joint action pays each player: float[2]."""
        return lookup(self.payoffs.reshape(-1, 2), action)

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return Outcomes(1.0, action + 1 if self.shows_moves else state, self.rewards(action).mean())
