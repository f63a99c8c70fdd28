"""Drawing one of finitely many choices, from a single random word."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.keys import random_pair, random_word
from jaxrl.core.trigonometry import sine_and_cosine
from jaxrl.core.vectors import UNROLL_LIMIT, each, entries, stored

_ADDED_IN_TURN = 64  # Up to this many weights, that beats XLA's cumulative sum.


def uniform(key: Array, dtype: Any) -> Array:
    """Draw a multiple of 2⁻²⁴ in [0, 1): the same number in float32 and float64."""
    return _fraction(random_word(key), dtype)


def uniforms(key: Array, count: int) -> list[Array]:
    """Draw a few numbers as `uniform` does, in the default float type."""
    return [draw for number in range(0, count, 2) for draw in _uniform_pair(key, number)][:count]


def uniform_index(key: Array, count: Any) -> Array:
    """Draw one of 0, …, count − 1 with equal chances."""
    return lax.rem(random_word(key), jnp.asarray(count).astype(jnp.uint32)).astype(jnp.int32)


def choose(key: Array, weights: Array) -> Array:
    """Draw an index in proportion to `weights`. One of weight 0 is never drawn."""
    if len(weights) == 1:
        return jnp.zeros((), jnp.int32)
    draw = uniform(key, weights.dtype)
    if len(weights) > _ADDED_IN_TURN:
        cumulative = _cumulative(weights)
        return jnp.argmax(cumulative > draw * cumulative.max()).astype(jnp.int32)
    weights = stored(weights) if len(weights) > UNROLL_LIMIT else weights
    *edges, whole = itertools.accumulate(entries(weights))
    return stored(sum((jnp.int32(edge <= draw * whole) for edge in edges), jnp.int32(0)))


def edges_of(weights: Array) -> Array:
    """Return the rising cumulative shares that `choose_between` searches. The last is 1."""
    edges = lax.cummax(_cumulative(weights))
    return jnp.where(edges == edges[-1], 1, edges / edges[-1])


def choose_between(key: Array, edges: Array) -> Array:
    """Do as `choose`, in a time that grows with the logarithm of the number of choices."""
    draw = uniform(key, jnp.asarray(edges).dtype)
    return jnp.searchsorted(edges, draw, side="right", method="scan_unrolled").astype(jnp.int32)


def normals(key: Array, count: int) -> Array:
    """Draw a vector of standard normals. The draws of a short one vectorise over runs."""
    if count > UNROLL_LIMIT:
        return jnp.concatenate(_normal_pair(key, jnp.arange(-(-count // 2))))[:count]
    return jnp.stack([draw for n in range(0, count, 2) for draw in _normal_pair(key, n)][:count])


def betas(key: Array, first: Array, second: Array) -> Array:
    """Draw from a vector of beta distributions whose parameters are 1 or more.

    Each is a ratio of two gammas, and all are tried at once, where JAX takes them one at a time.
    """
    shapes = lax.stop_gradient((first, second))

    def attempt(drawn: Array, counter: Array, *shapes: Array) -> Array:
        tries = _normal_pair(key, 2 * counter), _uniform_pair(key, 2 * counter + 1)
        a, b = map(_gamma_or_zero, shapes, *tries)
        return jnp.where((drawn < 0) & (a != 0) & (b != 0), a / (a + b), drawn)

    def again(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return each(attempt, *carry, *shapes), carry[1] + len(first)

    undrawn = jnp.full_like(first, -1), jnp.arange(len(first))
    return lax.while_loop(lambda carry: (carry[0] < 0).any(), again, undrawn)[0]


def _gamma_or_zero(shape: Array, normal: Array, test: Array) -> Array:
    """Return Marsaglia and Tsang's (2000) candidate, or 0 if it is rejected."""
    centre = shape - 1 / 3
    shift = normal / jnp.sqrt(9 * centre)
    # log(1 + s) less its first three terms. The series keeps large shapes from cancelling.
    series = shift**4 * (-1 / 4 + shift * (1 / 5 - shift / 6))
    direct = jnp.log(jnp.maximum(1 + shift, 0)) - shift * (1 - shift * (1 / 2 - shift / 3))
    chance = jnp.exp(3 * centre * jnp.where(abs(shift) < 0.05, series, direct))
    return jnp.where(test >= chance, 0, centre * (1 + shift) ** 3)


def _uniform_pair(key: Array, counters: Any) -> tuple[Array, Array]:
    first, second = random_pair(key, counters)
    return _fraction(first, float), _fraction(second, float)


def _normal_pair(key: Array, counters: Any) -> tuple[Array, Array]:
    """Box and Muller's (1958) transform."""
    far, around = _uniform_pair(key, counters)
    radius, (sin, cos) = jnp.sqrt(-2 * jnp.log(1 - far)), sine_and_cosine(math.tau * around)
    return radius * sin, radius * cos


def _fraction(word: Array, dtype: Any) -> Array:
    return (word >> 8).astype(jnp.int32).astype(dtype) * 2.0**-24


def _cumulative(weights: Array) -> Array:
    # A parallel cumulative sum can creep upwards across a weight of 0.
    return jnp.where(weights > 0, jnp.cumsum(weights), 0)
