"""Random models (Archibald, McKinnon and Thomas, 1995)."""

from typing import Any

import equinox as eqx
import numpy as np
from jax import Array

from jaxrl.core.errors import whole_number
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_MAX_OUTCOMES = 500_000_000


class Garnet(FiniteEnv):
    """A random model, in which each action leads to a few states of its own.

    An action's next states are distinct, their probabilities are uniform on the simplex, and its
    reward is uniform on [0, 1). Episodes start in state 0 and never end.

    Attributes:
        branching: The number of next states of each action.
        seed: Which model to draw.
    """

    states: int = eqx.field(static=True)
    actions: int = eqx.field(static=True)
    branching: int = eqx.field(static=True)
    seed: int = eqx.field(static=True)
    time_limit: int | None = eqx.field(static=True)
    _table: Any = eqx.field(repr=False)

    def __init__(
        self,
        states: int = 20,
        actions: int = 4,
        branching: int = 3,
        seed: int = 0,
        time_limit: int | None = None,
    ) -> None:
        self.states, self.actions = whole_number("states", states), whole_number("actions", actions)
        self.branching = whole_number("branching", branching, maximum=self.states)
        self.seed, self.time_limit = whole_number("seed", seed, minimum=0), time_limit
        shape = self.states, self.actions
        outcomes = self.states * self.actions * self.branching
        whole_number("The number of outcomes", outcomes, maximum=_MAX_OUTCOMES)
        generator = np.random.default_rng(self.seed)
        after = np.empty((*shape, self.branching), np.int32)
        for slot, last in enumerate(range(self.states - self.branching, self.states)):
            drawn = generator.integers(last + 1, size=shape)  # Floyd's draw without replacement.
            after[..., slot] = np.where(
                (after[..., :slot] == drawn[..., None]).any(-1), last, drawn
            )
        chances = generator.dirichlet(np.ones(self.branching), shape)
        self._table = chances, after, generator.random(shape)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.states)

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.actions)

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return Outcomes(*(lookup(column, state, action) for column in self._table))
