"""The values that tabular and linear learners keep, and the step that moves one of them."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule
from jaxrl.features import Features
from jaxrl.schedules import counts_visits, value_of
from jaxrl.values import ActionValues, LinearValues, Table

Place = tuple[Array, Array]
"""An observation and a column of the values: the action, or 0 for state values."""


class Backup(NamedTuple):
    """What one transition says about the value of a place."""

    place: Place
    reward: Array
    discount: Array  # γ, or 0 if the transition terminated
    target: Array  # the reward plus the discounted value of what follows
    done: Array
    ratio: Array | float = 1.0  # π(a | s) / b(a | s), off the policy


class TDState(NamedTuple):
    """What a value learner has learnt. A table's numbers are `action_values.array`."""

    action_values: ActionValues
    steps: Array  # int[]
    visits: Table | None  # int[observations, actions], if they are needed
    next_action: Array | None = None  # int[]: the action that SARSA has committed to
    memory: Any = None  # traces, a window of steps, a model, …
    prediction: Any = None  # a predictor's `Standing`

    @classmethod
    def init(
        cls,
        key: Array,
        env: Env,
        step_size: Real | Schedule,
        value: Real = 0,
        features: Features | None = None,
        *,
        columns: int | None = None,
        counts: bool = False,
    ) -> Self:
        """Return a table or linear values, with a column for each action unless that is given."""
        values: ActionValues
        averages = counts_visits(step_size)
        if features is None:
            values = Table.init(env, value, columns=columns, compensated=averages)
        elif counts or averages:
            raise InputError(
                "CountBased counts visits in a table, so it cannot go with features. Give a number."
            )
        else:
            values = LinearValues.init(key, env, features, value, columns=columns)
        visits = Table.init(env, dtype=jnp.int32, columns=columns) if counts or averages else None
        return cls(values, jnp.zeros((), jnp.int32), visits)

    def moved(
        self,
        place: Place,
        target: Array,
        step_size: Real | Schedule,
        weight: Array | float = 1.0,
        active: Array | bool = True,
        is_visit: bool = True,
    ) -> Self:
        """Return the state with one value moved `weight` × the step size of the way to `target`."""
        state, value = (
            self.visited(place, active) if is_visit else self,
            self.action_values.at(*place),
        )
        step_size = state.step_size_at(place, step_size).astype(value.dtype)
        amount = jnp.where(active, weight * step_size * (target - value), 0)
        return state._replace(action_values=self.action_values.add(*place, amount))

    def step_size_at(self, place: Place, step_size: Real | Schedule) -> Array:
        """Return the step size for a visit that is already counted.

        A count is read after it is written. Read before, XLA would copy the table to keep it.
        """
        earlier = None if self.visits is None else jnp.maximum(self.visits.at(*place) - 1, 0)
        return value_of(step_size, self.steps, earlier)

    def visited(self, place: Place, active: Array | bool = True) -> Self:
        """Return the state with a visit counted, if it counts them."""
        return (
            self if self.visits is None else self._replace(visits=self.visits.add(*place, active))
        )


def blank_places(env: Env, count: int) -> Place:
    """Return room for `count` places."""
    shown = env.observation_space
    return jnp.zeros((count, *shown.shape), shown.dtype), jnp.zeros(count, jnp.int32)
