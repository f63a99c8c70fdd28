"""The exact model of a finite environment, which is itself an environment."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import State, Step
from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.numbering import Numbering
from jaxrl.core.precision import is_traced
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.core.table import OutcomeTable
from jaxrl.core.vectors import lookup


class MDP(FiniteEnv):
    """A finite Markov decision process, stored sparsely. Get one from `tabulate`.

    Its states are row numbers, and it shows the observations of the environment that it came
    from, so a policy from either side runs on the other.
    """

    _table: OutcomeTable
    _starts: Starts
    _edges: Any  # The starts' cumulative probabilities, or None if they are equal.
    _mask: Any  # bool[actions, states], or None if all is allowed
    _observed: Any  # int[states]: the number of each row's observation, or None for the row's own
    _numbering: Numbering | None = eqx.field(static=True)  # of the source's states, if searched
    _space: FiniteSpace = eqx.field(static=True)
    time_limit: int | None = eqx.field(static=True, default=None)

    def __repr__(self) -> str:
        return f"MDP({self.state_count} states, {self.action_count} actions)"

    @property
    def state_count(self) -> int:
        """The number of rows."""
        return self._table.dense.probability.shape[-1]

    @property
    def action_count(self) -> int:
        """The number of actions, masked ones included."""
        return self._table.dense.probability.shape[-3]

    @property
    def observation_space(self) -> FiniteSpace:
        return self._space

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.action_count)

    @property
    def states(self) -> State:
        """The source environment's state for each row, stacked along a first axis."""
        if self._numbering is None:
            return np.arange(self.state_count, dtype=np.int32)
        return self._numbering.unpack(self._numbering.words)

    def index(self, state: State) -> Array:
        """Return the row of one of the source environment's states.

        A state that has none is refused if it is concrete, and gives −1 under a trace.
        """
        if self._numbering is None:
            row = jnp.where(Discrete(self.state_count).contains(state), state, -1)
        else:
            row = self._numbering.find(state)
        if not is_traced(row) and row < 0:
            raise InputError(f"The model has no row for the state {state}.")
        return row

    def starts(self) -> Starts:
        return self._starts

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return self._table.row(state, action)

    def step(self, key: Array, state: Array, action: Array) -> Step:
        return Step(*self._table.sample(key, state, action)[1:])

    def observe(self, state: Array) -> Array:
        number = state if self._observed is None else lookup(self._observed, state)
        return self._space.member(number)

    def action_mask(self, state: Array) -> Array:
        if self._mask is None:
            return jnp.ones(self.action_count, bool)
        return lookup(self._mask, jnp.arange(self.action_count), state)

    def _start_edges(self) -> tuple[State, Array | None]:
        return self._starts.state, self._edges
