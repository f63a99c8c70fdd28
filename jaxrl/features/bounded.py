"""Features that cover a box of observations."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.constants import Constant, constant_field
from jaxrl.core.errors import InputError
from jaxrl.core.precision import is_traced, library_for
from jaxrl.core.settings import count_field, replace
from jaxrl.core.spaces import Box, Discrete, Space
from jaxrl.core.trigonometry import cosine
from jaxrl.core.vectors import entries
from jaxrl.features.base import Features, SparseFeatures, flattened, require_size, unbuilt

MAX_DENSE = 2**20


class Bounded(Features):
    """Features of the observation's place between bounds.

    Attributes:
        low, high: The bounds of each dimension. By default, those of the observation space.
    """

    low: Constant | None = constant_field(kw_only=True)
    high: Constant | None = constant_field(kw_only=True)

    def __check_init__(self) -> None:
        if self.low is None or self.high is None:
            return
        low, high = self.low.value, self.high.value
        if np.size(low) != np.size(high) and 1 not in (np.size(low), np.size(high)):
            raise InputError(f"low has {np.size(low)} bounds, but high has {np.size(high)}.")
        if not is_traced((low, high)) and np.any(np.ravel(low) >= np.ravel(high)):
            raise InputError(f"{type(self).__name__} needs low < high, not {low} and {high}.")

    def build(self, key: Array, space: Space) -> Features:
        name, size = type(self).__name__, math.prod(space.shape)
        known: Any = Box(0, max(space.n - 1, 1)) if isinstance(space, Discrete) else space
        bounds = {}
        for side in ("low", "high"):
            given = getattr(self, side)
            bound: Any = getattr(known, side, np.inf) if given is None else given.value
            library = library_for(bound)
            if np.size(bound) not in (1, size):
                raise InputError(
                    f"{name} has {np.size(bound)} bounds in {side}, but observations have {size} "
                    "dimensions."
                )
            bounds[side] = bound = library.broadcast_to(library.ravel(bound), (size,))
            if library is np and not np.isfinite(bound).all():
                raise InputError(
                    f"{name} needs finite bounds, but dimension {np.isfinite(bound).argmin()} of "
                    f"the observations has none. Give {name}(low=…, high=…)."
                )
        return replace(self, bounds)

    def place(self, observation: Array) -> Array:
        """Return the observation as a vector in which 0 is `low` and 1 is `high`."""
        if self.low is None or self.high is None:
            raise unbuilt(self, "bounds")
        vector, low, high = flattened(observation), self.low.value.ravel(), self.high.value.ravel()
        if {len(low), len(high)} - {1, len(vector)}:
            raise InputError(
                f"This {type(self).__name__} is for {max(len(low), len(high))} dimensions, but "
                f"the observation has {len(vector)}."
            )
        return (vector - low) * (1 / (high - low))


class Scaled(Bounded):
    """The observation, moved and stretched so that its bounds are −1 and 1."""

    def __call__(self, observation: Array) -> Array:
        return 2 * self.place(observation) - 1


class Fourier(Bounded):
    """cos(π c · x) for every c in {0, …, `order`}ᵈ, with x in [0, 1]ᵈ (Konidaris et al., 2011)."""

    order: int = count_field(3, minimum=0)

    def __call__(self, observation: Array) -> Array:
        place = entries(self.place(observation))
        frequencies = np.pi * _lattice(self, self.order + 1, len(place))
        return cosine(sum(x * row for x, row in zip(place, frequencies, strict=True)))


class RadialBasis(Bounded):
    """A Gaussian bump around each centre.

    Attributes:
        count: The centres along each dimension of a grid that spans the bounds.
        width: The bumps' standard deviation, as a share of the span between the bounds. By default,
            half the grid's spacing.
        centres: float[centres, dimensions], in the units of the observation, in place of the grid.
    """

    count: int = count_field(5, minimum=2)
    width: Constant | None = constant_field(minimum=1e-12)
    centres: Constant | None = constant_field()

    def __call__(self, observation: Array) -> Array:
        place = entries(self.place(observation))
        width = 0.5 / (self.count - 1) if self.width is None else self.width.value
        centres = self._placed_centres(len(place))
        squares = sum((x - row) ** 2 for x, row in zip(place, centres, strict=True))
        return jnp.exp(-0.5 / width**2 * squares)

    def _placed_centres(self, dimensions: int) -> Any:
        if self.centres is None or self.low is None or self.high is None:
            return _lattice(self, self.count, dimensions) / (self.count - 1)
        centres, low, high = self.centres.value, self.low.value.ravel(), self.high.value.ravel()
        if centres.shape[1:] != (dimensions,):
            raise InputError(f"centres must be [centres, {dimensions}], not {centres.shape}.")
        return ((centres - low[None]) / (high - low)[None]).T


class TileCoding(Bounded, SparseFeatures):
    """Overlapping grids, in each of which one tile is active (Sutton and Barto, section 9.5.4).

    Grid t is shifted by t × (1, 3, 5, …) / `tilings` of a tile. No two tiles share a feature. An
    observation beyond the bounds counts as on them.

    Attributes:
        tilings: The number of grids. A step size acts on each, so divide it by this.
        tiles: How many tiles span each dimension.
    """

    tilings: int = count_field(8, maximum=1024)
    tiles: int = count_field(8, maximum=2**14)

    @property
    def count(self) -> int:
        if self.low is None or self.high is None:
            raise unbuilt(self, "bounds")
        return self._count(max(np.size(self.low.value), np.size(self.high.value)))

    def active(self, observation: Array) -> Array:
        place, tilings = entries(self.place(observation)), self.tilings
        if self._count(len(place)) != self.count:
            raise unbuilt(self, "bounds for each dimension")
        tiling = np.arange(tilings, dtype=np.uint32)
        number: Any = tiling
        for dimension, x in enumerate(place):
            notches = self.tiles * tilings
            # Clipped again as an integer, which NaN cannot slip through.
            notch = jnp.minimum(jnp.maximum(x * notches, 0).astype(jnp.uint32), notches - 1)
            shifts = tiling * (2 * dimension + 1) % tilings
            number = number * self._side + (notch + shifts) // tilings
        return number.astype(jnp.int32)

    @property
    def _side(self) -> int:
        return self.tiles + (self.tilings > 1)  # A shifted grid overhangs by a tile.

    def _count(self, dimensions: int) -> int:
        require_size(self, count := self.tilings * self._side**dimensions)
        return count


def _lattice(features: Features, side: int, dimensions: int) -> np.ndarray:
    """Return every point of {0, …, side − 1}ᵈ: int[dimensions, points]."""
    require_size(features, side**dimensions, MAX_DENSE)
    return np.arange(side**dimensions) // side ** np.arange(dimensions)[::-1, None] % side
