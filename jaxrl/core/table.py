"""How an `MDP` stores p(s′, r | s, a). Only models and planners see this."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import Outcomes
from jaxrl.core.keys import branches
from jaxrl.core.listing import Listing, sums_by
from jaxrl.core.precision import is_traced, library_for
from jaxrl.core.sampling import choose, uniform
from jaxrl.core.vectors import lookup

_OVERFLOW_COST = 4  # An outcome in the overflow takes about this many times as long in a backup.


class Overflow(NamedTuple):
    """The outcomes that do not fit the usual width. A row is action × states + state."""

    outcomes: Outcomes  # each field [overflow]
    row: Any  # int[overflow]
    cumulative: Any  # float[overflow]: the row's overflowing probability up to and with each
    offsets: Any  # int[rows + 1]: where each row's outcomes begin


class OutcomeTable(eqx.Module):
    """Every outcome of every action in every state.

    Rows are padded to a usual width, with the state as the last axis so that a planner's
    arithmetic runs along contiguous memory. A row without outcomes ends the episode and pays 0.
    """

    dense: Outcomes  # each field [actions, width, states]
    overflow: Overflow | None
    longest_overflow: int = eqx.field(static=True)
    # Every planner needs these, and finding them reads the whole table.
    mean_reward: Any  # float[actions, states]
    reward_size: Any  # float[]: the largest mean of |r| in a row
    can_end: Any  # bool[actions, states]

    def __init__(
        self, dense: Outcomes, overflow: Overflow | None = None, longest_overflow: int = 0
    ) -> None:
        self.dense, self.overflow, self.longest_overflow = dense, overflow, longest_overflow

        def mean(quantity: Callable[[Outcomes], Any]) -> Any:
            sums = (dense.probability * quantity(dense)).sum(axis=1)
            if overflow is None:
                return sums
            terms = overflow.outcomes.probability * quantity(overflow.outcomes)
            return sums + sums_by(overflow.row, terms, sums.size).reshape(sums.shape)

        self.mean_reward = mean(lambda each: each.reward)
        self.reward_size = mean(lambda each: abs(each.reward)).max()
        self.can_end = mean(lambda each: each.terminated) > 0

    @classmethod
    def of(cls, listing: Listing, states: int, actions: int) -> tuple[Self, np.ndarray]:
        """Lay out a checked listing. Also return which rows it fills: bool[actions, states]."""
        library = library_for(listing)
        rows = listing.action.astype(np.int64) * states + listing.state
        order = np.argsort(rows, kind="stable")
        rows, counts = rows[order], np.bincount(rows, minlength=actions * states)
        slots = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        wider = len(counts) - np.cumsum(np.bincount(counts))  # How many rows exceed each width.
        width = max(1, int(np.argmax(_OVERFLOW_COST * wider < len(counts))))
        fits, filled = slots < width, counts.reshape(actions, states) > 0

        # Padding points past the listing, at an outcome of probability 0 or, in an empty row, 1.
        source = np.full((actions, width, states), len(rows), np.int32)
        source[:, 0] += ~filled
        source[rows[fits] // states, slots[fits], rows[fits] % states] = order[fits]
        columns = Outcomes(
            library.concatenate([listing.probability, np.array([0.0, 1.0])]),
            np.append(listing.next_state, [0, 0]).astype(np.int32),
            library.concatenate([listing.reward, np.zeros(2)]),
            np.append(listing.terminated, [True, True]),
        )
        dense = Outcomes(*(column[source] for column in columns))
        if fits.all():
            return cls(dense), filled
        spilt, slots = Outcomes(*(column[order[~fits]] for column in columns)), slots[~fits] - width
        cumulative, longest = spilt.probability, int(slots.max()) + 1
        for shift in 2 ** np.arange((longest - 1).bit_length()):
            cumulative = cumulative + library.roll(cumulative, shift) * (slots >= shift)
        offsets = np.append(0, np.cumsum(np.maximum(counts - width, 0))).astype(np.int32)
        return cls(
            dense, Overflow(spilt, rows[~fits].astype(np.int32), cumulative, offsets), longest
        ), filled

    def listing(self, mask: Any) -> Listing:
        """Return the possible outcomes of the allowed actions, ordered by state and action."""
        dense = Outcomes(*(np.asarray(column).transpose(2, 0, 1) for column in self.dense))
        possible = dense.probability != 0
        if mask is not None:
            possible &= np.asarray(mask).T[..., None]
        pairs = np.flatnonzero(possible) // possible.shape[2]
        state, action = np.divmod(pairs.astype(np.int32), np.int32(possible.shape[1]))
        probability, after, reward, terminated = (column[possible] for column in dense)
        listing = Listing(state, action, after, probability, reward, terminated)
        if self.overflow is None:
            return listing
        (probability, after, reward, terminated), rows, *_ = jax.device_get(self.overflow)
        action, state = np.divmod(rows, np.int32(len(possible)))
        spilt = Listing(state, action, after, probability, reward, terminated).select(
            probability != 0
        )
        both = Listing(*map(np.concatenate, zip(listing, spilt, strict=True)))
        return both.select(np.lexsort((both.action, both.state)))

    def with_rewards(self, reward_of: Callable[[Any, Any, Any], Any], mask: Any) -> Self:
        """Return the table with new rewards, from arrays of states, actions and next states."""
        actions, _, states = shape = self.dense.state.shape
        state, action = np.arange(states)[None, None], np.arange(actions)[:, None, None]
        reward = reward_of(state, action, self.dense.state)
        probability = self.dense.probability  # Padding takes no reward, which might not be finite.
        real = np.ones(shape, bool) if is_traced(probability) else probability > 0
        real = real if mask is None else real & mask[:, None]
        reward = library_for((reward, real)).where(real, reward, 0.0)
        overflow = self.overflow
        if overflow is not None:
            spilt = reward_of(
                overflow.row % states, overflow.row // states, overflow.outcomes.state
            )
            spilt = spilt + np.zeros(overflow.row.shape)
            overflow = overflow._replace(outcomes=overflow.outcomes._replace(reward=spilt))
        return type(self)(self.dense._replace(reward=reward), overflow, self.longest_overflow)

    def row(self, state: Array, action: Array) -> Outcomes:
        """Return the outcomes of one action in one state, padded to the widest row."""
        head = Outcomes(*(self._across(column, state, action) for column in self.dense))
        if self.overflow is None:
            return head
        start, stop = self._span(self.overflow, state, action)
        places = start + jnp.arange(self.longest_overflow)
        tail = Outcomes(*(jnp.asarray(column)[places] for column in self.overflow.outcomes))
        tail = tail._replace(probability=jnp.where(places < stop, tail.probability, 0))
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), head, tail)

    def sample(self, key: Array, state: Array, action: Array) -> Outcomes:
        """Draw one outcome. A long row is bisected, never scanned."""
        weights = self._across(self.dense.probability, state, action)
        if self.overflow is None:
            slot = choose(key, weights)
            return Outcomes(*(lookup(column, action, slot, state) for column in self.dense))
        cumulative = jnp.asarray(self.overflow.cumulative)
        low, stop = self._span(self.overflow, state, action)
        high, mass = stop - 1, jnp.where(stop > low, cumulative[stop - 1], 0)
        slot = choose(key, jnp.append(weights, mass))
        target = mass * uniform(branches(key, 1)[0], mass.dtype)
        for _ in range(self.longest_overflow.bit_length()):
            middle = (low + high) // 2
            beyond = (cumulative[middle] <= target) & (low < high)
            low, high = jnp.where(beyond, middle + 1, low), jnp.where(beyond, high, middle)
        return jax.tree.map(
            lambda head, tail: jnp.where(
                slot < len(weights), jnp.asarray(head)[action, slot, state], jnp.asarray(tail)[low]
            ),
            self.dense,
            self.overflow.outcomes,
        )

    def _span(self, overflow: Overflow, state: Array, action: Array) -> tuple[Array, Array]:
        row = action * self.dense.state.shape[-1] + state
        return lookup(overflow.offsets, row), lookup(overflow.offsets, row + 1)

    @staticmethod
    def _across(column: Array, state: Array, action: Array) -> Array:
        return lookup(column, action, jnp.arange(column.shape[1]), state)
