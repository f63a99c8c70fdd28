"""Dyna: Q-learning that also learns from a remembered model (Sutton, 1990)."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.agents.estimate import TDState
from jaxrl.agents.td import QLearning
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches
from jaxrl.core.sampling import choose, uniform_index
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import FiniteSpace
from jaxrl.core.vectors import each, lookup
from jaxrl.values import Table


class Recollection(NamedTuple):
    """What followed each observation and action the last time."""

    rewards: Table
    successors: (
        Table  # int: 1 + the next observation's number, negated if it terminated; 0 if untried
    )
    times: Table  # int: when
    masks: Array | None  # bool[observations, actions], unless every action is always allowed
    stays: Array  # int[observations]: how often each was acted in
    visited: Array  # int[observations]: those that were acted in, in order
    known: Array  # int[]: of those

    @classmethod
    def init(cls, env: Env) -> Self:
        """Return the model of one who has tried nothing."""
        if not isinstance(env.observation_space, FiniteSpace):
            raise InputError("Dyna's model is a table, so it needs finitely many observations.")
        whole = Table.init(env, dtype=jnp.int32)
        masks = jnp.ones(whole.array.shape, bool) if env.overrides("action_mask") else None
        rows = jnp.zeros(len(whole.array) + 1, jnp.int32)
        return cls(Table.init(env), whole, whole, masks, rows[1:], rows, jnp.zeros((), jnp.int32))

    def remember(self, step: Transition, time: Array) -> Self:
        """Return the model with `step` in place of what its action led to before."""
        place, space = (step.observation, step.action), self.rewards.space
        row, after = space.index(step.observation), space.index(step.next_observation)
        stays = self.stays.at[row].add(1)
        masks = self.masks
        if masks is not None:
            masks = masks.at[row].set(step.mask).at[after].set(step.next_mask)
        return type(self)(
            self.rewards.set(*place, step.reward),
            self.successors.set(*place, jnp.where(step.terminated, -1 - after, 1 + after)),
            self.times.set(*place, time),
            masks,
            stays,
            self.visited.at[self.known].set(row),
            self.known + (lookup(stays, row) == 1),
        )

    def imagine(self, key: Array, untried: bool) -> Transition:
        """Draw a visited observation and an action. An `untried` one stays put, for nothing."""
        (row_key, action_key), space = branches(key, 2), self.rewards.space
        row = lookup(self.visited, uniform_index(row_key, self.known))
        seen, mask = space.member(row), self._mask(row)
        choices = mask if untried else each(lambda code: code != 0, self.successors(seen))
        action = choose(action_key, choices.astype(float))
        code = self.successors.at(seen, action)
        after = jnp.where(code == 0, row, abs(code) - 1)
        ahead = space.member(after), self._mask(after), code < 0, jnp.asarray(False)
        return Transition(seen, mask, action, self.rewards.at(seen, action), *ahead)

    def _mask(self, row: Array) -> Array:
        return (
            jnp.ones(self.rewards.array.shape[-1], bool)
            if self.masks is None
            else lookup(self.masks, row)
        )


class DynaQ(QLearning):
    """After each real step, learns from `planning_steps` remembered ones.

    Its model keeps only the last outcome of an action. For a random environment, see `ModelBased`.
    """

    planning_steps: int = count_field(5, minimum=0, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        return super().init(key, env)._replace(memory=Recollection.init(env))

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        model = state.memory.remember(transition, state.steps)
        state = super().update(key, state._replace(memory=None), transition)

        def plan(number: Array, state: TDState) -> TDState:
            imagined = self._imagine(jax.random.fold_in(key, number), model, state.steps)
            backup = self.backup(key, state, imagined)[1]
            return state.moved(backup.place, backup.target, self.step_size, is_visit=False)

        return lax.fori_loop(0, self.planning_steps, plan, state)._replace(memory=model)

    def _imagine(self, key: Array, model: Recollection, time: Any) -> Transition:
        return model.imagine(key, untried=False)


class DynaQPlus(DynaQ):
    """Dyna-Q that plans with a bonus of `bonus` × √τ for an action last taken τ steps ago.

    It also plans with actions that it has never taken.
    """

    bonus: Real = field(1e-3, minimum=0, kw_only=True)

    def _imagine(self, key: Array, model: Recollection, time: Any) -> Transition:
        step = model.imagine(key, untried=True)
        waited = time - 1 - model.times.at(step.observation, step.action)
        return step._replace(reward=step.reward + self.bonus * jnp.sqrt(waited.astype(float)))
