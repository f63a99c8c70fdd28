"""Deep Q-learning."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.base import environments_field
from jaxrl.agents.gradient import GradientAgent
from jaxrl.agents.replay import Replay
from jaxrl.core.constants import map_trained
from jaxrl.core.env import Env, Transition
from jaxrl.core.settings import Real, Schedule, count_field, field, flag_field
from jaxrl.core.vectors import select
from jaxrl.features import Features, Neural
from jaxrl.features.base import features_field
from jaxrl.features.plain import usual_features
from jaxrl.optimisers import Fit
from jaxrl.policies.exploration import EpsilonGreedy, Exploration, Greedy, exploration_field
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.runner import Runner
from jaxrl.schedules import Linear
from jaxrl.values import LinearValues


class DQNState(NamedTuple):
    """What DQN has learnt and kept. Its action values are `online.parameters`."""

    online: Fit
    target: LinearValues
    replay: Replay


class DQN(GradientAgent):
    """Q-learning from replayed transitions, towards a slowly moving target (Mnih et al., 2015).

    Each iteration takes a step in every environment, and then one step down the squared error.

    Attributes:
        exploration: How the agent acts on its values.
        features: What the values are linear in.
        environments: How many run side by side, and so the steps between two updates.
        capacity: How many of the latest transitions are kept.
        batch_size: How many each update draws.
        warm_up: The steps before the first update.
        target_period: The updates between two moves of the target network.
        target_rate: The share of the way to the online network that it then goes.
        double: Whether the online network chooses the next action (van Hasselt et al., 2016).
    """

    step_size: Real | Schedule = field(1e-3, minimum=0, scheduled=True)
    max_gradient_norm: Real = field(1.0, minimum=1e-12, optional=True, kw_only=True)
    exploration: Exploration = exploration_field(EpsilonGreedy(Linear(1, 0.05, 20_000)))
    features: Features | None = features_field(Neural(), kw_only=True)
    environments: int = environments_field(16)
    capacity: int = count_field(10_000, kw_only=True)
    batch_size: int = count_field(128, maximum=2**24, kw_only=True)
    warm_up: Real = field(1000.0, minimum=0, kw_only=True)
    target_period: int = count_field(1, kw_only=True)
    target_rate: Real = field(0.05, minimum=0, maximum=1, kw_only=True)
    double: bool = flag_field(True, kw_only=True)

    @property
    def steps_per_iteration(self) -> int:
        return self.environments

    def init(self, key: Array, env: Env) -> DQNState:
        values = LinearValues.init(key, env, self.features or usual_features(env.observation_space))
        online = self.descent.begin(values)
        return DQNState(
            online, online.parameters, Replay.init(env, self.capacity, self.environments)
        )

    def iterate(self, key: Array, state: DQNState, runner: Runner) -> tuple[DQNState, Runner]:
        moment, values = runner.position.steps, state.online.parameters
        runner, _, steps = runner.collect(ValuePolicy(values, self.exploration, moment), 1)
        replay = state.replay.add(jax.tree.map(lambda leaf: leaf[0], steps))
        batch = replay.sample(key, self.batch_size)
        targets = jax.vmap(lambda transition: self._target(state, transition))(batch)

        def loss(values: LinearValues) -> Array:
            return 0.5 * jnp.mean(
                (jax.vmap(values.at)(batch.observation, batch.action) - targets) ** 2
            )

        online, ready = self.descent.descend(state.online, loss, moment), moment >= self.warm_up
        online = select(ready, online, state.online)
        rate = jnp.where(online.updates % self.target_period == 0, self.target_rate, 0)
        target = map_trained(
            lambda old, new: old + rate * (new - old), state.target, online.parameters
        )
        return DQNState(online, target, replay), runner

    def policy(self, state: DQNState) -> ValuePolicy:
        return ValuePolicy(state.online.parameters, Greedy())

    def _target(self, state: DQNState, transition: Transition) -> Array:
        ahead, mask = transition.next_observation, transition.next_mask
        terms = transition.reward, jnp.where(transition.terminated, 0, self.discount)
        if self.double:
            choosing = state.online.parameters(ahead)
            return rules.double_q_target(*terms, choosing, state.target(ahead), mask)
        return rules.q_learning_target(*terms, state.target(ahead), mask)
