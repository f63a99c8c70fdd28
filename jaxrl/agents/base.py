"""The contract of an agent."""

import abc
from typing import Any

from jax import Array

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.keys import sibling
from jaxrl.core.settings import Configurable
from jaxrl.core.signatures import require_member
from jaxrl.policies.base import Policy
from jaxrl.runner import Runner


class Agent(Configurable):
    """A learner: a pytree of settings, with pure methods of an explicit state for one run.

    Write `init`, `act` and `update`; or `init` and `iterate`, to learn from batches.
    """

    @property
    def steps_per_iteration(self) -> int:
        """How many environment steps one call of `iterate` takes."""
        return 1

    @abc.abstractmethod
    def init(self, key: Array, env: Env) -> Any:
        """Return the first state: a pytree of arrays whose shapes and dtypes never change."""

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        """Return the next state and an action that `mask` allows."""
        raise InputError(f"{type(self).__name__} must define act and update, or iterate.")

    def update(self, key: Array, state: Any, transition: Transition) -> Any:
        """Return the state after learning from one transition."""
        raise InputError(f"{type(self).__name__} must define act and update, or iterate.")

    @abc.abstractmethod
    def policy(self, state: Any) -> Policy:
        """Return the target policy: the one whose value the agent is learning."""

    def iterate(self, key: Array, state: Any, runner: Runner) -> tuple[Any, Runner]:
        """Do the one thing that `train` repeats: by default act, step and update."""
        name, acted = type(self).__name__, self.act(key, state, runner.observation, runner.mask)
        if not isinstance(acted, tuple) or len(acted) != 2:
            raise InputError(f"{name}.act must return (state, action).")
        state, action = acted
        require_member(f"The action from {name}.act", action, runner.env.action_space)
        runner, transition = runner.step(action)
        return self.update(sibling(key), state, transition), runner
