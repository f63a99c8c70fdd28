"""A model in the form that planners multiply by."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.finite import Outcomes, Starts
from jaxrl.core.mdp import MDP
from jaxrl.core.table import OutcomeTable
from jaxrl.core.vectors import UNROLL_LIMIT, lookup, total


class Model(NamedTuple):
    """The numbers of an `MDP` without its labels, so that models of one size share compiled code."""

    table: OutcomeTable
    mask: Any  # bool[actions, states], or None if all is allowed
    starts: Starts

    @classmethod
    def of(cls, mdp: MDP) -> "Model":
        """Return the numbers of a model."""
        return cls(mdp._table, mdp._mask, mdp._starts)

    def start_value(self, values: Array) -> Array:
        """Return the mean of `values` over the first state. A start of probability 0 adds 0."""
        rows, probability = self.starts
        if probability is None:
            return values[rows].mean()
        impossible = (probability == 0) & ~jnp.isfinite(values[rows])
        return (probability * jnp.where(impossible, 0, values[rows])).sum()


class Spill(NamedTuple):
    """The overflow of a table."""

    row: Array
    chance: Array
    next_state: Array


class Dynamics(eqx.Module):
    """The affine maps V ↦ r + γ P V, one for each action. A fixed policy has a single one."""

    reward: Array  # float[actions, states]: the expected reward
    chance: Array  # float[actions, width, states]: the probability, or 0 where the episode ends
    next_state: Array  # int[actions, width, states]
    spill: Spill | None
    allowed: Any  # bool[actions, states], or None if all is allowed
    discount: Array
    can_end: Array  # bool[]: whether any row loses probability to termination
    reward_size: Array  # float[]: the largest mean of |r| in a row, to which rounding is relative
    terms: int = eqx.field(static=True)  # the most that one row adds up

    @classmethod
    def of(cls, model: Model, discount: Array) -> Self:
        """Return the dynamics of a model."""
        table, allowed = model.table, model.mask
        dense, overflow, spill = table.dense, table.overflow, None
        if overflow is not None:
            spill = Spill(overflow.row, _continuing(overflow.outcomes), overflow.outcomes.state)

        def mean(quantity: Any) -> Array:
            spilt = overflow and overflow.outcomes.probability * quantity(overflow.outcomes)
            return _row_sums(dense.probability * quantity(dense), spill, spilt)

        ends = mean(lambda outcomes: outcomes.terminated) > 0
        if allowed is not None:
            # A masked row ends the episode and pays 0. A state with no action keeps one such row.
            allowed = allowed.at[0].set(allowed[0] | ~allowed.any(axis=0))
            ends &= allowed
        return cls(
            mean(lambda outcomes: outcomes.reward),
            _continuing(dense),
            dense.state,
            spill,
            allowed,
            jnp.asarray(discount, dense.probability.dtype),
            ends.any(),
            mean(lambda outcomes: abs(outcomes.reward)).max(),
            dense.state.shape[1] + table.longest_overflow,
        )

    def under(self, policy: Array) -> Self:
        """Return the dynamics of one policy, given as float[actions, states]."""
        actions, states = self.reward.shape
        return self._chain(
            (policy * self.reward).sum(axis=0),
            (policy[:, None] * self.chance).reshape(-1, states),
            self.next_state.reshape(-1, states),
            self.spill and policy.ravel()[self.spill.row],
            actions * self.terms,
        )

    def taking(self, actions: Array) -> Self:
        """Return the dynamics of one action for each state. This is cheaper than `under`."""
        states = len(actions)

        def chosen(array: Array) -> Array:
            index = jnp.expand_dims(actions, range(array.ndim - 1))
            return jnp.take_along_axis(array, index, 0, mode="promise_in_bounds")[0]

        taken = self.spill and actions[self.spill.row % states] == self.spill.row // states
        return self._chain(
            chosen(self.reward), chosen(self.chance), chosen(self.next_state), taken, self.terms
        )

    def paying(self, reward: Array) -> Self:
        """Return the dynamics with other expected rewards."""
        return eqx.tree_at(lambda dynamics: dynamics.reward, self, reward)

    def discounting(self, discount: Array) -> Self:
        """Return the dynamics with another discount."""
        return eqx.tree_at(lambda dynamics: dynamics.discount, self, discount)

    def expect(self, values: Array, *, infinite: bool = False) -> Array:
        """Return γ P V: float[actions, states]. If values are `infinite`, 0 × ∞ counts as 0."""

        def weigh(chance: Array, next_state: Array) -> Array:
            terms = chance * lookup(values, next_state)
            return jnp.where(chance > 0, terms, 0) if infinite else terms

        spilt = self.spill and weigh(self.spill.chance, self.spill.next_state)
        return self.discount * _row_sums(weigh(self.chance, self.next_state), self.spill, spilt)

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

    def _chain(self, reward: Array, chance: Array, after: Array, share: Any, terms: int) -> Self:
        spill = self.spill and Spill(
            self.spill.row % len(reward), share * self.spill.chance, self.spill.next_state
        )
        shared = self.discount, self.can_end, self.reward_size
        return type(self)(reward[None], chance[None], after[None], spill, None, *shared, terms)


def best_values(action_values: Array, temperature: Any = None) -> Array:
    """Return the maximum over actions or, at a temperature τ, τ log Σ exp(Q / τ)."""
    if temperature is None:
        return action_values.max(axis=0)
    top, weights = _soft_weights(action_values, temperature)
    soft = top + temperature * jnp.log(weights.sum(axis=0))
    return jnp.where(temperature > 0, soft, action_values.max(axis=0))


def best_policy(action_values: Array, temperature: Any = 0.0) -> Array:
    """Return the softmax of Q / τ over actions. At τ = 0, the best actions share equally."""
    weights = _soft_weights(action_values, temperature)[1]
    return weights / weights.sum(axis=0, keepdims=True)


def _soft_weights(action_values: Array, temperature: Any) -> tuple[Array, Array]:
    top = jax.lax.stop_gradient(action_values).max(axis=0)
    warm, masked = temperature > 0, action_values == -jnp.inf
    gaps = jnp.where(masked, 0, action_values - top[None])
    weights = jnp.where(warm, jnp.exp(gaps / jnp.where(warm, temperature, 1)), gaps == 0)
    return top, jnp.where(masked, 0, weights)


def _continuing(outcomes: Outcomes) -> Array:
    return jnp.where(outcomes.terminated, 0, outcomes.probability)


def _row_sums(dense: Array, spill: Spill | None, spilt: Any) -> Array:
    sums = total(jnp.moveaxis(dense, 1, 0)) if dense.shape[1] <= UNROLL_LIMIT else dense.sum(axis=1)
    return sums if spill is None else sums.ravel().at[spill.row].add(spilt).reshape(sums.shape)
