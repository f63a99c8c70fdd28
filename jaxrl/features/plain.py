"""Features that need no bounds."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.constants import Constant, constant_field
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.settings import count_field, field, replace
from jaxrl.core.spaces import Discrete, FiniteSpace, Space
from jaxrl.core.vectors import lookup
from jaxrl.features.base import Features, SparseFeatures, flattened, require_size, unbuilt
from jaxrl.features.bounded import MAX_DENSE, TileCoding


class Identity(Features):
    """The observation itself, as a vector."""

    def __call__(self, observation: Array) -> Array:
        return flattened(observation)


class Polynomial(Features):
    """Every product of up to `degree` entries of the observation, the empty product first."""

    degree: int = count_field(2, minimum=0, maximum=100)

    def __call__(self, observation: Array) -> Array:
        values = jnp.concatenate([jnp.ones(1), flattened(observation)])
        require_size(self, math.comb(len(values) - 1 + self.degree, self.degree), MAX_DENSE)
        # Repeated factors, unlike powers, have a finite gradient at 0.
        factors = itertools.combinations_with_replacement(range(len(values)), self.degree)
        columns = np.array(list(factors), np.int32).T
        return math.prod((lookup(values, column) for column in columns), start=values[:1])


def _finite_space(given: Any) -> FiniteSpace | None:
    return given if isinstance(given, FiniteSpace | None) else Discrete(given)


class OneHot(SparseFeatures):
    """One feature for each of finitely many observations, which makes the weights a table.

    Attributes:
        space: The observations, or their number. By default, the environment's.
    """

    space: FiniteSpace | None = field(None, static=True, converter=_finite_space)

    @property
    def count(self) -> int:
        if self.space is None:
            raise unbuilt(self, "size")
        return self.space.n

    def active(self, observation: Array) -> Array:
        return _row(self.space, observation)[None]

    def build(self, key: Array, space: Space) -> Features:
        return OneHot(_numbered(self, self.space, getattr(self.space, "n", None), space))


def _groups(given: Any) -> int | tuple[int, ...]:
    if np.ndim(given) == 0:
        return whole_number("groups", given)
    return tuple(whole_number("A group", group, minimum=0) for group in np.asarray(given).tolist())


class Aggregation(SparseFeatures):
    """One feature for each group of observations.

    Attributes:
        groups: The group of each observation, counted from 0; or a number of equal groups of
            neighbours. A bounded `Box` is cut into that many along each dimension.
    """

    groups: int | tuple[int, ...] = field(10, static=True, converter=_groups)
    space: FiniteSpace | None = field(None, static=True, converter=_finite_space)

    @property
    def count(self) -> int:
        return self.groups if isinstance(self.groups, int) else max(self.groups) + 1

    def active(self, observation: Array) -> Array:
        if not isinstance(self.groups, int):
            groups = np.array(self.groups)
        elif self.space is None:
            raise unbuilt(self, "space")
        else:
            groups = np.arange(self.space.n) * self.groups // self.space.n
        return lookup(groups.astype(np.int32), _row(self.space, observation))[None]

    def build(self, key: Array, space: Space) -> Features:
        if isinstance(self.groups, int) and not isinstance(self.space or space, FiniteSpace):
            return TileCoding(tilings=1, tiles=self.groups).build(key, space)
        size = getattr(self.space, "n", None) if isinstance(self.groups, int) else len(self.groups)
        return replace(self, {"space": _numbered(self, self.space, size, space)})


class Lookup(Features):
    """A given vector for each of finitely many observations.

    Attributes:
        vectors: float[observations, features].
    """

    vectors: Constant = constant_field(())
    space: FiniteSpace | None = field(None, static=True, converter=_finite_space)

    def __check_init__(self) -> None:
        if len(shape := np.shape(self.vectors.value)) != 2:
            raise InputError(f"vectors must be [observations, features], not of shape {shape}.")

    def __call__(self, observation: Array) -> Array:
        return lookup(self.vectors.value, _row(self.space, observation))

    def build(self, key: Array, space: Space) -> Features:
        return Lookup(self.vectors, _numbered(self, self.space, len(self.vectors.value), space))


def usual_features(space: Space) -> Features:
    """Return the features that lose nothing: `OneHot` for a finite space, or else `Identity`."""
    return OneHot(space) if isinstance(space, FiniteSpace) else Identity()


def _row(space: FiniteSpace | None, observation: Array) -> Array:
    return jnp.asarray(observation, jnp.int32) if space is None else space.index(observation)


def _numbered(features: Features, own: Any, size: int | None, space: Space) -> FiniteSpace:
    """Return the space that numbers the observations. A model's also serves its source."""
    name = type(features).__name__
    if not isinstance(space, FiniteSpace):
        if own is not None and (own.shape, own.dtype) == (space.shape, space.dtype):
            return own
        raise InputError(
            f"{name} needs finitely many observations, not a {type(space).__name__}. Use "
            "TileCoding or, if the environment is a FiniteEnv, jaxrl.tabulate(env)."
        )
    if size not in (None, space.n):
        raise InputError(f"This {name} is for {size:,} observations, but there are {space.n:,}.")
    return space if isinstance(own, Discrete | None) else own
