"""Monte Carlo returns (Sutton and Barto, chapter 5). An episode costs its own length."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.estimate import Place, TDState, blank_places
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.loops import repeat_while
from jaxrl.core.precision import Sum
from jaxrl.core.spaces import FiniteSpace
from jaxrl.core.vectors import lookup, select
from jaxrl.runner import Runner
from jaxrl.schedules import counts_visits, value_of
from jaxrl.values import Table

FAILURE = (
    "met an episode that did not end within max_episode_steps, and stopped. Raise that, or give "
    "the environment a time_limit, at which Monte Carlo bootstraps"
)


class Steps(NamedTuple):
    """An episode, written over the last one. The final row takes the writes that do not count."""

    places: Place
    rewards: Array
    ratios: Array
    counts: Array  # bool: whether the step is learnt from


class Record(NamedTuple):
    """What a Monte Carlo learner keeps beside its values."""

    steps: Steps
    last_visits: Table | None  # int: 1 + the step of each place's last visit, to find first ones
    weights: Table | None  # each place's sum or recent mean of importance weights, to average by
    overflowed: Array  # bool[]

    @classmethod
    def init(cls, agent: Any, env: Env, columns: int | None, weighted: bool = False) -> Self:
        """Return room for the longest episode that `env` allows, or else that `agent` does."""
        rows = (env.time_limit or agent.max_episode_steps) + 1
        if agent.first_visit and not isinstance(env.observation_space, FiniteSpace):
            raise InputError("first_visit=True needs finitely many observations.")
        prior = 0 if counts_visits(agent.step_size) else 1
        return cls(
            Steps(blank_places(env, rows), jnp.zeros(rows), jnp.zeros(rows), jnp.zeros(rows, bool)),
            Table.init(env, dtype=jnp.int32, columns=columns) if agent.first_visit else None,
            Table.init(env, prior, columns=columns, compensated=True) if weighted else None,
            jnp.asarray(False),
        )


def learn_from_episode(
    agent: Any, key: Array, state: TDState, runner: Runner
) -> tuple[TDState, Runner]:
    """Play one episode, and move each place towards its return. A time limit bootstraps.

    `agent` gives `act`, `backup`, `step_size` and `discount`.
    """
    capacity, began, zero = len(state.memory.steps.rewards) - 1, state.steps, jnp.zeros((), float)

    def play(carry: tuple[Any, ...], active: Array) -> tuple[Any, ...]:
        _, state, runner, ending, (agent, key, began) = carry
        record, row, now = state.memory, state.steps - began, jax.random.fold_in(key, state.steps)
        acted, action = agent.act(now, state, runner.observation, runner.mask)
        state = state._replace(prediction=select(active, acted.prediction, state.prediction))
        runner, transition = runner.step(action, active)
        backup, counts = agent.backup(now, state, transition)[1], active
        if (visits := record.last_visits) is not None:
            last = visits.at(*backup.place)
            counts, visits = (
                last <= began,
                visits.add(*backup.place, active * (state.steps + 1 - last)),
            )
        new = Steps(backup.place, backup.reward, backup.ratio, counts)
        steps = jax.tree.map(lambda rows, entry: rows.at[row].set(entry), record.steps, new)
        state = state._replace(
            steps=state.steps + active, memory=record._replace(steps=steps, last_visits=visits)
        )
        ending = jnp.where(active, backup.target, ending)
        return active & ~backup.done, state, runner, ending, (agent, key, began)

    first = ~state.memory.overflowed, state, runner, zero, (agent, key, began)
    unended, state, runner, ending, _ = repeat_while(lambda carry: carry[0], play, first, capacity)
    record, length = state.memory, jnp.where(unended, 0, state.steps - began)
    record = record._replace(overflowed=record.overflowed | unended)

    def learn(carry: tuple[Any, ...], active: Array) -> tuple[Any, ...]:
        left, state, sums, gain, weight, (steps, step_size, discount) = carry
        row = jnp.maximum(left - 1, 0)
        place, _, ratio, counts = jax.tree.map(lambda rows: lookup(rows, row), steps)
        weight, counts = jnp.where(active, weight * ratio, weight), counts & active
        if sums is None:
            state = state.moved(place, weight * gain.value, step_size, active=counts)
        else:
            change, share = _weighing(step_size, state.steps, sums.at(*place), weight)
            state, sums = (
                state.moved(place, gain.value, share, active=counts),
                sums.add(*place, counts * change),
            )
        gain = gain.scaled(discount).add(lookup(steps.rewards, jnp.maximum(row - 1, 0)))
        return left - active, state, sums, gain, weight, (steps, step_size, discount)

    given = record.steps, agent.step_size, agent.discount
    last = length, state._replace(memory=None), record.weights, Sum(ending, zero), zero + 1, given
    _, state, sums, *_ = repeat_while(lambda carry: carry[0] > 0, learn, last, capacity)
    return state._replace(memory=record._replace(weights=sums)), runner


def _weighing(step_size: Any, steps: Array, held: Array, weight: Array) -> tuple[Array, Array]:
    """Return what a weight adds to those held, and its return's share of the weighted average.

    A constant step size forgets old weights as it does old returns, so the share stays within 1.
    """
    if counts_visits(step_size):
        return weight, weight * step_size.at_count(jnp.where(weight > 0, held + weight, 1))
    rate = value_of(step_size, steps)
    change = rate * (weight - held)
    return change, rate * weight / jnp.where(weight > 0, held + change, 1)
