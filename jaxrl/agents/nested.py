"""What agents that are built around another learner share."""

from typing import Any, NamedTuple

from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.agents.td import QLearning
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, field
from jaxrl.policies.base import Policy


class NestedState(NamedTuple):
    """The learner's own state, and what the agent around it keeps."""

    learner: Any
    memory: Any = None


def learner_field(default: Agent) -> Any:
    """Declare a setting that holds an agent which takes steps."""

    def convert(given: Any) -> Agent:
        if not isinstance(given, Agent):
            raise InputError(
                f"{declared.name} must be an agent, such as QLearning(), not {given!r}."
            )
        if given.steps_per_iteration == 0:
            raise InputError(
                f"{type(given).__name__} takes no steps, so it cannot be the {declared.name}."
            )
        return given

    declared = field(default, converter=convert)
    return declared


class NestedAgent(Agent):
    """Changes what `learner` meets.

    Attributes:
        learner: Any agent. A sweep reaches its settings as "learner.step_size".
    """

    learner: Agent = learner_field(QLearning())

    @property
    def discount(self) -> Real:
        """The learner's."""
        return getattr(self.learner, "discount", None)

    @property
    def environments(self) -> int | None:
        return self.learner.environments

    @property
    def steps_per_iteration(self) -> int | None:
        return self.learner.steps_per_iteration

    @property
    def failure(self) -> str:  # type: ignore[override]
        return self.learner.failure

    def arena(self, env: Env) -> Env:
        return self.learner.arena(env)

    def policy(self, state: NestedState) -> Policy:
        return self.learner.policy(state.learner)

    def has_failed(self, state: NestedState) -> Array:
        return self.learner.has_failed(state.learner)
