"""The contract of an environment."""

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.errors import whole_number
from jaxrl.core.settings import Configurable
from jaxrl.core.spaces import Discrete, Space
from jaxrl.core.vectors import select

State = Any
"""A pytree of arrays whose structure, shapes and dtypes never change."""


class Step(NamedTuple):
    """What an action led to."""

    state: State
    reward: Array  # float[]
    terminated: Array  # bool[]: the task ended by its own rules, not by the time limit


class Transition(NamedTuple):
    """One step as a learner sees it. The next observation and mask are from before any reset."""

    observation: Array
    mask: Array | None  # bool[actions], or None for continuous actions
    action: Array
    reward: Array  # float[]
    next_observation: Array
    next_mask: Array | None
    terminated: Array  # bool[]: nothing follows, so do not bootstrap
    truncated: Array  # bool[]: the time limit cut the episode short, so bootstrap

    @property
    def done(self) -> Array:
        """Whether the episode ended, for either reason."""
        return self.terminated | self.truncated


class Env(Configurable):
    """An environment: pure functions of an explicit state, for one unbatched instance.

    It never resets itself, counts no time and stops no gradient; the runner does what is needed
    of these. Its real-valued fields are leaves, so they can be swept and differentiated.

    Attributes:
        observation_space: The space of what `observe` returns.
        action_space: The space of actions.
        time_limit: The number of steps after which an episode is truncated, or None.
        usual_discount: The discount that the command line takes when it is given none.
        batchable: False if the environment runs on the host, where `vmap` and `grad` do not reach.
    """

    usual_discount: ClassVar[float] = 0.99

    if TYPE_CHECKING:  # A subclass may give each as a class attribute, a field or a property.

        @property
        def observation_space(self) -> Space: ...
        @property
        def action_space(self) -> Space: ...
        @property
        def time_limit(self) -> int | None: ...
        @property
        def batchable(self) -> bool: ...

    else:
        observation_space: eqx.AbstractVar[Space]
        action_space: eqx.AbstractVar[Space]
        time_limit = None
        batchable = True

    def __check_init__(self) -> None:
        if self.time_limit is not None and not eqx.is_array(self.time_limit):
            whole_number("time_limit", self.time_limit)

    @abc.abstractmethod
    def reset(self, key: Array) -> State:
        """Draw the first state of an episode."""

    @abc.abstractmethod
    def step(self, key: Array, state: State, action: Array) -> Step:
        """Draw what `action` leads to from `state`."""

    def scored_step(
        self, key: Array, state: State, action: Array, last: Any = False
    ) -> tuple[Step, Array]:
        """Return the step, and the reward that metrics count. Only shaping makes those differ.

        `last` says that the learner will look no further, even if the step does not terminate.
        """
        step = self.step(key, state, action)
        return step, step[1]

    @property
    def task(self) -> "Env":
        """The environment that metrics are about: this one, without any shaping."""
        return self

    def require_discount(self, discount: Any) -> None:
        """Refuse a learner's discount, if the rewards were made for another."""

    def require_identity(self) -> None:
        """Refuse a sweep's store, if it could not tell when this environment changes."""

    def observe(self, state: State) -> Array:
        """Return what the agent sees of a state: by default, the state itself."""
        return state

    def action_mask(self, state: State) -> Array | None:
        """Return which actions are allowed: by default, all. Allowing none ends the episode."""
        space = self.action_space
        return jnp.ones(space.n, bool) if isinstance(space, Discrete) else None

    @property
    def action_labels(self) -> Sequence[Any]:
        """What to call each discrete action: by default, its number."""
        return range(getattr(self.action_space, "n", 0))

    def truncates(self, state: State) -> Any:
        """Tell whether an episode is cut short here, apart from the time limit."""
        return False

    def reset_if(self, done: Array, key: Array, state: State) -> State:
        """Return a new episode's first state if `done`, and otherwise `state`."""
        return select(done, self.reset(key), state)

    def instance(self, key: Array) -> Self:
        """Draw the environment that one run keeps throughout, such as a bandit's arms."""
        return self

    def regret(self, state: State, action: Array) -> Array:
        """Return V*(s) − Q*(s, a). Optional, for environments without a finite model."""
        raise NotImplementedError

    def overrides(self, method: str) -> bool:
        """Tell whether the environment replaces the default of one of these methods."""
        return getattr(type(self), method) is not getattr(Env, method)


class Spaces(Env):
    """Only the spaces of an environment, for building a part of a policy or of an agent."""

    observation_space: Space
    action_space: Space

    def reset(self, key: Array) -> State:
        return jnp.zeros(self.observation_space.shape, self.observation_space.dtype)

    def step(self, key: Array, state: State, action: Array) -> Step:
        return Step(state, jnp.zeros(()), jnp.asarray(False))
