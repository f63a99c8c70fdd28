"""Control from more than one step: n-step SARSA, traces, and Monte Carlo."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl.agents.credit import episodes
from jaxrl.agents.credit.traces import blank_traces, learn_with_traces, scaled
from jaxrl.agents.credit.windows import Window, learn_in_window
from jaxrl.agents.estimate import Backup, TDState
from jaxrl.agents.td import ExpectedSarsa, QLearning, Sarsa, TDAgent
from jaxrl.core.env import Env, Transition
from jaxrl.core.settings import Real, Schedule, count_field, field, flag_field
from jaxrl.core.vectors import pick
from jaxrl.policies.exploration import Greedy
from jaxrl.runner import Runner


class NStepSarsa(Sarsa):
    """Moves each value towards `n` rewards and the value that follows them."""

    n: int = count_field(4, maximum=100_000, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        return super().init(key, env)._replace(memory=Window.init(env, self.n))

    def learn(self, state: TDState, backup: Backup) -> TDState:
        return learn_in_window(state, backup, self.step_size)


class TracingAgent(TDAgent):
    """Learns through eligibility traces, from whatever target a subclass defines.

    Attributes:
        trace_decay: λ.
        replacing: Whether a visit sets its trace to 1, rather than adding 1 to it.
    """

    trace_decay: Real = field(0.8, minimum=0, maximum=1, kw_only=True)
    replacing: bool = flag_field(False, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        state = super().init(key, env)
        return state._replace(
            memory=blank_traces(state.action_values, self.step_size, self.replacing)
        )

    def learn(self, state: TDState, backup: Backup) -> TDState:
        return learn_with_traces(state, backup, self.step_size, self.trace_decay, self.replacing)


class SarsaLambda(TracingAgent, Sarsa):
    """SARSA with eligibility traces."""


class WatkinsQLambda(TracingAgent, QLearning):
    """Q-learning with traces, which an action that is not greedy cuts (Watkins, 1989)."""

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        best = Greedy()(state.action_values(transition.observation), transition.mask)
        greedy = pick(best.probabilities, jnp.asarray(transition.action)) > 0
        return super().update(key, state._replace(memory=scaled(state.memory, greedy)), transition)


class MonteCarloControl(ExpectedSarsa):
    """Moves each value towards the return of its exploring policy, after each episode.

    Attributes:
        first_visit: Whether only the first visit to a place in an episode counts.
        max_episode_steps: The longest episode that it can hold, if the environment has no limit.
    """

    step_size: Real | Schedule = field(0.02, minimum=0, scheduled=True)
    first_visit: bool = flag_field(False, kw_only=True)
    max_episode_steps: int = count_field(10_000, maximum=10**8, kw_only=True)

    steps_per_iteration = None
    failure: ClassVar[str] = episodes.FAILURE

    def init(self, key: Array, env: Env) -> TDState:
        return super().init(key, env)._replace(memory=episodes.Record.init(self, env, None))

    def iterate(self, key: Array, state: TDState, runner: Runner) -> tuple[TDState, Runner]:
        return episodes.learn_from_episode(self, key, state, runner)

    def has_failed(self, state: Any) -> Array:
        return state.memory.overflowed
