"""Representations of values, behind the one interface that learners use."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxrl.core.constants import map_trained
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.kernels import on_cpu
from jaxrl.core.keys import branches
from jaxrl.core.precision import Sum
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.core.vectors import UNROLL_LIMIT, entries, lookup, pick, stored, stored_together
from jaxrl.features.base import Features, SparseFeatures
from jaxrl.features.heads import affine, first_weights
from jaxrl.features.plain import OneHot

_INSIDE: dict[str, Any] = {"unique_indices": True, "wrap_negative_indices": False}


class ActionValues(eqx.Module):
    """An estimate of Q that can be read, and moved at one place."""

    if TYPE_CHECKING:  # A subclass may give it as a field or a property.

        @property
        def weights(self) -> Array: ...

    @abc.abstractmethod
    def __call__(self, observation: Array) -> Array:
        """Return Q(s, ·): float[actions]."""

    @abc.abstractmethod
    def at(self, observation: Array, action: Array) -> Array:
        """Return Q(s, a)."""

    @abc.abstractmethod
    def add(self, observation: Array, action: Array, amount: ArrayLike, to: Any = None) -> Self:
        """Add `amount` × the gradient of Q(s, a) to the estimate, or `to` traces of its form."""

    @abc.abstractmethod
    def column(self, action: int) -> "StateValues":
        """Return Q(·, a)."""

    @abc.abstractmethod
    def map_columns(self, function: Callable[[Array], Any]) -> Self:
        """Return the estimate whose columns are a linear function of these, along a last axis."""


class Table(ActionValues):
    """One number for each observation and action."""

    array: Array  # [observations, actions]
    excess: Array | None  # What rounding has added to each entry, if that is tracked.
    space: FiniteSpace = eqx.field(static=True)

    @classmethod
    def init(
        cls,
        env: Env,
        value: ArrayLike = 0,
        *,
        dtype: DTypeLike = float,
        compensated: bool = False,
        columns: int | None = None,
    ) -> Self:
        """Return a table full of `value`, with a column for each action unless that is given.

        A `compensated` one keeps additions that are too small for its dtype until they add up,
        which a long average needs.
        """
        name, observations = type(env).__name__, env.observation_space
        actions = columns or action_count(env)
        if not isinstance(observations, FiniteSpace):
            raise InputError(
                f"A table needs Discrete observations, but those of {name} are a "
                f"{type(observations).__name__}. Give features=, such as TileCoding() or, if it is "
                "a FiniteEnv, train on jaxrl.tabulate(env), which numbers them."
            )
        if jnp.shape(value) not in ((), shape := (observations.n, actions)):
            raise InputError(
                f"An initial value must be one number or a table of shape {shape}, not of shape "
                f"{jnp.shape(value)}. To try several, use jaxrl.sweep or jax.vmap."
            )
        array = jnp.full((observations.n, actions), value, dtype)
        return cls(array, jnp.zeros_like(array) if compensated else None, observations)

    @property
    def weights(self) -> Array:
        """The table, under the name that it has for features."""
        return self.array

    def __call__(self, observation: Array) -> Array:
        row, actions = self.space.index(observation), self.array.shape[-1]
        if actions > UNROLL_LIMIT:
            return lookup(self.array, row)
        return jnp.stack([lookup(self.array, row, action) for action in range(actions)])

    def at(self, observation: Array, action: Array) -> Array:
        return lookup(self.array, self.space.index(observation), action)

    def set(self, observation: Array, action: Array, value: ArrayLike) -> Self:
        """Return the table with one entry replaced."""
        place = self.array.at[self.space.index(observation), action]
        return type(self)(
            place.set(jnp.asarray(value, self.array.dtype), **_INSIDE), None, self.space
        )

    def column(self, action: int) -> "StateValues":
        return StateValues(self.array[..., action], None, OneHot(self.space))

    def map_columns(self, function: Callable[[Array], Any]) -> Self:
        return type(self)(function(self.array), None, self.space)

    def add(self, observation: Array, action: Array, amount: ArrayLike, to: Any = None) -> Self:
        if to is not None:
            return to.add(observation, action, amount)
        place = self.space.index(observation), action
        amount = jnp.asarray(amount).astype(self.array.dtype)
        if self.excess is None:
            array = self.array.at[place].add(amount, wrap_negative_indices=False)
            return type(self)(array, None, self.space)
        held = Sum(lookup(self.array, *place), lookup(self.excess, *place))
        value, excess = stored_together(*held.add(amount))
        array = self.array.at[place].set(value)
        return type(self)(array, self.excess.at[place].set(excess), self.space)


class StateValues(eqx.Module):
    """V(s) = φ(s)ᵀ `weights` + `bias`. Only features that learn come with a bias."""

    weights: Array  # float[features]
    bias: Array | None
    features: Features

    @classmethod
    def init(cls, key: Array, env: Env, features: Features) -> Self:
        """Return an estimate of 0, or of nearly 0 if the features learn."""
        return cls(*_head(key, env, features, ()))

    def __call__(self, observation: Array) -> Array:
        """Return V(s)."""
        return affine(self.features, self.weights, self.bias, observation)


class LinearValues(ActionValues):
    """Q(s, ·) = φ(s)ᵀ `weights` + `bias`. The bias learns only if the features do."""

    weights: Array  # float[features, actions]
    bias: Array | None
    features: Features

    @classmethod
    def init(
        cls,
        key: Array,
        env: Env,
        features: Features,
        value: ArrayLike = 0,
        *,
        columns: int | None = None,
    ) -> Self:
        """Return an estimate of `value` everywhere: in the weights if the features are sparse."""
        weights, bias, features = _head(key, env, features, (columns or action_count(env),))
        if jnp.ndim(value):
            raise InputError("With features, the initial value must be one number.")
        if isinstance(features, SparseFeatures):
            return cls(weights + value / features.nonzero(env.observation_space), None, features)
        return cls(weights, jnp.asarray(value, float) + (0 if bias is None else bias), features)

    def __call__(self, observation: Array) -> Array:
        return affine(self.features, self.weights, self.bias, observation)

    def at(self, observation: Array, action: Array) -> Array:
        return pick(self(observation), action)

    def column(self, action: int) -> StateValues:
        picked = self.map_columns(lambda columns: columns[..., action])
        return StateValues(picked.weights, picked.bias, self.features)

    def map_columns(self, function: Callable[[Array], Any]) -> Self:
        bias = function(self.bias) if self.features.trainable else self.bias  # type: ignore[arg-type]
        return type(self)(function(self.weights), bias, self.features)

    def add(self, observation: Array, action: Array, amount: ArrayLike, to: Any = None) -> Self:
        to = self if to is None else to
        if isinstance(self.features, SparseFeatures):
            rows, weights = self.features.active(observation), to.weights
            amount = stored(jnp.asarray(amount, weights.dtype))
            for row in entries(rows) if len(rows) <= UNROLL_LIMIT and on_cpu() else [rows]:
                weights = weights.at[row, action].add(amount, **_INSIDE)
            return type(self)(weights, to.bias, to.features)
        gradient = jax.grad(LinearValues.at)(self, observation, action)
        moved = map_trained(lambda part, slope: part + amount * slope, to, gradient)
        return moved if self.features.trainable else type(self)(moved.weights, to.bias, to.features)


def action_count(env: Env) -> int:
    """Return the number of actions, which must be discrete."""
    if not isinstance(actions := env.action_space, Discrete):
        raise InputError(
            f"Action values need Discrete actions, but those of {type(env).__name__} are a "
            f"{type(actions).__name__}. Use a policy learner, such as PPO."
        )
    return actions.n


def _head(key: Array, env: Env, features: Features, outputs: tuple[int, ...]) -> tuple[Any, ...]:
    features_key, weights_key = branches(key, 2)
    features = features.build(features_key, env.observation_space)
    weights = first_weights(weights_key, features, env.observation_space, outputs)
    return weights, jnp.zeros(outputs) if features.trainable else None, features
