"""Solving x = b + γ P x without forming a matrix, and differentiating a fixed point with that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.sparse.linalg import bicgstab

_KRYLOV_STEPS = 60
_FEWEST_PLAIN_STEPS, _MOST_PLAIN_STEPS = 10, 5120
MAX_ROUNDS = 10_000

Map = Callable[[Array], Array]


class _Attempt(NamedTuple):
    x: Array
    residual: Array  # float[]: its largest entry
    least: Array  # float[]: the smallest residual so far
    futile: Array  # int[]: rounds since that fell
    plain_steps: Array
    rounds: Array


def magnitude(x: Array) -> Array:
    """Return the largest size of an entry, with inf for NaN, which XLA's `max` can pass over."""
    return jnp.where(jnp.isnan(x), jnp.inf, abs(x)).max()


def solve_linear(
    expect: Map, right: Array, guess: Array, goal: Any = 0.0, rounds: Any = MAX_ROUNDS
) -> tuple[Array, Array]:
    """Return x with a residual within `goal`, or as small as rounding allows, and the rounds used.

    BiCGSTAB (van der Vorst, 1992) is fast at any discount, but it can break down and gains
    nothing on a long path. So its correction is kept only where it helps, and each round ends
    with plain steps, which always converge: more of them when it has not helped.
    """
    eps = jnp.finfo(right.dtype).eps

    def residual(x: Array) -> Array:
        return right + expect(x) - x

    def improve(now: _Attempt) -> _Attempt:
        correction, _ = bicgstab(
            lambda x: x - expect(x),
            residual(now.x) / now.residual,
            tol=eps**0.5,
            atol=goal / now.residual,
            maxiter=_KRYLOV_STEPS,
        )
        corrected = now.x + now.residual * correction
        helped = magnitude(residual(corrected)) < now.residual / 2
        steps = jnp.minimum(jnp.where(helped, 1, 2) * now.plain_steps, _MOST_PLAIN_STEPS)
        x = lax.fori_loop(
            0, steps, lambda _, x: right + expect(x), jnp.where(helped, corrected, now.x)
        )
        size = magnitude(residual(x))
        futile = jnp.where(size < now.least, 0, now.futile + 1)
        return _Attempt(x, size, jnp.minimum(size, now.least), futile, steps, now.rounds + 1)

    def unfinished(now: _Attempt) -> Array:
        noise = eps * (magnitude(now.x) + magnitude(right))
        # The longer nothing has improved, the more of the residual is put down to rounding.
        allowance = noise * 4.0 ** jnp.minimum(now.futile, 5)
        return (now.residual > jnp.maximum(goal, allowance)) & (now.rounds < rounds)

    size, zero = magnitude(residual(guess)), jnp.zeros((), jnp.int32)
    first = _Attempt(guess, size, size, zero, zero + _FEWEST_PLAIN_STEPS, zero)
    last = lax.while_loop(unfinished, improve, first)
    return last.x, last.rounds


def solve_by_doubling(chance: Array, after: Array, right: Array) -> Array:
    """Solve x = b + c x[after], for c below 1, by adding up twice as far in each round."""
    negligible, first = jnp.finfo(right.dtype).eps ** 2, (chance, after, right)
    return lax.while_loop(lambda now: now[0].max() > negligible, doubled, first)[2]


def doubled(strides: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    """Join each state's stride to the next: its chance, its end and its sum. NumPy's also do."""
    chance, after, x = strides
    return chance * chance[after], after[after], x + chance * x[after]


def implicit(backup: Map, values: Array) -> Array:
    """Return `values`, a fixed point of `backup`, with derivatives by what `backup` closes over.

    They come from the implicit function theorem, at the cost of one linear solve. So they do not
    depend on how the values were found, and work in both modes and to any order.
    """

    def solve(apply: Map, right: Array) -> Array:
        x, rounds = solve_linear(lambda x: x - apply(x), right, right)
        return jnp.where(rounds < MAX_ROUNDS, x, jnp.nan)

    return lax.custom_root(
        lambda x: x - backup(x),
        lax.stop_gradient(values),
        lambda _, found: found,
        lambda apply, right: lax.custom_linear_solve(apply, right, solve, solve),
    )
