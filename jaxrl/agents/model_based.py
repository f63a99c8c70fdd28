"""Estimating the model from counts, and planning in the estimate."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import whole_number
from jaxrl.core.finite import FiniteEnv, listed_outcomes
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.vectors import largest, lookup, stored
from jaxrl.policies.exploration import EpsilonGreedy, Exploration, Greedy, exploration_field
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.values import Table

_USUAL_SUCCESSORS = 32


class Counts(NamedTuple):
    """What followed each observation and action. One more observation stands for the end."""

    successors: Array  # int[observations, actions, slots]: in the order that they were met
    counts: Array  # int[observations, actions, slots]
    mean_rewards: Table
    masks: Array  # bool[observations, actions]
    starts: Array  # int[observations]: how many episodes began in each
    at_start: Array  # bool[]: whether the next step is the first of one
    overflowed: Array  # bool[]: whether a successor found no slot


class ModelState(NamedTuple):
    """An estimated model, and the plan so far."""

    model: Counts
    action_values: Table
    values: Array  # float[observations + 1]
    steps: Array  # int[]


class ModelBased(Agent):
    """Estimates the `MDP` from counts, and acts on a value iteration that goes on as it learns.

    After each step it backs up the observation that it left, and `planning_steps` others in turn.

    Attributes:
        discount: γ.
        exploration: How the agent acts on its values.
        initial_value: The value of an action that was never taken.
        bonus: Adds `bonus` / √n to the reward of an action that was taken n times, as MBIE-EB does
            (Strehl and Littman, 2008).
        successors: How many distinct next observations an action may have. By default as many as a
            finite environment lists, or else 32.
    """

    discount: Real = field(0.99, minimum=0, maximum=1)
    exploration: Exploration = exploration_field(EpsilonGreedy(0.1))
    initial_value: Real = field(0.0)
    bonus: Real = field(0.0, minimum=0, kw_only=True)
    planning_steps: int = count_field(2, minimum=0, kw_only=True)
    successors: int | None = field(None, static=True, kw_only=True)

    failure: ClassVar[str] = (
        "met more outcomes of one action than it has room for. Raise successors"
    )

    def init(self, key: Array, env: Env) -> ModelState:
        table = Table.init(env, self.initial_value)
        slots = jnp.zeros((*table.array.shape, self._slots(env, len(table.array))), jnp.int32)
        rewards, masks = Table.init(env, compensated=True), jnp.ones(table.array.shape, bool)
        values = jnp.append(table.array[:, 0], 0)
        model = Counts(
            slots, slots, rewards, masks, slots[:, 0, 0], jnp.asarray(True), jnp.asarray(False)
        )
        return ModelState(model, table, values, jnp.zeros((), jnp.int32))

    def act(
        self, key: Array, state: ModelState, observation: Array, mask: Any
    ) -> tuple[Any, Array]:
        visits = lookup(state.model.counts, state.action_values.space.index(observation)).sum()
        choice = self.exploration(state.action_values(observation), mask, state.steps, visits)
        return state, choice.sample(key)

    def update(self, key: Array, state: ModelState, transition: Transition) -> ModelState:
        model, table = _counted(state.model, transition), state.action_values
        left, rows = table.space.index(transition.observation), np.uint32(len(table.array))

        def plan(turn: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
            sweep = (state.steps * self.planning_steps + turn).astype(jnp.uint32) % rows
            row = jnp.where(turn == self.planning_steps, left, sweep.astype(jnp.int32))
            backed_up = stored(self._backup(model, found[1], row))
            best = largest(jnp.where(lookup(model.masks, row), backed_up, -jnp.inf))
            return found[0].at[row].set(backed_up), found[1].at[row].set(best)

        array, values = lax.fori_loop(0, self.planning_steps + 1, plan, (table.array, state.values))
        return ModelState(model, Table(array, None, table.space), values, state.steps + 1)

    def policy(self, state: ModelState) -> ValuePolicy:
        return ValuePolicy(state.action_values, Greedy())

    def has_failed(self, state: ModelState) -> Array:
        return state.model.overflowed

    def estimate(self, state: ModelState) -> MDP:
        """Return the estimated model, for any planner. Row i is observation number i.

        Actions that were never taken are masked, and one more state stands for termination.
        """
        from scipy import sparse

        successors, counts = np.asarray(state.model.successors), np.asarray(state.model.counts)
        counts, successors = (
            np.pad(part, ((0, 1), (0, 0), (0, 0))) for part in (counts, successors)
        )
        taken, (states, actions, slots) = counts.sum(axis=2), counts.shape
        places = np.arange(states * actions).repeat(slots), successors.ravel()
        shares = (counts / np.maximum(taken, 1)[..., None]).ravel()
        return MDP.from_arrays(
            sparse.csr_array((shares, places), shape=(states * actions, states)),
            np.pad(state.model.mean_rewards.array, ((0, 1), (0, 0))),
            layout="state,action,next_state",
            start=np.pad(state.model.starts, (0, 1)) / np.sum(state.model.starts, dtype=float),
            mask=taken > 0,
        )

    def _backup(self, model: Counts, values: Array, row: Array) -> Array:
        counts = lookup(model.counts, row).astype(float)
        taken = jnp.maximum(counts.sum(axis=-1), 1)
        ahead = (counts * lookup(values, lookup(model.successors, row))).sum(axis=-1) / taken
        paid = lookup(model.mean_rewards.array, row) + self.bonus * lax.rsqrt(taken)
        return jnp.where(counts[:, 0] > 0, paid + self.discount * ahead, self.initial_value)

    def _slots(self, env: Env, observations: int) -> int:
        if self.successors is not None:
            return whole_number("successors", self.successors)
        slots = _USUAL_SUCCESSORS
        if isinstance(env, FiniteEnv):
            state = env.reset(jax.random.key(0))
            listed = len(listed_outcomes(env, state, jnp.int32(0)).probability)
            slots = listed if env.state_count is not None else max(listed, slots)
        return min(slots, observations + 1)


def _counted(model: Counts, step: Transition) -> Counts:
    """Return the model with one more transition in it."""
    space, place = model.mean_rewards.space, (step.observation, step.action)
    row = space.index(step.observation)
    after = jnp.where(step.terminated, space.n, space.index(step.next_observation))
    unused = lookup(model.counts, row, step.action) == 0
    fits = unused | (lookup(model.successors, row, step.action) == after)
    slots = jnp.arange(len(fits), dtype=jnp.int32)
    slot = stored(jnp.where(fits, slots, len(fits)).min())  # Past the end, the writes are dropped.
    counts = model.counts.at[row, step.action, slot].add(1)
    taken = jnp.maximum(lookup(counts, row, step.action).sum(), 1)
    change = (step.reward - model.mean_rewards.at(*place)) / taken
    return Counts(
        model.successors.at[row, step.action, slot].set(after),
        counts,
        model.mean_rewards.add(*place, change),
        model.masks if step.mask is None else model.masks.at[row].set(step.mask),
        model.starts.at[row].add(model.at_start.astype(jnp.int32)),
        step.done,
        model.overflowed | (slot == len(fits)),
    )
