"""Drawing one of finitely many choices, from a single random word."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.keys import branches, random_word, random_words
from jaxrl.core.vectors import UNROLL_LIMIT, entries, stored


def uniform(key: Array, dtype: Any) -> Array:
    """Draw a multiple of 2⁻²⁴ in [0, 1): the same number in float32 and float64."""
    return _fraction(random_word(key), dtype)


def uniforms(key: Array, count: int) -> list[Array]:
    """Draw a few numbers as `uniform` does, in the default float type."""
    return [_fraction(word, float) for word in random_words(key, count)]


def uniform_index(key: Array, count: Any) -> Array:
    """Draw one of 0, …, count − 1 with equal chances."""
    return lax.rem(random_word(key), jnp.asarray(count).astype(jnp.uint32)).astype(jnp.int32)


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


def beta(key: Array, first: Array, second: Array) -> Array:
    """Draw from beta distributions whose parameters are 1 or more, much faster than JAX does.

    Each is a ratio of gammas (Marsaglia and Tsang, 2000). JAX takes them one at a time.
    """
    centre = jnp.stack([first, second]) - 1 / 3

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        drawn, number = carry
        normal_key, test_key = branches(jax.random.fold_in(key, number), 2)
        normal = jax.random.normal(normal_key, centre.shape)
        shift = normal * lax.rsqrt(9 * centre)
        # log(1 + s) less its first three terms. The series keeps large counts from cancelling.
        series = shift**4 * (-1 / 4 + shift * (1 / 5 - shift / 6))
        direct = jnp.log1p(shift) - shift * (1 - shift * (1 / 2 - shift / 3))
        log_chance = 3 * centre * jnp.where(abs(shift) < 0.05, series, direct)
        accepted = jax.random.uniform(test_key, centre.shape) < jnp.exp(log_chance)
        return jnp.where((drawn == 0) & accepted, centre * (1 + shift) ** 3, drawn), number + 1

    def waits(carry: tuple[Array, Array]) -> Array:
        return ((carry[0] == 0) & jnp.isfinite(centre)).any()

    centre = lax.stop_gradient(centre)
    gammas = lax.while_loop(waits, attempt, (jnp.zeros_like(centre), jnp.int32(0)))[0]
    return gammas[0] / (gammas[0] + gammas[1])


def _fraction(word: Array, dtype: Any) -> Array:
    return (word >> 8).astype(jnp.int32).astype(dtype) * 2.0**-24


def _cumulative(weights: Array) -> Array:
    # A parallel cumulative sum can creep upwards across a weight of 0.
    return jnp.where(weights > 0, jnp.cumsum(weights), 0)
