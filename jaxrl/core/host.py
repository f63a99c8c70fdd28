"""Calling NumPy and Python from inside a trace, with no gradient."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback
from jax.experimental.buffer_callback import buffer_callback

from jaxrl.core.kernels import on_cpu

Result = TypeVar("Result")


def ask_host(function: Callable[..., Result], like: Result, *arguments: Any) -> Result:
    """Call a function that has no effect. Its result is shaped `like`."""
    callback = functools.partial(jax.pure_callback, vmap_method="sequential")
    return _in_words(callback, function, like, arguments)


def act_on_host(function: Callable[..., Any], like: list[Array], *arguments: Array) -> list[Array]:
    """Call a function that has an effect, and so is never skipped or repeated."""
    if not on_cpu():
        return _in_words(io_callback, function, like, arguments)

    # On XLA's own buffers, a call takes a tenth of the time of `io_callback`.
    def fill(_: Any, outputs: Any, *inputs: Any) -> None:
        values = function(*(np.asarray(given).copy() for given in inputs))
        for output, value in zip(outputs, values, strict=True):
            np.asarray(output)[...] = value

    return buffer_callback(fill, like, has_side_effect=True)(*jax.lax.stop_gradient(arguments))


def _in_words(callback: Any, function: Callable[..., Any], like: Result, arguments: Any) -> Result:
    """A callback may run on a thread that is not in float64 mode, so such numbers go as words."""
    arguments = jax.lax.stop_gradient(jax.tree.map(jnp.asarray, arguments))
    shapes, kinds = jax.eval_shape(lambda: (arguments, like))

    def to_words(leaf: Any) -> Any:
        return leaf[..., None].view(np.uint32) if leaf.dtype.itemsize == 8 else leaf

    def from_words(leaf: Any, shape: Any) -> Any:
        return leaf.view(shape.dtype)[..., 0] if shape.dtype.itemsize == 8 else leaf

    def call(*words: Any) -> Any:
        given = jax.tree.map(from_words, jax.tree.map(np.asarray, words), shapes)
        return jax.tree.map(
            lambda leaf, kind: to_words(np.asarray(leaf, kind.dtype)), function(*given), kinds
        )

    expected = jax.eval_shape(lambda: jax.tree.map(to_words, like))
    words = callback(call, expected, *jax.tree.map(to_words, arguments))
    return jax.tree.map(from_words, words, like)
