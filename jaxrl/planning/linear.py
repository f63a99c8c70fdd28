"""Solving x = b + γ P x without forming a matrix."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.sparse.linalg import bicgstab

_KRYLOV_STEPS = 60
_PLAIN_STEPS = 10


def solve_linear(
    expect: Callable[[Array], Array], right: Array, guess: Array, goal: Array, rounds: Array | int
) -> tuple[Array, Array]:
    """Return x with a residual within `goal`, or as small as rounding allows, and the rounds used.

    BiCGSTAB (van der Vorst, 1992) is fast at any discount but can break down. So its correction
    is kept only where it helps, and each round ends with plain steps, which always converge.
    """

    def residual(x: Array) -> Array:
        return right + expect(x) - x

    def size(x: Array) -> Array:
        return abs(residual(x)).max()

    def noise(x: Array) -> Array:
        return jnp.finfo(x.dtype).eps * (abs(x).max() + abs(right).max())

    def improve(carry: Any) -> Any:
        x, now, _, count = carry
        correction, _ = bicgstab(
            lambda x: x - expect(x),
            residual(x) / now,
            tol=jnp.finfo(x.dtype).eps ** 0.5,
            atol=goal / now,
            maxiter=_KRYLOV_STEPS,
        )
        x = jnp.where(size(x + now * correction) < now, x + now * correction, x)
        x = lax.fori_loop(0, _PLAIN_STEPS, lambda _, x: right + expect(x), x)
        return x, size(x), now, count + 1

    def unfinished(carry: tuple[Array, ...]) -> Array:
        x, now, before, count = carry
        stalled = (now >= before) & (now < 64 * noise(x))
        return (now > jnp.maximum(goal, noise(x))) & ~stalled & (count < rounds)

    first = guess, size(guess), jnp.asarray(jnp.inf, guess.dtype), jnp.zeros((), jnp.int32)
    x, *_, count = lax.while_loop(unfinished, improve, first)
    return x, count
