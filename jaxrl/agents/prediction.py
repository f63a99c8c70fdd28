"""Temporal-difference and Monte Carlo prediction."""

from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.agents.credit import episodes
from jaxrl.agents.credit.traces import along, blank_traces, fading, learn_with_traces, scaled
from jaxrl.agents.credit.windows import Window, learn_in_window
from jaxrl.agents.estimate import Backup, TDState
from jaxrl.agents.predictor import Predictor
from jaxrl.core.constants import map_trained
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule, choice_field, count_field, field, flag_field
from jaxrl.core.vectors import stored_together
from jaxrl.rules import td_target
from jaxrl.runner import Runner
from jaxrl.schedules import CountBased, schedules_count_visits, value_of
from jaxrl.values import StateValues


class TD(Predictor):
    """TD(0): moves V(s) towards r + γ V(s′) (Sutton, 1988).

    Attributes:
        step_size: α: a number or a schedule.
        discount: γ.
        initial_value: Where every value starts.
        initial_weights: Or where the weights start, one for each feature or row.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    discount: Real = field(0.99, minimum=0, maximum=1)
    initial_value: Real = field(0.0, kw_only=True)
    initial_weights: Real = field(None, optional=True, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        state = TDState.init(
            key,
            env,
            self.step_size,
            self.initial_value,
            self.features,
            columns=1,
            counts=schedules_count_visits(self),
        )
        values = state.action_values
        if self.initial_weights is not None:
            if np.shape(self.initial_weights) != (rows := values.weights.shape[:1]):
                shape = np.shape(self.initial_weights)
                raise InputError(f"initial_weights must have shape {rows}, not {shape}.")
            column = jnp.asarray(self.initial_weights)[:, None]
            values = eqx.tree_at(lambda values: values.weights, values, column)
        return state._replace(action_values=values, prediction=self.first_standing(key, env))

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        return self.learn(*self.backup(key, state, transition))._replace(steps=state.steps + 1)

    def backup(self, key: Array, state: TDState, step: Transition) -> tuple[TDState, Backup]:
        """Return the state, and what a transition says about its observation."""
        column, reward = jnp.zeros((), jnp.int32), jnp.asarray(step.reward, float)
        discount = jnp.where(step.terminated, 0, self.discount).astype(float)
        target = td_target(reward, discount, state.action_values.at(step.next_observation, column))
        place = step.observation, column
        return state, Backup(place, reward, discount, target, step.done, self.ratio(state, step))

    def learn(self, state: TDState, backup: Backup) -> TDState:
        """Return the state after acting on a backup."""
        return state.moved(backup.place, backup.target, self.step_size, backup.ratio)

    def values(self, state: TDState) -> StateValues:
        return state.action_values.column(0)


class NStepTD(TD):
    """Moves V(s) towards `n` rewards and the value that follows them."""

    n: int = count_field(4, maximum=100_000, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        return super().init(key, env)._replace(memory=Window.init(env, self.n))

    def learn(self, state: TDState, backup: Backup) -> TDState:
        return learn_in_window(state, backup, self.step_size)


class TDLambda(TD):
    """TD(λ), with accumulating traces whose `trace_decay` is λ (Sutton, 1988)."""

    trace_decay: Real = field(0.8, minimum=0, maximum=1, kw_only=True)

    def init(self, key: Array, env: Env) -> TDState:
        state = super().init(key, env)
        return state._replace(memory=blank_traces(state.action_values, self.step_size, False))

    def learn(self, state: TDState, backup: Backup) -> TDState:
        return learn_with_traces(state, backup, self.step_size, self.trace_decay, False)


class TrueOnlineTD(TDLambda):
    """TD(λ) that equals the online λ-return algorithm exactly (van Seijen and Sutton, 2014)."""

    def __check_init__(self) -> None:
        self.require_linear()
        if self.behaviour_policy is not None:
            raise InputError(
                "TrueOnlineTD learns on the policy alone. Off it, use TDLambda or TDC."
            )

    def init(self, key: Array, env: Env) -> TDState:
        state = super().init(key, env)
        return state._replace(memory=(state.memory, jnp.zeros((), float)))

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        values, (traces, old_value) = state.action_values, state.memory
        backup, step_size = (
            self.backup(key, state, transition)[1],
            value_of(self.step_size, state.steps),
        )
        place, next_value = backup.place, values.at(transition.next_observation, backup.place[1])
        value = values.at(*place)
        traces = values.add(*place, 1 - step_size * traces.at(*place), to=traces)
        values = along(values, traces, step_size * (backup.target - old_value))
        return state._replace(
            action_values=values.add(*place, step_size * (old_value - value)),
            steps=state.steps + 1,
            memory=(
                scaled(traces, fading(backup, self.trace_decay)),
                jnp.where(backup.done, 0, next_value),
            ),
        )


class TDC(TD):
    """Gradient TD, which converges off the policy with linear features (Sutton et al., 2009).

    Attributes:
        correction_step_size: β, of the second set of weights, which predict the TD error.
    """

    correction_step_size: Real | Schedule = field(0.05, minimum=0, scheduled=True, kw_only=True)

    def __check_init__(self) -> None:
        self.require_linear()

    def init(self, key: Array, env: Env) -> TDState:
        state = super().init(key, env)
        return state._replace(memory=map_trained(jnp.zeros_like, state.action_values))

    def update(self, key: Array, state: TDState, transition: Transition) -> TDState:
        backup = self.backup(key, state, transition)[1]
        place, ahead = backup.place, (transition.next_observation, backup.place[1])
        state = state.visited(place)
        step_size, correction_step_size = (
            backup.ratio * state.step_size_at(place, size)
            for size in (self.step_size, self.correction_step_size)
        )
        error = backup.target - state.action_values.at(*place)
        error, expected = stored_together(error, state.memory.at(*place))
        values = state.action_values.add(*place, step_size * error)
        return state._replace(
            action_values=values.add(*ahead, -step_size * backup.discount * expected),
            steps=state.steps + 1,
            memory=state.memory.add(*place, correction_step_size * (error - expected)),
        )


class MonteCarlo(TD):
    """Moves V(s) towards the return, after each episode. By default it takes their average.

    Attributes:
        first_visit: Whether only the first visit to an observation in an episode counts.
        importance: Off the policy, "ordinary" averages the returns times their importance weights,
            and "weighted" averages the returns by those weights.
        max_episode_steps: The longest episode that it can hold, if the environment has no limit.
    """

    step_size: Real | Schedule = field(CountBased(), minimum=0, scheduled=True)
    first_visit: bool = flag_field(False, kw_only=True)
    importance: Literal["weighted", "ordinary"] = choice_field("weighted", "ordinary", kw_only=True)
    max_episode_steps: int = count_field(10_000, maximum=10**8, kw_only=True)

    steps_per_iteration = None

    def __check_init__(self) -> None:
        if self._is_weighted and self.features is not None:
            raise InputError(
                'A weighted average needs a table. With features, use importance="ordinary".'
            )

    @property
    def failure(self) -> str:  # type: ignore[override]
        return f"{Predictor.failure}, or " * bool(self.behaviour_policy) + episodes.FAILURE

    def init(self, key: Array, env: Env) -> TDState:
        state = super().init(key, env)
        return state._replace(memory=episodes.Record.init(self, env, 1, self._is_weighted))

    def iterate(self, key: Array, state: TDState, runner: Runner) -> tuple[TDState, Runner]:
        return episodes.learn_from_episode(self, key, state, runner)

    def has_failed(self, state: TDState) -> Array:
        return state.memory.overflowed | super().has_failed(state)

    @property
    def _is_weighted(self) -> bool:
        return self.importance == "weighted" and self.behaviour_policy is not None
