"""Acting on a belief about the hidden state."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.spaces import FiniteSpace
from jaxrl.core.vectors import lookup
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Categorical, among_allowed


def conditioned(predicted: Array, possible: Array) -> tuple[Array, Array]:
    """Return a belief given that the state is a `possible` one, and the chance of that.

    If the chance is 0, the belief is even over those states.
    """
    weights = jnp.where(possible, predicted, 0)
    likelihood = weights.sum()
    weights = jnp.where(likelihood > 0, weights, possible)
    return weights / jnp.where(weights.sum() > 0, weights.sum(), 1), likelihood


class BeliefPolicy(Policy):
    """Tracks the exact belief, and follows the plan that is best for it. See `solve_beliefs`.

    States that look alike form a class, and are numbered within it.

    Attributes:
        plans: float[classes, plans, states]: the value of each plan in each state.
        first_actions: float[classes, plans, actions]: 1 for the action with which a plan begins.
        transitions: float[classes, states, actions, classes, states], with none after an ending.
        prior: float[classes, states]: the chances of the first state.
        members: float[classes, states]: 1 for each state, and 0 for padding.
        classes: float[observations]: the class that shows each.
    """

    plans: Any
    first_actions: Any
    transitions: Any
    prior: Any
    members: Any
    classes: Any
    space: FiniteSpace = eqx.field(static=True)

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        raise InputError(
            "A BeliefPolicy acts on its whole history. Use recall(memory, observation)."
        )

    def initial_memory(self) -> Array:
        return jnp.asarray(self.prior)

    def recall(
        self, memory: Array, observation: Array, mask: Array | None = None
    ) -> tuple[Array, Categorical]:
        seen = lookup(self.classes, self.space.index(observation)).astype(jnp.int32)
        belief, _ = conditioned(memory[seen], lookup(self.members, seen) > 0)
        choice = lookup(
            self.first_actions, seen, (lookup(self.plans, seen) * belief[None]).sum(1).argmax()
        )
        ahead = lookup(self.transitions, seen, slice(None), choice.argmax())
        return (belief[:, None, None] * ahead).sum(axis=0), among_allowed(choice, mask)
