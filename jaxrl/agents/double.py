"""Double Q-learning."""

import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.estimate import Backup, TDState
from jaxrl.agents.td import QLearning
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.sampling import uniform_index
from jaxrl.core.vectors import each, stored
from jaxrl.policies.exploration import Greedy
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.schedules import schedules_count_visits
from jaxrl.values import action_count


class DoubleQLearning(QLearning):
    """Keeps two estimates, and lets one choose what the other values (van Hasselt, 2010).

    A coin picks the one to update, and the agent acts on their mean. They stand side by side in
    `action_values`, which so has two columns for each action.
    """

    def init(self, key: Array, env: Env) -> TDState:
        if self.features is not None and self.features.trainable:
            raise InputError("The two estimates would share one network. Use DQN(double=True).")
        value = self.initial_value
        value = jnp.concatenate([value, value], axis=-1) if jnp.ndim(value) else value
        return TDState.init(
            key,
            env,
            self.step_size,
            value,
            self.features,
            columns=2 * action_count(env),
            counts=schedules_count_visits(self),
        )

    def preferences(self, state: TDState, observation: Array) -> Array:
        return each(lambda a, b: (a + b) / 2, *jnp.split(state.action_values(observation), 2))

    def backup(self, key: Array, state: TDState, transition: Transition) -> tuple[TDState, Backup]:
        state, backup = super().backup(key, state, transition._replace(next_mask=None))
        values, ahead = state.action_values, transition.next_observation
        actions = values.weights.shape[-1] // 2
        own = stored(uniform_index(key, 2)) * actions
        choosing, valuing = (
            each(lambda action, first=first: values.at(ahead, first + action), jnp.arange(actions))
            for first in (own, actions - own)
        )
        terms = backup.reward, backup.discount, choosing, valuing, transition.next_mask
        place = transition.observation, own + transition.action
        return state, backup._replace(place=place, target=rules.double_q_target(*terms))

    def policy(self, state: TDState) -> ValuePolicy:
        mean = state.action_values.map_columns(lambda both: sum(jnp.split(both, 2, axis=-1)) / 2)
        return ValuePolicy(mean, Greedy())
