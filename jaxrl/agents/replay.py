"""A store of the latest transitions."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_MAX_BYTES = 2**36


class Replay(NamedTuple):
    """A ring of transitions, which is written a batch at a time. Every batch has one size."""

    rows: Transition  # each [batches, batch size, ...]
    written: Array  # int[]: batches

    @classmethod
    def init(cls, env: Env, capacity: int, batch_size: int) -> Self:
        """Return an empty store for `capacity` transitions, rounded up to whole batches."""
        shown, actions = env.observation_space, env.action_space
        mask = jax.ShapeDtypeStruct((actions.n,), bool) if isinstance(actions, Discrete) else None
        seen, flag = jax.ShapeDtypeStruct(shown.shape, shown.dtype), jnp.zeros((), bool)
        action = jax.ShapeDtypeStruct(actions.shape, actions.dtype)
        one = [seen, mask, action, jnp.zeros((), float), seen, mask, flag, flag]
        size = capacity * sum(part.size * part.dtype.itemsize for part in jax.tree.leaves(one))
        if size > _MAX_BYTES:
            raise InputError(
                f"A capacity of {capacity:,} would take {size / 2**30:,.0f} GiB, past the limit of "
                f"{_MAX_BYTES // 2**30} GiB."
            )
        front = -(-capacity // batch_size), batch_size
        rows = jax.tree.map(lambda part: jnp.zeros(front + part.shape, part.dtype), one)
        return cls(Transition(*rows), jnp.zeros((), jnp.int32))

    def add(self, batch: Transition) -> Self:
        """Return the store with `batch` in place of its oldest."""
        row = lax.rem(self.written, jnp.int32(len(self.rows.reward)))
        rows = jax.tree.map(
            lambda old, new: lax.dynamic_update_index_in_dim(old, new, row, 0), self.rows, batch
        )
        return type(self)(rows, self.written + 1)

    def sample(self, key: Array, count: int) -> Transition:
        """Draw `count` of the transitions that were written, with replacement."""
        batches, size = self.rows.reward.shape
        held = jnp.minimum(self.written, batches) * size
        drawn = jax.random.randint(key, (count,), 0, held, jnp.int32)
        return jax.tree.map(lambda rows: lookup(lax.collapse(rows, 0, 2), drawn), self.rows)
