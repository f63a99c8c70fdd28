"""Loops that stop early or run for long, and that `jax.grad` can still reverse."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.precision import strongly_typed

_KEPT_STATES = 128


def scan_while(
    goes_on: Callable[[Any], Array],
    step: Callable[[Any], tuple[Any, Any]],
    carry: Any,
    blank: Any,
    length: int,
) -> tuple[Any, Any]:
    """Do as `lax.scan`, but skip the steps from the first at which `goes_on(carry)` is false.

    From then on `step` must change nothing and return `blank`, because those steps do run under
    `grad`, and under `vmap` until every run has stopped. It must not close over traced values.
    """

    def whole(carry: Any) -> tuple[Any, Any]:
        return lax.scan(lambda carry, _: step(carry), carry, length=length)

    def write(loop: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
        carry, rows, index = loop
        carry, row = step(carry)
        rows = jax.tree.map(lambda a, b: lax.dynamic_update_index_in_dim(a, b, index, 0), rows, row)
        return carry, rows, index + 1

    @eqx.filter_custom_jvp
    def shortened(carry: Any, blank: Any) -> tuple[Any, Any]:
        rows = jax.tree.map(lambda leaf: lax.broadcast(leaf, (length,)), blank)
        return lax.while_loop(
            lambda loop: (loop[2] < length) & _in_any_run(goes_on(loop[0])),
            write,
            (carry, rows, jnp.int32(0)),
        )[:2]

    shortened.def_jvp(lambda primals, tangents: eqx.filter_jvp(whole, primals[:1], tangents[:1]))
    return shortened(carry, blank)


def repeat_while(
    goes_on: Callable[[Any], Array], step: Callable[[Any, Array], Any], carry: Any, most: int
) -> Any:
    """Repeat `step(carry, active)` up to `most` times, under the terms of `scan_while`.

    Where `active` is false, which is where `goes_on(carry)` is, the step must have no effect.
    """
    carry = strongly_typed(carry)
    return scan_while(goes_on, lambda now: (step(now, goes_on(now)), None), carry, None, most)[0]


@jax.custom_batching.custom_vmap
def _in_any_run(flag: Array) -> Array:
    """Keep a loop's test out of `vmap`, which would otherwise copy its buffers at every step."""
    return flag


_in_any_run.def_vmap(lambda size, batched, flag: (_in_any_run(flag.any()), False))


@jax.custom_jvp
def barrier(tree: Any, never: Array) -> Any:
    """Return a tree unchanged, but all worked out before any of it is used.

    XLA:CPU drops its own barriers before it decides what to copy, so this is a loop whose test,
    `never`, is false in a way that XLA cannot see.
    """

    def spoil(loop: tuple[Any, Array]) -> tuple[Any, Array]:
        return jax.tree.map(lambda leaf: ~leaf if leaf.dtype == bool else leaf + 1, loop)

    return lax.while_loop(lambda loop: loop[1], spoil, (tree, _in_any_run(never)))[0]


barrier.defjvp(lambda primals, tangents: (primals[0], tangents[0]))


def rematerialised_scan(
    step: Callable[[Any], tuple[Any, Any]], carry: Any, length: int
) -> tuple[Any, Any]:
    """Do as `lax.scan`, but have a gradient keep about 2√length states and recompute the rest."""

    def scan(body: Callable[[Any], Any], count: int) -> Callable[[Any], Any]:
        kept = jax.checkpoint(lambda carry, _: body(carry), prevent_cse=False)
        return lambda carry: lax.scan(kept, carry, length=count)

    if length <= _KEPT_STATES:
        return scan(step, length)(carry)
    root = math.isqrt(length)
    # A remainder compiles `step` a second time, so look for a size that leaves none.
    size = min(range(root, root // 3, -1), key=lambda size: length % size > 0)
    carry, rows = scan(scan(step, size), length // size)(carry)
    rows = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), rows)
    if length % size:
        carry, last = scan(step, length % size)(carry)
        rows = jax.tree.map(lambda *parts: jnp.concatenate(parts), rows, last)
    return carry, rows
