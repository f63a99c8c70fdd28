"""Eligibility traces (Sutton and Barto, chapter 12). Being exact, they touch every weight."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxrl.agents.estimate import Backup, TDState
from jaxrl.core.constants import map_trained
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule
from jaxrl.core.vectors import stored
from jaxrl.features import SparseFeatures
from jaxrl.schedules import counts_visits, value_of
from jaxrl.values import ActionValues, LinearValues


def blank_traces(values: ActionValues, step_size: Real | Schedule, replacing: bool) -> ActionValues:
    """Return traces of 0, in the form of the values."""
    if counts_visits(step_size):
        raise InputError("Traces move many values by one step size, so it cannot be CountBased.")
    dense = isinstance(values, LinearValues) and not isinstance(values.features, SparseFeatures)
    if replacing and dense:
        raise InputError("Replacing traces need a table, or sparse features such as TileCoding.")
    return map_trained(jnp.zeros_like, values)


def learn_with_traces(
    state: TDState, backup: Backup, step_size: Real | Schedule, decay: Real, replacing: bool
) -> TDState:
    """Add the place to the traces, move the values along them by the error, and let them fade."""
    values = state.action_values
    change = value_of(step_size, state.steps) * (backup.target - values.at(*backup.place))
    traces = values.add(*backup.place, 1.0, to=state.memory)
    if replacing:
        traces = map_trained(lambda trace: jnp.minimum(trace, 1), traces)
    return state.visited(backup.place)._replace(
        action_values=along(values, traces, backup.ratio * change),
        memory=scaled(traces, backup.ratio * fading(backup, decay)),
    )


def fading(backup: Backup, decay: Real) -> Array:
    """Return γλ, or 0 at the end of an episode."""
    return jnp.where(backup.done, 0, backup.discount * decay)


def along(values: ActionValues, traces: ActionValues, amount: Array) -> ActionValues:
    """Return values + amount × traces."""
    amount = stored(jnp.asarray(amount, float))
    return _flatly(lambda weights, trace: weights + amount * trace, values, traces)


def scaled(traces: ActionValues, factor: Array) -> ActionValues:
    """Return factor × traces."""
    factor = stored(jnp.asarray(factor, float))
    return _flatly(lambda trace: factor * trace, traces)


def _flatly(function: Callable[..., Array], *trees: ActionValues) -> ActionValues:
    """Map over whole tables as vectors, since a short last axis would not be vectorised."""
    return map_trained(
        lambda *parts: function(*map(jnp.ravel, parts)).reshape(parts[0].shape), *trees
    )
