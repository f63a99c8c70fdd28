"""The contract of an environment that can list its outcomes, and so has an exact model."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError
from jaxrl.core.sampling import choose, choose_between, edges_of, uniform_index
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import pick


class Starts(NamedTuple):
    """The states in which an episode can begin."""

    state: State  # each leaf [starts, ...]
    probability: Any = None  # float[starts], or None for equal chances


class Outcomes(NamedTuple):
    """Everything that one action can lead to: a row of the table p(s′, r | s, a).

    A scalar reward or termination flag holds for every outcome. With a scalar probability there
    is one outcome, and no field has the leading axis.
    """

    probability: Any  # float[outcomes]
    state: State  # each leaf [outcomes, ...]
    reward: Any  # float[outcomes]
    terminated: Any = False  # bool[outcomes]


class FiniteEnv(Env):
    """An environment written as a table of outcomes.

    `reset` and `step` sample from the table and `tabulate` collects it, so the simulation and the
    exact model cannot disagree.
    """

    @abc.abstractmethod
    def starts(self) -> Starts:
        """List the first states."""

    @abc.abstractmethod
    def outcomes(self, state: State, action: Array) -> Outcomes:
        """List what `action` can lead to. The count is fixed, so pad with probability 0."""

    @property
    def state_count(self) -> int | None:
        """n if the states are the integers below n, or None if they must be found by search."""
        space = self.observation_space
        return space.n if isinstance(space, Discrete) and not self.overrides("observe") else None

    def reset(self, key: Array) -> State:
        states, edges = self._start_edges()
        if edges is None:
            return pick(states, uniform_index(key, len(jax.tree.leaves(states)[0])))
        return pick(states, choose_between(key, edges))

    def step(self, key: Array, state: State, action: Array) -> Step:
        probability, *columns = listed_outcomes(self, state, action)
        return pick(Step(*columns), choose(key, probability))

    def _start_edges(self) -> tuple[State, Array | None]:
        with jax.ensure_compile_time_eval():  # Or a loop would add them up again at every step.
            states, probability = listed_starts(self)
            return states, None if probability is None else edges_of(probability)


def listed_starts(env: FiniteEnv) -> Starts:
    """Return `env.starts()` as arrays, after checking their shapes."""
    name, starts = f"{type(env).__name__}.starts", env.starts()
    if not isinstance(starts, Starts):
        raise InputError(f"{name} must return jaxrl.Starts, not {type(starts).__name__}.")
    states = jax.tree.map(jnp.asarray, starts.state, is_leaf=lambda node: isinstance(node, list))
    probability = None if starts.probability is None else jnp.asarray(starts.probability, float)
    lengths = {leaf.shape[:1] for leaf in jax.tree.leaves((states, probability))}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        shapes = jax.tree.map(jnp.shape, Starts(states, probability))
        raise InputError(f"{name} must list one or more starts along a first axis, not {shapes}.")
    return Starts(states, probability)


def listed_outcomes(env: FiniteEnv, state: State, action: Array) -> Outcomes:
    """Return `env.outcomes(state, action)` with every field as a full-length array."""
    name, row = f"{type(env).__name__}.outcomes", env.outcomes(state, action)
    if not isinstance(row, Outcomes):
        raise InputError(f"{name} must return jaxrl.Outcomes, not {type(row).__name__}.")
    probability = jnp.asarray(row.probability, float)
    count = probability.size

    def column(label: str, values: Any, dtype: Any, shapes: list[tuple[int, ...]]) -> Array:
        values = jnp.asarray(values)
        if values.shape not in shapes:
            raise InputError(
                f"{name} lists {count} outcomes, so its {label} must have shape {shapes[0]}, "
                f"not {values.shape}."
            )
        if values.dtype.kind not in {"b": "b", "f": "iuf"}.get(jnp.dtype(dtype).kind, "iu"):
            raise InputError(f"{name} must give {label} as {jnp.dtype(dtype)}, not {values.dtype}.")
        return values.astype(dtype)

    def states(old: Any, new: Any) -> Array:
        old = jnp.asarray(old)
        new = column("state", new, old.dtype, [probability.shape + old.shape])
        return new.reshape(count, *old.shape)

    def flat(label: str, values: Any, dtype: Any) -> Array:
        return jnp.broadcast_to(column(label, values, dtype, [(count,), ()]), (count,))

    return Outcomes(
        flat("probability", probability, float),
        jax.tree.map(states, state, row.state),
        flat("reward", row.reward, float),
        flat("terminated", row.terminated, bool),
    )
