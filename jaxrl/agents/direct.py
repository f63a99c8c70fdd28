"""Ways to train a deterministic policy: through the dynamics, or by trying variations of it."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxrl.agents.actor import ActorState, PolicyAgent
from jaxrl.agents.base import environments_field
from jaxrl.core.constants import map_trained
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule, field, positive_field
from jaxrl.returns import discounted_return, standardised
from jaxrl.runner import Runner


class Pathwise(PolicyAgent):
    """Differentiates the return of whole episodes through the environment's dynamics.

    The gradient does not see when an episode terminates, so it cannot find a bonus for reaching a
    goal, or avoid a crash.

    Attributes:
        environments: The episodes that each update averages.
    """

    step_size: Real | Schedule = field(0.03, minimum=0, scheduled=True)
    max_gradient_norm: Real = field(1.0, minimum=1e-12, optional=True, kw_only=True)
    environments: int = environments_field(32)

    steps_per_iteration = None
    stochastic: ClassVar[bool] = False

    def init(self, key: Array, env: Env) -> ActorState:
        if env.action_space.dtype.kind != "f":
            raise InputError(
                f"Pathwise needs continuous actions, and no gradient passes through those of "
                f"{type(env).__name__}. Use Reinforce or EvolutionStrategy."
            )
        return super().init(key, env)

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        def loss(policy: Any) -> tuple[Array, Runner]:
            after, steps, _ = runner.collect_episodes(policy)
            return -discounted_return(steps.reward, self.discount).mean(), after

        (value, after), gradient = jax.value_and_grad(loss, has_aux=True)(state.actor.parameters)
        search = {"value": value, "value_fn": lambda policy: loss(policy)[0]}
        return ActorState(
            self.descent.move(state.actor, gradient, runner.position.steps, **search)
        ), after


class EvolutionStrategy(PolicyAgent):
    """Tries Gaussian variations of the parameters, and moves towards those that earned more.

    The variations come in opposite pairs (Salimans et al., 2017), and their returns are
    standardised. The `return` metric is that of the variations, not of the policy between them.

    Attributes:
        environments: The variations in each update, each tried for one episode. An even number.
        noise: Their standard deviation.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    environments: int = environments_field(32)
    noise: Real = positive_field(1.0, kw_only=True)

    steps_per_iteration = None
    stochastic: ClassVar[bool] = False

    def __check_init__(self) -> None:
        if self.environments % 2:
            raise InputError(
                f"Variations come in pairs, so environments cannot be {self.environments}."
            )

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        policy, moment = state.actor.parameters, runner.position.steps
        centre, unravel = ravel_pytree(policy)
        draws = jax.random.normal(key, (self.environments // 2, centre.size))
        draws = jnp.concatenate([draws, -draws])

        def vary(draw: Array) -> Any:
            return map_trained(jnp.add, policy, unravel(self.noise * draw))

        runner, steps, _ = runner.collect_episodes(jax.vmap(vary)(draws), stacked=True)
        merits = standardised(discounted_return(steps.reward, self.discount))
        direction = unravel(merits @ draws / (self.environments * self.noise))
        return ActorState(self.descent.ascend(state.actor, direction, moment)), runner
