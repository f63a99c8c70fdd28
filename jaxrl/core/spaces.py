"""The sets that observations and actions come from."""

import abc
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.numbering import Numbering
from jaxrl.core.precision import is_traced, library_for
from jaxrl.core.sampling import uniform_index


class Space(eqx.Module):
    """A set of arrays of one shape and dtype."""

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of a member."""

    @property
    @abc.abstractmethod
    def dtype(self) -> np.dtype:
        """The dtype of a member."""

    @abc.abstractmethod
    def sample(self, key: Array) -> Array:
        """Draw a member."""

    @abc.abstractmethod
    def contains(self, value: ArrayLike) -> Array:
        """Tell whether `value` is a member."""


class FiniteSpace(Space):
    """A space whose `n` members are numbered from 0, so that a table can hold a row for each."""

    if TYPE_CHECKING:

        @property
        def n(self) -> int: ...

    else:
        n: eqx.AbstractVar[int]

    @abc.abstractmethod
    def index(self, value: ArrayLike) -> Array:
        """Return the number of a member."""

    @abc.abstractmethod
    def member(self, index: Array) -> Array:
        """Return the member that has this number."""

    def sample(self, key: Array) -> Array:
        return self.member(uniform_index(key, self.n))

    def contains(self, value: ArrayLike) -> Array:
        if jnp.shape(value) != self.shape:
            return jnp.asarray(False)
        index = self.index(value)
        return (index >= 0) & (index < self.n) & jnp.all(self.member(index) == value)


class Discrete(FiniteSpace):
    """The integers 0, …, n − 1."""

    n: int = eqx.field(static=True, converter=lambda n: whole_number("The size of a space", n))

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int32)

    def index(self, value: ArrayLike) -> Array:
        return jnp.asarray(value).astype(self.dtype)

    def member(self, index: Array) -> Array:
        return jnp.asarray(index, self.dtype)


class Enumerated(FiniteSpace):
    """The finitely many arrays that `tabulate` found an environment to show."""

    numbering: Numbering = eqx.field(static=True)

    @property
    def n(self) -> int:
        return len(self.numbering)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbering.unpack(self.numbering.words[0]).shape

    @property
    def dtype(self) -> np.dtype:
        return self.numbering.unpack(self.numbering.words[0]).dtype

    def index(self, value: ArrayLike) -> Array:
        return self.numbering.find(value)

    def member(self, index: Array) -> Array:
        return self.numbering.value(index)


class Box(Space):
    """The arrays between `low` and `high`, both included. Bounds of floats may be infinite."""

    low: Any
    high: Any
    _dtype: Any = eqx.field(static=True)

    def __init__(
        self,
        low: Any,
        high: Any,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike = float,
    ) -> None:
        """Broadcast the bounds to `shape`. The dtype `float` follows JAX's precision."""
        library = library_for((low, high))
        low, high = library.asarray(low, float), library.asarray(high, float)
        shape = np.broadcast_shapes(low.shape, high.shape) if shape is None else shape
        self.low, self.high = library.broadcast_to(low, shape), library.broadcast_to(high, shape)
        self._dtype = np.dtype(dtype)
        if library is np and not np.all(self.low <= self.high):
            raise InputError(f"A Box needs low ≤ high, not low={low} and high={high}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def dtype(self) -> np.dtype:
        return jax.dtypes.canonicalize_dtype(self._dtype)

    def with_bounds(self, low: Any, high: Any, shape: tuple[int, ...] | None = None) -> "Box":
        """Return another box of this dtype."""
        return Box(low, high, shape, self._dtype)

    @property
    def is_bounded(self) -> bool:
        """Whether every bound is finite. Traced ones are taken to be."""
        bounds = self.low, self.high
        return all(is_traced(bound) or np.isfinite(bound).all() for bound in bounds)

    def sample(self, key: Array) -> Array:
        """Draw uniformly where both bounds are finite, and from a (folded) normal elsewhere."""
        uniform_key, normal_key = jax.random.split(key)
        whole = not jnp.issubdtype(self.dtype, jnp.floating)
        low, high = jnp.asarray(self.low), jnp.asarray(self.high)
        inside = low + (high + whole - low) * jax.random.uniform(uniform_key, self.shape)
        noise = jax.random.normal(normal_key, self.shape)
        drawn = jnp.select(
            [jnp.isfinite(low) & jnp.isfinite(high), jnp.isfinite(low), jnp.isfinite(high)],
            [inside, low + abs(noise), high - abs(noise)],
            noise,
        )
        return jnp.clip(jnp.floor(drawn) if whole else drawn, low, high).astype(self.dtype)

    def contains(self, value: ArrayLike) -> Array:
        if jnp.shape(value) != self.shape:
            return jnp.asarray(False)
        value = jnp.asarray(value).astype(float)
        return jnp.all((value >= self.low) & (value <= self.high))
