"""Policies that are read from a table or from action values."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import real
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.core.vectors import lookup, total
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Categorical, among_allowed
from jaxrl.policies.exploration import Exploration
from jaxrl.values import ActionValues, Table


class TabularPolicy(Policy):
    """A probability for each observation and action.

    Under a mask, the allowed actions share all probability in their own proportions, or equally
    if they had none.
    """

    probabilities: Any  # float[observations, actions]
    space: FiniteSpace = eqx.field(static=True)

    def __init__(self, probabilities: Any, space: FiniteSpace | None = None) -> None:
        """Check the table. Without a `space`, the observations are its row numbers."""
        self.probabilities = table = real("A probability", probabilities, 0, 1)
        if table.ndim < 2 or (space is not None and space.n != table.shape[-2]):
            raise InputError(
                f"A policy's table must be [observations, actions], not {table.shape}."
            )
        self.space = Discrete(table.shape[-2]) if space is None else space
        if not is_traced(table):
            for *_, row in (wrong := np.argwhere(abs(table.sum(axis=-1) - 1) > 1e-5)):
                whole = table[tuple(wrong[0])].sum()
                raise InputError(f"Row {row} of the policy sums to {whole:.6g}, not 1.")

    @classmethod
    def uniform(cls, env: Env) -> Self:
        """Return the policy that takes every allowed action equally often."""
        table = Table.init(env)
        return cls(np.full(table.array.shape, 1 / table.array.shape[-1]), table.space)

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        return among_allowed(lookup(self.probabilities, self.space.index(observation)), mask)


class RandomPolicy(Policy):
    """Takes every allowed action equally often, whatever it observes."""

    actions: int | None = eqx.field(static=True, default=None)

    def build(self, key: Array, env: Env) -> Self:
        if not isinstance(env.action_space, Discrete):
            raise InputError(
                "Continuous actions have no default policy. Give one, as target_policy=."
            )
        return type(self)(self.actions or env.action_space.n)

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        if self.actions is None:
            raise InputError(
                "This RandomPolicy has no actions yet. Use RandomPolicy.init(key, env)."
            )
        return among_allowed(jnp.ones(self.actions), mask)


class TimedPolicy(Policy):
    """A table of probabilities for each step of an episode. Past its horizon, the last holds."""

    probabilities: Any  # float[horizon, observations, actions]
    space: FiniteSpace = eqx.field(static=True)

    @property
    def horizon(self) -> int:
        """The number of steps that it plans for."""
        return self.probabilities.shape[-3]

    def __call__(self, observation: Array, mask: Array | None = None, step: Any = 0) -> Categorical:
        step = jnp.minimum(step, self.horizon - 1)
        return among_allowed(lookup(self.probabilities, step, self.space.index(observation)), mask)

    def initial_memory(self) -> Array:
        return jnp.zeros((), jnp.int32)

    def recall(
        self, memory: Array, observation: Array, mask: Array | None = None
    ) -> tuple[Array, Categorical]:
        return memory + 1, self(observation, mask, memory)


class ValuePolicy(Policy):
    """Acts on action values by an exploration rule, with its schedule held at one moment."""

    action_values: ActionValues
    exploration: Exploration
    step: Any = 0.0  # A float, like the visits, because a policy has no integer leaves.
    visits: Table | None = None

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        visits = None if self.visits is None else total(self.visits(observation))
        moment = lax.stop_gradient((self.step, visits))
        return self.exploration(self.action_values(observation), mask, *moment)
