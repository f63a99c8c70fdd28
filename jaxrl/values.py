"""Representations of action values, behind the one interface that learners use."""

import abc
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.precision import Sum
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.core.vectors import UNROLL_LIMIT, lookup


class ActionValues(eqx.Module):
    """An estimate of Q that can be read, and moved at one place."""

    @abc.abstractmethod
    def __call__(self, observation: Array) -> Array:
        """Return Q(s, ·): float[actions]."""

    @abc.abstractmethod
    def at(self, observation: Array, action: Array) -> Array:
        """Return Q(s, a)."""

    @abc.abstractmethod
    def add(self, observation: Array, action: Array, amount: ArrayLike) -> Self:
        """Return the estimate after a step of `amount` along the gradient of Q(s, a)."""


class Table(ActionValues):
    """One number for each observation and action."""

    array: Array  # [observations, actions]
    excess: Array | None  # What rounding has added to each entry, if that is tracked.
    space: FiniteSpace = eqx.field(static=True)

    @classmethod
    def init(
        cls, env: Env, value: ArrayLike = 0, *, dtype: DTypeLike = float, compensated: bool = False
    ) -> Self:
        """Return a table full of `value`.

        A `compensated` one keeps additions that are too small for its dtype until they add up,
        which a long average needs.
        """
        name, observations, actions = type(env).__name__, env.observation_space, env.action_space
        if not isinstance(actions, Discrete):
            raise InputError(
                f"A table needs Discrete actions, but those of {name} are a "
                f"{type(actions).__name__}."
            )
        if not isinstance(observations, FiniteSpace):
            raise InputError(
                f"A table needs Discrete observations, but those of {name} are a "
                f"{type(observations).__name__}. If it is a FiniteEnv, train on "
                "jaxrl.tabulate(env), which numbers them."
            )
        array = jnp.full((observations.n, actions.n), value, dtype)
        return cls(array, jnp.zeros_like(array) if compensated else None, observations)

    def __call__(self, observation: Array) -> Array:
        row, actions = self.space.index(observation), self.array.shape[-1]
        if actions > UNROLL_LIMIT:
            return lookup(self.array, row)
        return jnp.stack([lookup(self.array, row, action) for action in range(actions)])

    def at(self, observation: Array, action: Array) -> Array:
        return lookup(self.array, self.space.index(observation), action)

    def add(self, observation: Array, action: Array, amount: ArrayLike) -> Self:
        place = self.space.index(observation), action
        amount = jnp.asarray(amount).astype(self.array.dtype)
        if self.excess is None:
            array = self.array.at[place].add(amount, wrap_negative_indices=False)
            return type(self)(array, None, self.space)
        value, excess = Sum(lookup(self.array, *place), lookup(self.excess, *place)).add(amount)
        array = self.array.at[place].set(value)
        return type(self)(array, self.excess.at[place].set(excess), self.space)
