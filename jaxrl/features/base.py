"""The contract of features."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Configurable, field
from jaxrl.core.spaces import Space
from jaxrl.core.vectors import UNROLL_LIMIT, entries, lookup, stored

MAX_FEATURES = 2**27


class Features(Configurable):
    """A map φ from one observation to a vector. For your own, write `__call__`.

    Attributes:
        trainable: Whether learners adjust the map itself.
    """

    trainable: ClassVar[bool] = False

    @abc.abstractmethod
    def __call__(self, observation: Array) -> Array:
        """Return φ(observation): float[features]."""

    def build(self, key: Array, space: Space) -> "Features":
        """Return these features with whatever was left out filled in for `space`, or refuse it.

        Policies and agents call this. What is already there, trained or given, is kept.
        """
        return self

    def size(self, space: Space) -> int:
        """Return the number of features."""
        shape = jax.eval_shape(lambda: jnp.asarray(self(jnp.zeros(space.shape, space.dtype)))).shape
        if len(shape) != 1:
            raise InputError(f"Features must be a vector, not of shape {shape}.")
        return shape[0]

    def nonzero(self, space: Space) -> int:
        """Return how many features can differ from 0 at once."""
        return self.size(space)

    def combine(self, weights: Any, observation: Array) -> Array:
        """Return φ(observation)ᵀ `weights`, for weights of shape [features, ...]."""
        vector, weights = jnp.asarray(self(observation)), jnp.asarray(weights)
        self.require_rows(len(vector), weights)
        if weights[0].size > UNROLL_LIMIT:
            return jnp.tensordot(weights, vector, (0, 0))
        if len(vector) > UNROLL_LIMIT:  # A product vectorises along the last axis, so the long one.
            return stored(jnp.moveaxis(weights, 0, -1)) @ vector
        sums = [
            sum(x * weight for x, weight in zip(entries(vector), entries(column), strict=True))
            for column in entries(weights.reshape(len(vector), -1).T)
        ]
        return jnp.stack(sums).reshape(weights.shape[1:])

    def require_rows(self, size: int, weights: Array) -> None:
        """Refuse weights that were made for another number of features."""
        if weights.shape[:1] != (size,):
            raise InputError(
                f"{type(self).__name__} gives {size:,} features, so the weights need {size:,} "
                f"rows, but their shape is {weights.shape}."
            )


class SparseFeatures(Features):
    """Features that are 0, but for a fixed number that are 1. Only those cost anything."""

    @property
    @abc.abstractmethod
    def count(self) -> int:
        """The number of features."""

    @abc.abstractmethod
    def active(self, observation: Array) -> Array:
        """Return the numbers of the features that are 1: distinct int[active]."""

    def __call__(self, observation: Array) -> Array:
        return jnp.zeros(self.count).at[self.active(observation)].set(1)

    def nonzero(self, space: Space) -> int:
        return jax.eval_shape(lambda: self.active(jnp.zeros(space.shape, space.dtype))).size

    def combine(self, weights: Any, observation: Array) -> Array:
        self.require_rows(self.count, jnp.asarray(weights))
        return stored(lookup(weights, self.active(observation)).sum(axis=0))


class Function(Features):
    """The features that a plain function of the observation returns."""

    function: Any = field(static=True)

    def __call__(self, observation: Array) -> Array:
        return jnp.asarray(self.function(observation), float)


def features_field(default: Features | None = None, **options: Any) -> Any:
    """Declare a setting that holds features, or a function to make them of, or None."""

    def convert(value: Any) -> Features | None:
        if value is None or isinstance(value, Features):
            return value
        if callable(value) and not isinstance(value, type):
            if jax.tree.leaves(value) == [value]:
                return Function(value)
            raise InputError(f"To train a {type(value).__name__}, wrap it in features.Neural.")
        hint = f" Call it: {value.__name__}()." if isinstance(value, type) else ""
        raise InputError(f"{declared.name} must be from jaxrl.features, not {value!r}.{hint}")

    declared = field(default, converter=convert, **options)
    return declared


def flattened(observation: Array) -> Array:
    """Return an observation as a vector of floats."""
    return jnp.asarray(observation, float).ravel()


def require_size(features: Features, size: int, limit: int = MAX_FEATURES) -> None:
    """Refuse more features than memory would hold."""
    if size > limit:
        raise InputError(
            f"This {type(features).__name__} would have {size:,} features, past the limit of "
            f"{limit:,}. Make it coarser, or use Neural."
        )


def unbuilt(features: Features, missing: str) -> InputError:
    """Return the error for features that are called before they are complete."""
    return InputError(
        f"This {type(features).__name__} has no {missing} yet. Give it to a policy or an agent, "
        "or call its build(key, env.observation_space)."
    )
