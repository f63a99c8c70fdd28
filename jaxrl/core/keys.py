"""The random keys of a run. Every draw is that of JAX's own Threefry generator, bit for bit."""

import math
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.vectors import UNROLL_LIMIT, entries

_THREEFRY = "threefry2x32"
_GOLDEN_RATIO, _MIXER, _OFFSET = 0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35

Seed = tuple[Array, Array]


def seed_from(key: Array) -> Seed:
    """Draw the two words from which all of a run's keys follow."""
    # Not unrolled: fused into a batch of further hashes, it takes XLA 0.10 exponential time.
    words = jax.random.bits(key, (2,), jnp.uint32)
    return words[0], words[1]


def key_at(seed: Seed, stream: int, counter: ArrayLike = 0) -> Array:
    """Return key number `counter` of one stream of a run.

    Threefry is a cipher, so neighbouring keys give independent draws; `jax.random.key(n)` relies
    on the same. Counting keys costs no hash, where `split` or `fold_in` costs one for each.
    """
    high = seed[0] + np.uint32(stream * _GOLDEN_RATIO % 2**32)
    low = seed[1] + jnp.asarray(counter).astype(jnp.uint32)
    return jax.random.wrap_key_data(jnp.stack([high, low]), impl=_THREEFRY)


def branches(key: Array, count: int) -> list[Array]:
    """Return keys that are independent of `key`, its splits and each other, at the cost of no hash.

    The step from a key to a branch does not commute, so branches of branches differ too.
    """
    first, *others = entries(jax.random.key_data(key))
    words = (
        first * np.uint32(_MIXER) + np.uint32(n * _OFFSET % 2**32) for n in range(1, count + 1)
    )
    impl = jax.random.key_impl(key)
    return [jax.random.wrap_key_data(jnp.stack([word, *others]), impl=impl) for word in words]


def is_threefry(key: Any) -> bool:
    """Tell whether a key, or the type of one, gives the draws that this module's code does."""
    return str(key.dtype) == "key<fry>" and jax.config.values["jax_threefry_partitionable"]


def unrolled(key: Array) -> Array:
    """Return a key that gives the same draws faster. `jax.random.poisson` may refuse it."""
    if jax.random.key_impl(key) == _THREEFRY:
        return jax.random.wrap_key_data(jax.random.key_data(key), impl=_UNROLLED)
    return key


def rolled(key: Array) -> Array:
    """Undo `unrolled`."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_THREEFRY)


def random_word(key: Array) -> Array:
    """Return `jax.random.bits(key, (), uint32)`, faster."""
    if jax.random.key_impl(key) == _THREEFRY:
        return _bits(jax.random.key_data(key), 32, ())
    return jax.random.bits(key, (), jnp.uint32)


def random_pair(key: Array, counters: ArrayLike) -> tuple[Array, Array]:
    """Return two independent uint32 draws for each counter, from one hash."""
    native = jax.random.key_impl(unrolled(key)) == _UNROLLED
    words = jax.random.key_data(key) if native else jax.random.bits(key, (2,), jnp.uint32)
    return _hash(words, jnp.asarray(counters).astype(jnp.uint32))


@jax.jit
def _hash(key: Array, counter: Array) -> tuple[Array, Array]:
    """Threefry-2x32 (Salmon et al., 2011).

    On a CPU, JAX runs its rounds as a loop. Written out, they fuse with the arithmetic around them.
    """
    first, second = entries(key)
    words = first, second, first ^ second ^ np.uint32(0x1BD11BDA)
    left, right = first, second + counter
    for block in range(1, 6):
        for turn in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            left = left + right
            right = left ^ (right << turn | right >> (32 - turn))
        left = left + words[block % 3]
        right = right + words[(block + 1) % 3] + np.uint32(block)
    return left, right


def _counters(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _fold_in(key: Array, data: ArrayLike) -> Array:
    return jnp.stack(_hash(key, jnp.asarray(data).astype(jnp.uint32)), axis=-1)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    if len(shape) == 1 and 0 < shape[0] <= UNROLL_LIMIT:
        return jnp.stack([_fold_in(key, np.uint32(number)) for number in range(shape[0])])
    return _fold_in(key, _counters(shape))


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    left, right = _hash(key, _counters(shape))
    if width == 64:
        return left.astype(jnp.uint64) << 32 | right.astype(jnp.uint64)
    return (left ^ right).astype(f"uint{width}")


_UNROLLED = jax.extend.random.define_prng_impl(
    key_shape=(2,),
    seed=jax.extend.random.threefry_prng_impl.seed,
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="unrolled_threefry2x32",
    tag="ufry",
)
