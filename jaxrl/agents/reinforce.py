"""Policy gradients from whole episodes: REINFORCE, and its natural form."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxrl import losses
from jaxrl.agents.actor import ActorState, CriticAgent
from jaxrl.agents.base import environments_field
from jaxrl.core.env import Env, Transition
from jaxrl.core.settings import Real, Schedule, count_field, field, flag_field
from jaxrl.core.vectors import norm_above
from jaxrl.optimisers import Fit, optimiser_field
from jaxrl.returns import discount_powers, discounted_returns
from jaxrl.runner import Runner


class Reinforce(CriticAgent):
    """Ascends Σ γᵗ (G(t) − V(s)) ∇ log π(a | s), from whole episodes (Williams, 1992).

    This is an unbiased gradient of the discounted return within the time limit.

    Attributes:
        baseline: Whether to learn V, which lowers the variance. Without it, V is 0.
        environments: The episodes that each update averages.
    """

    step_size: Real | Schedule = field(0.05, minimum=0, scheduled=True)
    baseline: bool = flag_field(True, kw_only=True)
    environments: int = environments_field(8)

    steps_per_iteration = None
    trains_memory: ClassVar[bool] = True

    def init(self, key: Array, env: Env) -> ActorState:
        state = super().init(key, env)
        return state if self.baseline else state._replace(critic=None)

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        moment, critic = runner.position.steps, state.critic
        runner, steps, real = runner.collect_episodes(state.actor.parameters)
        advantages = returns = discounted_returns(steps.reward, self.discount, steps.done)
        if critic is not None:

            def errors(values: Any) -> Array:
                return real * (returns - losses.over_steps(values, steps, steps.observation))

            def critic_loss(values: Any) -> Array:
                return 0.5 * jnp.sum(errors(values) ** 2) / self.environments

            advantages = errors(critic.parameters)
            critic = self.critic_descent.descend(critic, critic_loss, moment)
        weights = real * discount_powers(self.discount, real) / self.environments

        def actor_loss(policy: Any) -> Array:
            terms = losses.log_probs(policy, steps), weights * advantages
            return losses.policy_gradient_loss(*terms, through_advantage=True).sum()

        actor = self._improve(state.actor, actor_loss, moment, steps, weights)
        return ActorState(actor, critic), runner

    def _improve(
        self,
        actor: Fit,
        loss: Callable[..., Array],
        moment: Array,
        steps: Transition,
        weights: Array,
    ) -> Fit:
        return self.descent.descend(actor, loss, moment)


class NaturalPolicyGradient(Reinforce):
    """Follows REINFORCE's gradient as the Fisher information measures it (Kakade, 2001).

    Each step has a length of `step_size` in that measure, so it moves the policy by a KL divergence
    of about `step_size`² / 2, whatever the scale of the rewards and features.

    Attributes:
        damping: Added to the diagonal of the Fisher information.
        solver_iterations: Of conjugate gradients.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    optimiser: Callable[..., Any] = optimiser_field(optax.sgd)
    critic_step_size: Real | Schedule = field(
        0.05, minimum=0, scheduled=True, optional=True, kw_only=True
    )
    critic_optimiser: Any = optimiser_field(optax.adam)
    damping: Real = field(0.01, minimum=0, kw_only=True)
    solver_iterations: int = count_field(10, kw_only=True)

    trains_memory: ClassVar[bool] = False

    def _improve(
        self,
        actor: Fit,
        loss: Callable[..., Array],
        moment: Array,
        steps: Transition,
        weights: Array,
    ) -> Fit:
        gradient = jax.grad(loss)(actor.parameters)  # Only its direction counts.
        gradient = optax.tree.scale(1 / norm_above(ravel_pytree(gradient)[0], 1e-9), gradient)
        visited = jax.tree.map(
            lambda leaf: jax.lax.collapse(leaf, 0, 2),
            (steps.observation, steps.mask, weights / weights.sum()),
        )
        natural = losses.natural_gradient(
            actor.parameters,
            gradient,
            *visited,
            damping=self.damping,
            iterations=self.solver_iterations,
        )
        scale = jax.lax.rsqrt(jnp.maximum(optax.tree.vdot(gradient, natural), 1e-20))
        return self.descent.move(actor, optax.tree.scale(scale, natural), moment)
