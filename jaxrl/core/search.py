"""Finding the states of a finite environment by breadth-first search from its starts."""

import collections
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, listed_outcomes, listed_starts
from jaxrl.core.numbering import Numbering
from jaxrl.core.precision import exactly

_SMALL_BATCH = 128
_OUTCOMES_PER_LARGE_BATCH = 2**16


def search(env: FiniteEnv, max_states: int) -> tuple[Numbering, np.ndarray]:
    """Number the states that can be reached, and tell in which of them an episode can go on.

    Outcomes of probability 0 are followed, so that the states also suit other parameters. Masked
    actions are not, nor is anything that follows termination.
    """
    example = jax.eval_shape(
        lambda env: jax.tree.map(lambda leaf: leaf[0], listed_starts(env).state), env
    )
    numbering, blank = Numbering(example), Numbering(example)
    live = np.zeros(max_states + 1, bool)  # The system backs only the pages that get written.
    queue: collections.deque[np.ndarray] = collections.deque()

    def visit(words: np.ndarray, continues: Any) -> None:
        numbers = numbering.add(words)
        if len(numbering) > max_states:
            raise too_many_states(env, max_states)
        numbers = numbers[continues]
        fresh = np.unique(numbers[~live[numbers]])
        live[fresh] = True
        if len(fresh):
            queue.append(fresh)

    def explore(env: FiniteEnv) -> None:
        env = jax.device_put(env)
        visit(np.asarray(_start_words(env, blank)), slice(None))
        shapes = _successors.eval_shape(env, blank, numbering.words[:1])
        large = max(_SMALL_BATCH, _OUTCOMES_PER_LARGE_BATCH // shapes[1].size)
        for numbers, size in _batches(queue, large):
            found = _successors(env, blank, numbering.words[np.resize(numbers, size)])
            words, allowed, continues = (np.asarray(part)[: len(numbers)] for part in found)
            visit(words[allowed], continues[allowed])

    exactly(explore, env)
    return numbering, live[: len(numbering)].copy()


def too_many_states(env: FiniteEnv, max_states: int) -> InputError:
    """Return the error for a model past the limit."""
    return InputError(
        f"{type(env).__name__} has more than {max_states:,} states. "
        "Raise max_states (--max-states) to go on."
    )


def _batches(queue: collections.deque[np.ndarray], large: int) -> Iterator[tuple[np.ndarray, int]]:
    """Drain a growing queue in batches of two sizes, since each size is compiled."""
    while queue:
        numbers = np.concatenate(queue)
        queue.clear()
        size = large if len(numbers) > large // 8 else _SMALL_BATCH
        for start in range(0, len(numbers), size):
            yield numbers[start : start + size], size


@functools.partial(jax.jit, static_argnums=1)
def _start_words(env: FiniteEnv, packing: Numbering) -> Array:
    return jax.vmap(packing.pack)(listed_starts(env).state)


@functools.partial(jax.jit, static_argnums=1)
def _successors(env: Any, packing: Numbering, words: Array) -> tuple[Array, Array, Array]:
    def one(state: Any, action: Array) -> tuple[Array, Array, Array]:
        row = listed_outcomes(env, state, action)
        allowed = jnp.broadcast_to(env.action_mask(state)[action], row.terminated.shape)
        return jax.vmap(packing.pack)(row.state), allowed, ~row.terminated

    actions = jnp.arange(env.action_space.n, dtype=jnp.int32)
    return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(packing.unpack(words), actions)
