"""One-step temporal-difference control: Q-learning, SARSA and Expected SARSA."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.base import Agent
from jaxrl.agents.estimate import Backup, TDState
from jaxrl.core.env import Env, Transition
from jaxrl.core.settings import Real, Schedule, field
from jaxrl.core.vectors import total
from jaxrl.features.base import Features, features_field
from jaxrl.policies.distributions import Categorical
from jaxrl.policies.exploration import EpsilonGreedy, Exploration, Greedy, exploration_field
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.schedules import schedules_count_visits

_UNDECIDED = -1

Terms = tuple[Array, Array]
"""r and γ: the first arguments of every target."""


class TDAgent(Agent):
    """Moves Q(s, a) by `step_size` times its distance from a target, which each subclass defines.

    Attributes:
        step_size: α: a number or a schedule.
        discount: γ.
        exploration: How the agent acts on its values.
        initial_value: Where every value starts, or a table of that. A high one makes it explore.
        features: What the values are linear in. By default they are a table.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    discount: Real = field(0.99, minimum=0, maximum=1)
    exploration: Exploration = exploration_field(EpsilonGreedy(0.1))
    initial_value: Real = field(0)
    features: Features | None = features_field(kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        given = self.step_size, self.initial_value, self.features
        return TDState.init(key, env, *given, counts=schedules_count_visits(self))

    def act(self, key: Array, state: TDState, observation: Array, mask: Any) -> tuple[Any, Array]:
        return state, self.behaviour(state, observation, mask).sample(key)

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        return self.learn(*self.backup(key, state, transition))._replace(steps=state.steps + 1)

    def backup(self, key: Array, state: TDState, transition: Transition) -> tuple[TDState, Backup]:
        """Return the state, and what a transition says about its observation and action."""
        dtype = state.action_values.weights.dtype
        discount = jnp.where(transition.terminated, 0, self.discount).astype(dtype)
        reward = jnp.asarray(transition.reward).astype(dtype)
        state, target = self.target(key, state, transition, (reward, discount))
        place = transition.observation, transition.action
        return state, Backup(place, reward, discount, target, transition.done)

    def learn(self, state: TDState, backup: Backup) -> TDState:
        """Return the state after acting on a backup."""
        return state.moved(backup.place, backup.target, self.step_size)

    def policy(self, state: TDState) -> ValuePolicy:
        moment = jax.tree.map(lambda count: count.astype(float), (state.steps, state.visits))
        return ValuePolicy(state.action_values, self.exploration, *moment)

    def behaviour(self, state: TDState, observation: Array, mask: Any) -> Categorical:
        """Return the distribution by which the agent explores."""
        visits = None if state.visits is None else total(state.visits(observation))
        return self.exploration(self.preferences(state, observation), mask, state.steps, visits)

    def preferences(self, state: TDState, observation: Array) -> Array:
        """Return the values that the agent explores by: float[actions]."""
        return state.action_values(observation)

    @abc.abstractmethod
    def target(
        self, key: Array, state: TDState, transition: Transition, terms: Terms
    ) -> tuple[TDState, Array]:
        """Return the state and the target."""


class QLearning(TDAgent):
    """Learns the values of the greedy policy while it explores (Watkins, 1989)."""

    def target(
        self, key: Array, state: TDState, transition: Transition, terms: Terms
    ) -> tuple[TDState, Array]:
        ahead = state.action_values(transition.next_observation), transition.next_mask
        return state, rules.q_learning_target(*terms, *ahead)

    def policy(self, state: TDState) -> ValuePolicy:
        return ValuePolicy(state.action_values, Greedy())


class Sarsa(TDAgent):
    """Learns the values of its exploring policy, from the action that it takes next."""

    def init(self, key: Array, env: Env) -> TDState:
        return super().init(key, env)._replace(next_action=jnp.asarray(_UNDECIDED, jnp.int32))

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        state, fresh = super().act(key, state, observation, mask)
        return state, jnp.where(state.next_action == _UNDECIDED, fresh, state.next_action)

    def target(
        self, key: Array, state: TDState, transition: Transition, terms: Terms
    ) -> tuple[TDState, Array]:
        ahead = transition.next_observation
        action = self.behaviour(state, ahead, transition.next_mask).sample(key)
        state = state._replace(next_action=jnp.where(transition.done, _UNDECIDED, action))
        return state, rules.td_target(*terms, state.action_values.at(ahead, action))


class ExpectedSarsa(TDAgent):
    """Learns the values of its exploring policy, from the mean over its next action."""

    def target(
        self, key: Array, state: TDState, transition: Transition, terms: Terms
    ) -> tuple[TDState, Array]:
        ahead = transition.next_observation
        probabilities = self.behaviour(state, ahead, transition.next_mask).probabilities
        return state, rules.expected_sarsa_target(*terms, state.action_values(ahead), probabilities)
