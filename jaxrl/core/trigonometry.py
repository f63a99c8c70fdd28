"""Sines and cosines that XLA:CPU can vectorise. Its own take one number at a time."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.vectors import stored

# π/2 in three parts, the first two so short that their multiples are exact (Cody and Waite, 1980).
_QUARTER_TURN = 1.5703125, 2029 * 2.0**-22, math.pi / 2 - 1.5703125 - 2029 * 2.0**-22


def sine_and_cosine(angle: ArrayLike) -> tuple[Array, Array]:
    """Return both. In float32 they are within 2×10⁻⁷ for angles up to 10,000."""
    angle = jnp.asarray(angle)
    return _by_series(angle) if angle.dtype == jnp.float32 else (jnp.sin(angle), jnp.cos(angle))


def sine(angle: ArrayLike) -> Array:
    """Return the sine."""
    return sine_and_cosine(angle)[0]


def cosine(angle: ArrayLike) -> Array:
    """Return the cosine."""
    return sine_and_cosine(angle)[1]


def wrapped(angle: Array) -> Array:
    """Return the same direction as an angle between −π and π."""
    return angle - math.tau * jnp.floor(angle / math.tau + 0.5)


@jax.custom_jvp
@jax.jit
def _by_series(angle: Array) -> tuple[Array, Array]:
    quarters = jnp.floor(angle * (2 / math.pi) + 0.5)
    for part in _QUARTER_TURN:
        angle -= quarters * part
    angle = jnp.clip(angle, -1, 1)  # An angle too large to reduce still gets a bounded answer.
    square = angle * angle
    odd = angle + angle * square * _series(square, range(9, 2, -2))
    even = 1 + square * _series(square, range(8, 1, -2))
    quadrant = quarters.astype(jnp.int32)
    swapped = quadrant & 1 == 1
    sin, cos = jnp.where(swapped, even, odd), jnp.where(swapped, -odd, even)
    turned = quadrant & 2 == 2
    return stored(jnp.where(turned, -sin, sin)), stored(jnp.where(turned, -cos, cos))


@_by_series.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    sin, cos = _by_series(*primals)
    return (sin, cos), (cos * tangents[0], -sin * tangents[0])


def _series(square: Array, powers: range) -> Array:
    """Sum the Taylor terms of these falling powers, over the last of them, by Horner's rule."""
    first, *others = ((-1) ** (power // 2) / math.factorial(power) for power in powers)
    result = jnp.full_like(square, first)
    for coefficient in others:
        result = result * square + coefficient
    return result
