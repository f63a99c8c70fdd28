"""Lookups and reductions over short vectors, in the forms that XLA:CPU runs fastest.

Under `vmap`, arithmetic on scalars becomes SIMD across runs, but a reduction over a short axis
does not. So short axes are unrolled here, once, and everything else calls these functions.
"""

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

UNROLL_LIMIT = 12


def pick(tree: Any, index: Array) -> Any:
    """Return entry `index` along the first axis of every leaf."""

    def entry(leaf: Array) -> Array:
        if len(leaf) > UNROLL_LIMIT:
            return lookup(leaf, index)
        chosen, *others = entries(leaf)
        for number, other in enumerate(others, 1):
            chosen = jnp.where(index == number, other, chosen)
        return chosen

    return jax.tree.map(entry, tree)


def select(flag: Array, chosen: Any, otherwise: Any) -> Any:
    """Return one of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(flag, a, b), chosen, otherwise)


def lookup(table: ArrayLike, *index: Any) -> Array:
    """Return `table[index]` for a NumPy or JAX table and indices that are known to be inside it."""
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def entries(vector: ArrayLike) -> list[Array]:
    """Take a short vector apart, in a way that XLA cancels against the `stack` that built it."""
    vector = jnp.asarray(vector)
    return [lax.index_in_dim(vector, number, keepdims=False) for number in range(len(vector))]


def each(function: Callable[..., Array], *vectors: Array) -> Array:
    """Apply an elementwise function to vectors of one length."""
    if len(vectors[0]) > UNROLL_LIMIT:
        return function(*vectors)
    return jnp.stack(list(map(function, *map(entries, vectors))))


def stored(value: Array) -> Array:
    """Return floats or small whole numbers unchanged, but worked out once.

    XLA would recompute a cheap expression, and all that leads to it, inside each of its users.
    It never recomputes a division or a square root.
    """
    if value.dtype.kind == "f":
        return value / lax.stop_gradient(jnp.where(jnp.isnan(value), value, 1))
    return jnp.sqrt(value.astype(jnp.float32) ** 2 + 0.5).astype(value.dtype)


def stored_together(*values: Array) -> list[Array]:
    """Return floats of one shape unchanged, but all worked out before any is used.

    Otherwise XLA may put off a read until after a write to the same table, and copy the table.
    """
    return entries(stored(jnp.stack(values)))


def clip(value: Array, low: ArrayLike, high: ArrayLike) -> Array:
    """Do as `jnp.clip`, but keep the whole gradient at a bound, where that gives half."""
    return jnp.where(value < low, low, jnp.where(value > high, high, value))


def norm_above(values: Array, least: ArrayLike) -> Array:
    """Return the Euclidean norm, or `least` if that is more. It cannot overflow on the way."""
    unit = lax.stop_gradient(jnp.maximum(abs(values).max(), least))
    return unit * jnp.sqrt(jnp.maximum(jnp.sum((values / unit) ** 2), (least / unit) ** 2))


def largest(values: Array) -> Array:
    """Return the maximum along the first axis. A NaN in it may be passed over."""
    if jax.__version_info__ < (0, 11):  # Its LLVM takes exponential time over chained selects.
        return _reduce(values, jnp.maximum, jnp.max)
    # This fuses with the reads that feed it, where jnp.maximum does not.
    return _reduce(values, lambda a, b: jnp.where(a > b, a, b), jnp.max)


def total(values: Array) -> Array:
    """Return the sum along the first axis."""
    return _reduce(values, operator.add, jnp.sum)


def _reduce(values: Array, pairwise: Callable[..., Array], whole: Callable[..., Array]) -> Array:
    if len(values) > UNROLL_LIMIT:
        return whole(values, axis=0)
    parts = entries(values)
    while len(parts) > 1:  # As a tree, whose short chains run and compile faster.
        parts = [*parts[2:], pairwise(*parts[:2])]
    return parts[0]
