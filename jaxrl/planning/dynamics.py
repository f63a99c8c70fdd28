"""A model in the form that planners multiply by."""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.finite import Starts
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced
from jaxrl.core.table import OutcomeTable
from jaxrl.core.vectors import UNROLL_LIMIT, largest, lookup, pick, stored

_SLOTS_IN_A_PASS = 4  # of a wide table. More would mostly take longer to compile.
_READ_ALL_ACTIONS = 8  # Up to this many, that is quicker than looking up the chosen one.


class Model(NamedTuple):
    """The numbers of an `MDP` without its labels, so that like models share compiled code."""

    table: OutcomeTable
    mask: Any  # bool[actions, states], or None if all is allowed
    starts: Starts
    can_end: Any  # bool[actions, states], or None if it is known that nothing can

    @classmethod
    def of(cls, mdp: MDP) -> "Model":
        """Return the numbers of a model."""
        ends = mdp._table.can_end
        return cls(
            mdp._table, mdp._mask, mdp._starts, ends if is_traced(ends) or ends.any() else None
        )

    def start_value(self, values: Array) -> Array:
        """Return the mean of `values` over the first state. A start of probability 0 adds 0."""
        rows, probability = self.starts
        if probability is None:
            return values[rows].mean()
        impossible = (probability == 0) & ~jnp.isfinite(values[rows])
        return (probability * jnp.where(impossible, 0, values[rows])).sum()


class Links(NamedTuple):
    """Outcomes without their rewards."""

    probability: Array
    state: Array
    terminated: Any = None

    @property
    def chance(self) -> Array:
        """The probability of going on. Working it out at each use beats storing a copy."""
        return (
            self.probability
            if self.terminated is None
            else jnp.where(self.terminated, 0, self.probability)
        )


class Dynamics(eqx.Module):
    """The affine maps V ↦ r + γ P V, one for each action. A fixed policy has a single one."""

    reward: Array  # float[actions, states]: the expected reward
    dense: Links  # each field [actions, width, states]
    spill: Links | None  # each field [overflow]
    spill_rows: Any  # int[overflow]
    allowed: Any  # bool[actions, states], or None if all is allowed
    discount: Array
    can_end: Array  # bool[]: whether any row loses probability to termination
    reward_size: Array  # float[]: the largest mean of |r| in a row, to which rounding is relative
    terms: int = eqx.field(static=True)  # the most that one row adds up

    @classmethod
    def of(cls, model: Model, discount: Array) -> Self:
        """Return the dynamics of a model."""
        table, allowed = model.table, model.mask
        dense, (spill, rows, *_) = table.dense, table.overflow or (None, None)
        ends = table.can_end
        if allowed is not None:
            # A masked row ends the episode and pays 0. A state with no action keeps one such row.
            allowed = allowed.at[0].set(allowed[0] | ~allowed.any(axis=0))
            ends &= allowed
        return cls(
            table.mean_reward,
            Links(
                dense.probability, dense.state, None if model.can_end is None else dense.terminated
            ),
            spill and Links(spill.probability, spill.state, spill.terminated),
            rows,
            allowed,
            # A traced row that was at fault is NaN. This way, no maximum can hide it.
            jnp.where(jnp.isfinite(table.mean_reward).all(), discount, jnp.nan).astype(
                dense.probability.dtype
            ),
            ends.any(),
            table.reward_size,
            dense.state.shape[1] + table.longest_overflow,
        )

    def under(self, policy: Array) -> Self:
        """Return the dynamics of one policy, given as float[actions, states]."""
        actions, states = self.reward.shape
        links = Links(policy[:, None] * self.dense.chance, self.dense.state)
        return self._chain(
            (policy * self.reward).sum(axis=0),
            jax.tree.map(lambda column: column.reshape(-1, states), links),
            self.spill and policy.ravel()[self.spill_rows],
            actions * self.terms,
        )

    def taking(self, actions: Array) -> Self:
        """Return the dynamics of one action for each state. This is cheaper than `under`."""
        few = len(self.reward) <= _READ_ALL_ACTIONS
        actions = stored(actions) if few else actions

        def chosen(array: Array) -> Array:
            index = jnp.expand_dims(actions, range(array.ndim - 2))
            if few:
                return pick(array, index)
            return jnp.take_along_axis(array, index[None], 0, mode="promise_in_bounds")[0]

        links, rows = jax.tree.map(chosen, self.dense), self.spill_rows
        links = Links(links.chance, links.state)
        taken = self.spill and actions[rows % len(actions)] == rows // len(actions)
        return self._chain(chosen(self.reward), links, taken, self.terms)

    def paying(self, reward: Array) -> Self:
        """Return the dynamics with other expected rewards."""
        return dataclasses.replace(self, reward=reward)

    def discounting(self, discount: Array) -> Self:
        """Return the dynamics with another discount."""
        return dataclasses.replace(self, discount=discount)

    def expect(self, values: Array, *, infinite: bool = False) -> Array:
        """Return γ P V: float[actions, states]. If values are `infinite`, 0 × ∞ counts as 0."""
        sums = _row_sums(infinite, self.dense, values)
        if self.spill is not None:
            terms = _terms(infinite, self.spill, values)
            sums = sums.ravel().at[self.spill_rows].add(terms).reshape(sums.shape)
        return self.discount * sums

    def action_values(self, values: Array) -> Array:
        """Return r + γ P V, with −inf for masked actions."""
        return self.masked(self.reward + self.expect(values))

    def masked(self, action_values: Array) -> Array:
        """Put −inf for masked actions."""
        if self.allowed is None:
            return action_values
        return jnp.where(self.allowed, action_values, -jnp.inf)

    def rounding(self, size: Array) -> Array:
        """Bound what a backup of values this large loses to rounding, the model's own included."""
        return (self.terms + 6) * jnp.finfo(size.dtype).eps * (self.reward_size + size)

    def _chain(self, reward: Array, links: Links, share: Any, terms: int) -> Self:
        spill = self.spill and Links(share * self.spill.chance, self.spill.state)
        rows = spill and self.spill_rows % len(reward)
        reward, links = jax.tree.map(lambda array: array[None], (reward, links))
        shared = self.discount, self.can_end, self.reward_size
        return type(self)(reward, links, spill, rows, None, *shared, terms)


def _terms(infinite: bool, links: Links, values: Array) -> Array:
    terms = links.chance * lookup(values, links.state)
    return jnp.where(links.chance > 0, terms, 0) if infinite else terms


def _row_sums(infinite: bool, links: Links, values: Array) -> Array:
    """Add up slot by slot, so that the terms fuse into one pass and are never stored."""
    if (width := links.state.shape[1]) > UNROLL_LIMIT:
        return _wide_row_sums(infinite, links, values)
    slots = (jax.tree.map(lambda part, n=n: part[:, n], links) for n in range(width))
    return functools.reduce(jnp.add, (_terms(infinite, slot, values) for slot in slots))


def _wide_row_sums(infinite: bool, links: Links, values: Array) -> Array:
    def add_pass(number: Array, sums: Array) -> Array:
        span = rest + 1 + number * _SLOTS_IN_A_PASS, _SLOTS_IN_A_PASS, 1
        some = jax.tree.map(lambda part: lax.dynamic_slice_in_dim(part, *span), links)
        return sums + _row_sums(infinite, some, values)

    passes, rest = divmod(links.state.shape[1] - 1, _SLOTS_IN_A_PASS)
    first = jax.tree.map(lambda part: part[:, : rest + 1], links)
    return lax.fori_loop(0, passes, add_pass, _row_sums(infinite, first, values))


def best_values(action_values: Array, temperature: Any = None) -> Array:
    """Return the maximum over actions or, at a temperature τ, τ log Σ exp(Q / τ)."""
    if temperature is None:
        return _maximum(action_values)
    top, weights = _soft_weights(action_values, temperature)
    soft = top + temperature * jnp.log(weights.sum(axis=0))
    return jnp.where(temperature > 0, soft, _maximum(action_values))


def are_best(action_values: Array) -> Array:
    """Tell which actions are each state's best, to rounding: bool[actions, states]."""
    best = largest(action_values)
    return action_values >= (best - 2 * jnp.finfo(best.dtype).eps * abs(best))[None]


def best_actions(action_values: Array, first: Any = 0) -> Array:
    """Return a best action for each state. Ties, to rounding, go to the next from `first` on."""
    tied, count = are_best(action_values), len(action_values)
    # Counted backwards from the last to have its turn, so that the largest count wins.
    last = jnp.asarray(first - 1, jnp.int32) % count
    counts = (last - jnp.arange(count, dtype=jnp.int32)) % count
    behind = last - largest(jnp.where(tied, counts[:, None], 0))
    return jnp.where(behind < 0, behind + count, behind)


def best_policy(action_values: Array, temperature: Any = 0.0) -> Array:
    """Return the softmax of Q / τ over actions. At τ = 0, the best actions share equally."""
    weights = _soft_weights(action_values, temperature)[1]
    return weights / weights.sum(axis=0, keepdims=True)


# As fast as `largest`, with the derivative of `jnp.max`, which tied actions share equally.
_maximum = jax.custom_jvp(largest)
_maximum.defjvp(functools.partial(jax.jvp, functools.partial(jnp.max, axis=0)))


def _soft_weights(action_values: Array, temperature: Any) -> tuple[Array, Array]:
    top = lax.stop_gradient(action_values).max(axis=0)
    warm, masked = temperature > 0, action_values == -jnp.inf
    gaps = jnp.where(masked, 0, action_values - top[None])
    weights = jnp.where(warm, jnp.exp(gaps / jnp.where(warm, temperature, 1)), gaps == 0)
    return top, jnp.where(masked, 0, weights)
