"""Distributions over continuous actions, and the one that leaves nothing to chance."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc
from jax.typing import ArrayLike

from jaxrl.core.sampling import normals
from jaxrl.core.vectors import clip
from jaxrl.policies.distributions import Distribution

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
_LOG_STD_RANGE = -15, 15  # Beyond these, the square of a gradient would overflow float32.


class Deterministic(Distribution):
    """One action for certain. Its `log_prob` is 0, and that of any other is −inf."""

    action: Array

    def sample(self, key: Array) -> Array:
        return self.action

    def mode(self) -> Array:
        return self.action

    def log_prob(self, action: ArrayLike) -> Array:
        return jnp.where(jnp.all(self.action == jnp.asarray(action)), 0.0, -jnp.inf)

    def entropy(self) -> Array:
        return jnp.zeros((), float)


class Gaussian(Distribution):
    """Independent normal distributions, one for each entry of an action.

    A sample is `mean` + `std` × noise, so gradients pass through it. The standard deviation is held
    between e⁻¹⁵ and e¹⁵.
    """

    mean: Array
    log_std: Array  # shaped as `mean`

    def __init__(self, mean: ArrayLike, log_std: ArrayLike) -> None:
        self.mean = jnp.asarray(mean, float)
        self.log_std = jnp.broadcast_to(
            clip(jnp.asarray(log_std), *_LOG_STD_RANGE), jnp.shape(mean)
        )

    @property
    def std(self) -> Array:
        """The standard deviation of each entry."""
        return jnp.exp(self.log_std)

    def sample(self, key: Array) -> Array:
        return self.mean + self.std * normals(key, self.mean.size).reshape(self.mean.shape)

    def mode(self) -> Array:
        return self.mean

    def log_prob(self, action: ArrayLike) -> Array:
        return self._log_densities(action).sum()

    def entropy(self) -> Array:
        return jnp.sum(self.log_std + 0.5 + _HALF_LOG_TAU)

    def kl(self, other: Self) -> Array:
        log_ratio = self.log_std - other.log_std
        gap = other._standardised(self.mean)
        return jnp.sum(0.5 * (jnp.expm1(2 * log_ratio) + gap**2) - log_ratio)

    def _standardised(self, action: ArrayLike) -> Array:
        return (jnp.asarray(action) - self.mean) * jnp.exp(-self.log_std)

    def _log_densities(self, action: ArrayLike) -> Array:
        return -0.5 * self._standardised(action) ** 2 - self.log_std - _HALF_LOG_TAU


class SquashedGaussian(Distribution):
    """A Gaussian that `squash` takes into the box between `low` and `high`."""

    base: Gaussian
    low: Any = -1.0
    high: Any = 1.0

    def sample(self, key: Array) -> Array:
        return squash(self.base.sample(key), self.low, self.high)

    def mode(self) -> Array:
        """Return the squashed mean, which is the median."""
        return squash(self.base.mean, self.low, self.high)

    def log_prob(self, action: ArrayLike) -> Array:
        """Return the log density. It is finite at the bounds.

        Rounding puts a whole tail of the Gaussian on the last few numbers before a bound. They
        share the probability of that tail, so a saturated action still gives an unbiased score.
        """
        inner = 2 * (jnp.asarray(action) - self.low) / (self.high - self.low) - 1
        margin = 64 * jnp.finfo(inner.dtype).eps
        preimage = jnp.arctanh(clip(inner, margin - 1, 1 - margin))
        beyond = jnp.where(inner > 0, 1, -1) * self.base._standardised(preimage)
        logs = jnp.where(
            abs(inner) > 1 - margin,
            _log_tail(beyond) - math.log(margin),
            self.base._log_densities(preimage) - _log_slope(preimage),
        )
        return jnp.sum(logs - self._log_stretch)

    def log_prob_of_preimage(self, preimage: ArrayLike) -> Array:
        """Return the exact log density of the action that `preimage` is squashed to."""
        slopes = _log_slope(jnp.asarray(preimage, float)) + self._log_stretch
        return self.base.log_prob(preimage) - slopes.sum()

    def entropy(self) -> Array:
        """Return the entropy, by Gauss-Hermite quadrature: to 0.001 for a `std` up to 2."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(32)
        preimages = jax.vmap(lambda node: self.base.mean + self.base.std * node)(nodes)
        slopes = jax.vmap(jnp.multiply)(weights / weights.sum(), _log_slope(preimages)).sum(axis=0)
        return self.base.entropy() + jnp.sum(slopes + self._log_stretch)

    def kl(self, other: Self) -> Array:
        return self.base.kl(other.base)

    @property
    def _log_stretch(self) -> Array:
        return jnp.log((self.high - self.low) / 2)


def squash(preimage: Array, low: Any, high: Any) -> Array:
    """Take any numbers smoothly into the box between `low` and `high`, by tanh."""
    return clip((high + low) / 2 + (high - low) / 2 * jnp.tanh(preimage), low, high)


def _log_slope(preimage: Array) -> Array:
    """Return log(1 − tanh²), in a form that does not saturate."""
    return 2 * (math.log(2) - jnp.logaddexp(preimage, -preimage))


def _log_tail(z: Array) -> Array:
    """Return log P(Z > z). The gradient of JAX's `log_ndtr` overflows far out in float32."""
    near, far = jnp.minimum(z, 8), jnp.maximum(z, 8)
    series = jnp.log1p((3 / far**2 - 1) / far**2) - 0.5 * far**2 - jnp.log(far) - _HALF_LOG_TAU
    return jnp.where(z < 8, jnp.log(0.5 * erfc(near * 0.5**0.5)), series)
