"""Learners that look no further than the next reward (Sutton and Barto, chapter 2).

Each keeps a row for every observation, so they also serve where there is a context.
"""

from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.agents.estimate import TDState
from jaxrl.core.env import Env, Transition
from jaxrl.core.keys import branches
from jaxrl.core.sampling import betas, normals
from jaxrl.core.settings import Real, Schedule, choice_field, field, flag_field, positive_field
from jaxrl.core.vectors import each, total
from jaxrl.features import OneHot
from jaxrl.policies.exploration import (
    Boltzmann,
    EpsilonGreedy,
    Exploration,
    Greedy,
    exploration_field,
)
from jaxrl.policies.parametric import BoltzmannPolicy
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.schedules import CountBased, value_of
from jaxrl.values import Table


class _Averaging(Agent):
    """Keeps the mean reward and the pulls of each arm."""

    def init(self, key: Array, env: Env) -> TDState:
        step_size, value = self._rule
        return TDState.init(key, env, step_size, value, counts=True)

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        state = state.moved(
            (transition.observation, transition.action), transition.reward, self._rule[0]
        )
        return state._replace(steps=state.steps + 1)

    def policy(self, state: TDState) -> ValuePolicy:
        return ValuePolicy(state.action_values, Greedy())

    @property
    def _rule(self) -> tuple[Real | Schedule, Real]:
        """The step size and the initial value."""
        return CountBased(), 0.0


class ActionValueBandit(_Averaging):
    """Acts on the mean reward of each arm: ε-greedily, by Boltzmann, or from optimistic starts.

    Attributes:
        step_size: By default the sample average. A constant one follows arms that drift.
        exploration: How the agent acts on its values.
        initial_value: Where every value starts.
    """

    step_size: Real | Schedule = field(CountBased(), minimum=0, scheduled=True)
    exploration: Exploration = exploration_field(EpsilonGreedy(0.1))
    initial_value: Real = field(0.0)

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        moment = state.steps, total(state.visits(observation))
        return state, self.exploration(state.action_values(observation), mask, *moment).sample(key)

    @property
    def _rule(self) -> tuple[Real | Schedule, Real]:
        return self.step_size, self.initial_value


class UCB(_Averaging):
    """Pulls the arm with the highest mean + `confidence` × √(ln t / pulls) (Auer et al., 2002)."""

    confidence: Real = field(2.0, minimum=0)

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        pulls = state.visits(observation)
        log_time = jnp.log(total(pulls).astype(float) + 1)

        def bound(mean: Array, count: Array) -> Array:
            reach = self.confidence * jnp.sqrt(log_time / jnp.maximum(count, 1))
            return jnp.where(count == 0, jnp.inf, mean + reach)

        bounds = each(bound, state.action_values(observation), pulls)
        return state, Greedy()(bounds, mask).sample(key)


class ThompsonSampling(_Averaging):
    """Pulls the arm that is best in one draw from the posterior (Thompson, 1933).

    Attributes:
        likelihood: "gaussian", with a normal prior; or "bernoulli", with a uniform one.
        noise: The standard deviation that a Gaussian reward is taken to have.
        prior_mean, prior_std: Of the normal prior.
    """

    likelihood: Literal["gaussian", "bernoulli"] = choice_field("gaussian", "bernoulli")
    noise: Real = positive_field(1.0, kw_only=True)
    prior_mean: Real = field(0.0, kw_only=True)
    prior_std: Real = positive_field(1.0, kw_only=True)

    failure: ClassVar[str] = 'met rewards outside [0, 1], which need likelihood="gaussian"'

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        means, pulls = state.action_values(observation), state.visits(observation).astype(float)
        draw_key, tie_key = branches(key, 2)
        if self.likelihood == "bernoulli":
            means = jnp.clip(means, 0, 1)
            drawn = betas(draw_key, 1 + pulls * means, 1 + pulls * (1 - means))
        else:
            drawn = each(self._posterior_draw, means, pulls, normals(draw_key, len(means)))
        return state, Greedy()(drawn, mask).sample(tie_key)

    def _posterior_draw(self, mean: Array, pulls: Array, normal: Array) -> Array:
        prior_pulls = (self.noise / self.prior_std) ** 2
        centre = mean + (self.prior_mean - mean) * prior_pulls / (pulls + prior_pulls)
        return centre + self.noise * normal / jnp.sqrt(pulls + prior_pulls)

    def has_failed(self, state: Any) -> Array:
        means = state.action_values.array
        return (self.likelihood == "bernoulli") & (abs(means - 0.5) > 0.5001).any()


class GradientBanditState(NamedTuple):
    """A preference for each arm, and the mean reward."""

    preferences: Table
    rewards: TDState


class GradientBandit(Agent):
    """Ascends the expected reward of a softmax over preferences (Williams, 1992).

    Attributes:
        step_size: α: a number, or a schedule over steps.
        baseline: Whether a reward is measured against the mean of all so far, itself included.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    baseline: bool = flag_field(True)

    def init(self, key: Array, env: Env) -> GradientBanditState:
        return GradientBanditState(Table.init(env), TDState.init(key, env, CountBased(), columns=1))

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        return state, Boltzmann()(state.preferences(observation), mask).sample(key)

    def update(self, key: Array, state: Any, transition: Transition) -> GradientBanditState:
        (table, rewards), seen = state, transition.observation
        place = seen, jnp.zeros((), jnp.int32)
        rewards = rewards.moved(place, transition.reward, CountBased())
        advantage = transition.reward - self.baseline * rewards.action_values.at(*place)
        chances = Boltzmann()(table(seen), transition.mask).probabilities
        score = (jnp.arange(len(chances)) == transition.action) - chances
        change = value_of(self.step_size, rewards.steps) * advantage * score
        array = table.array.at[table.space.index(seen)].add(change)
        return GradientBanditState(
            Table(array, None, table.space), rewards._replace(steps=rewards.steps + 1)
        )

    def policy(self, state: GradientBanditState) -> BoltzmannPolicy:
        return BoltzmannPolicy(state.preferences.array, features=OneHot(state.preferences.space))
