"""The contract of an agent."""

import abc
from typing import TYPE_CHECKING, Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.game import Game
from jaxrl.core.keys import branches
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Configurable, count_field
from jaxrl.core.signatures import require_member
from jaxrl.policies.base import Policy
from jaxrl.runner import MAX_ENVIRONMENTS, Runner


class Agent(Configurable):
    """A learner: a pytree of settings, with pure methods of an explicit state for one run.

    Write `init`, `act` and `update`; or `init` and `iterate`, to learn from batches.

    Attributes:
        environments: How many copies of the environment the runner steps side by side, or None for
            one, with no axis for it.
        steps_per_iteration: The environment steps that a call of `iterate` takes, or None if that
            varies.
        needs_model: Whether `iterate` reads `runner.model`.
        failure: What `has_failed` means, worded to follow the agent's name.
    """

    needs_model: ClassVar[bool] = False
    failure: ClassVar[str] = "could not go on"

    if TYPE_CHECKING:  # A subclass may give each as a class attribute, a field or a property.

        @property
        def environments(self) -> int | None: ...
        @property
        def steps_per_iteration(self) -> int | None: ...

    else:
        environments = None
        steps_per_iteration = 1

    def arena(self, env: Env) -> Env:
        """Return the environment that the runner is to step, and `init` is given: `env` itself."""
        if isinstance(env, Game):
            raise InputError(
                f"{type(env).__name__} is a game, and {type(self).__name__} learns alone. Use "
                "agents.SelfPlay(learner) (self-play), or jaxrl.games.against(game, opponent)."
            )
        return env

    def require_suited(self, env: Env, model: MDP | None) -> None:
        """Refuse what only concrete values show. This is called before anything is traced."""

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

    def has_failed(self, state: Any) -> Array:
        """Tell whether it has met what it cannot learn from, which leaves a run unfinished."""
        return jnp.asarray(False)

    def iterate(self, key: Array, state: Any, runner: Runner) -> tuple[Any, Runner]:
        """Do the one thing that `train` repeats: by default act, step and update."""
        name = type(self).__name__
        if self.environments is not None:
            raise InputError(f"{name} has several environments, so it must define iterate.")
        acted = self.act(key, state, runner.observation, runner.mask)
        if not isinstance(acted, tuple) or len(acted) != 2:
            raise InputError(f"{name}.act must return (state, action).")
        state, action = acted
        require_member(f"The action from {name}.act", action, runner.env.action_space)
        runner, transition = runner.step(action)
        return self.update(branches(key, 1)[0], state, transition), runner


def environments_field(default: int) -> Any:
    """Declare how many environments an agent runs side by side."""
    return count_field(default, maximum=MAX_ENVIRONMENTS, kw_only=True)
