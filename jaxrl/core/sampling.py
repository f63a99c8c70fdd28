"""Drawing one of finitely many choices, from a single random word."""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.keys import random_word, random_words
from jaxrl.core.vectors import UNROLL_LIMIT, entries, stored


def uniform(key: Array, dtype: Any) -> Array:
    """Draw a multiple of 2⁻²⁴ in [0, 1): the same number in float32 and float64."""
    return _fraction(random_word(key), dtype)


def uniforms(key: Array, count: int) -> list[Array]:
    """Draw a few numbers as `uniform` does, in the default float type."""
    return [_fraction(word, float) for word in random_words(key, count)]


def uniform_index(key: Array, count: int) -> Array:
    """Draw one of 0, …, count − 1 with equal chances."""
    return lax.rem(random_word(key), np.uint32(count)).astype(jnp.int32)


def choose(key: Array, weights: Array) -> Array:
    """Draw an index in proportion to `weights`. One of weight 0 is never drawn."""
    if len(weights) == 1:
        return jnp.zeros((), jnp.int32)
    draw = uniform(key, weights.dtype)
    if len(weights) > UNROLL_LIMIT:
        cumulative = _cumulative(weights)
        return jnp.argmax(cumulative > draw * cumulative.max()).astype(jnp.int32)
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


def _fraction(word: Array, dtype: Any) -> Array:
    return (word >> 8).astype(jnp.int32).astype(dtype) * 2.0**-24


def _cumulative(weights: Array) -> Array:
    # A parallel cumulative sum can creep upwards across a weight of 0.
    return jnp.where(weights > 0, jnp.cumsum(weights), 0)
