"""How an `MDP` stores p(s′, r | s, a). Only models and planners see this."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.finite import Outcomes
from jaxrl.core.sampling import choose
from jaxrl.core.vectors import lookup


class OutcomeTable(eqx.Module):
    """Every outcome of every action in every state.

    The state is the last axis, so that a planner's arithmetic runs along contiguous memory.
    """

    dense: Outcomes  # each field [actions, width, states]

    def row(self, state: Array, action: Array) -> Outcomes:
        """Return the outcomes of one action in one state."""
        return Outcomes(*(self._across(column, state, action) for column in self.dense))

    def sample(self, key: Array, state: Array, action: Array) -> Outcomes:
        """Draw one outcome."""
        slot = choose(key, self._across(self.dense.probability, state, action))
        return Outcomes(*(lookup(column, action, slot, state) for column in self.dense))

    @staticmethod
    def _across(column: Array, state: Array, action: Array) -> Array:
        return lookup(column, action, jnp.arange(column.shape[1]), state)
