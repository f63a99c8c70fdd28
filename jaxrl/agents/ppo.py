"""Proximal policy optimisation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl import losses
from jaxrl.agents.actor import ActorState, CriticAgent
from jaxrl.agents.base import environments_field
from jaxrl.core.env import Transition
from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule, count_field, field
from jaxrl.features import Features, Neural
from jaxrl.features.base import features_field
from jaxrl.returns import generalised_advantages, standardised
from jaxrl.runner import Runner


class _Samples(NamedTuple):
    """What the updates need of a batch, each along one axis of steps."""

    observation: Array
    mask: Array | None
    action: Array
    log_prob: Array
    advantage: Array
    target: Array


class PPO(CriticAgent):
    """Takes several passes of clipped policy-gradient steps over each batch (Schulman et al., 2017).

    The policy and the values have separate parameters, and advantages are standardised in each
    minibatch.

    Attributes:
        environments: How many run side by side.
        rollout_steps: The steps that each takes for a batch.
        epochs: The passes over a batch.
        minibatches: The updates in each pass.
        clip: How far the ratio of new to old probability may move from 1 and still gain.
        trace_decay: The λ of the generalised advantages.
        entropy_weight: The bonus for each nat of the policy's entropy.
    """

    step_size: Real | Schedule = field(1e-3, minimum=0, scheduled=True)
    max_gradient_norm: Real = field(0.5, minimum=1e-12, optional=True, kw_only=True)
    features: Features | None = features_field(Neural(), kw_only=True)
    environments: int = environments_field(16)
    rollout_steps: int = count_field(128, kw_only=True)
    epochs: int = count_field(4, kw_only=True)
    minibatches: int = count_field(4, kw_only=True)
    clip: Real = field(0.2, minimum=0, kw_only=True)
    trace_decay: Real = field(0.95, minimum=0, maximum=1, kw_only=True)
    entropy_weight: Real = field(0.0, kw_only=True)

    def __check_init__(self) -> None:
        size, remainder = divmod(self.steps_per_iteration, self.minibatches)
        if remainder or size < 2:
            raise InputError(
                f"{self.environments} environments × {self.rollout_steps} steps cannot be cut into "
                f"{self.minibatches} equal minibatches of 2 steps or more."
            )

    @property
    def steps_per_iteration(self) -> int:
        return self.environments * self.rollout_steps

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        moment = runner.position.steps
        runner, _, steps = runner.collect(state.actor.parameters, self.rollout_steps)
        samples = self._samples(state, steps)

        def update(state: ActorState, rows: Array) -> tuple[ActorState, None]:
            return self._update(state, jax.tree.map(lambda leaf: leaf[rows], samples), moment), None

        keys = jax.random.split(key, self.epochs)
        orders = jax.vmap(lambda key: jax.random.permutation(key, self.steps_per_iteration))(keys)
        return lax.scan(update, state, orders.reshape(self.epochs * self.minibatches, -1))[
            0
        ], runner

    def _samples(self, state: Any, steps: Transition) -> _Samples:
        values, next_values = (
            losses.over_steps(state.critic.parameters, steps, observations)
            for observations in (steps.observation, steps.next_observation)
        )
        decays, ends = (self.discount, self.trace_decay), (steps.terminated, steps.truncated)
        advantages = generalised_advantages(steps.reward, values, next_values, *decays, *ends)
        log_probs = losses.log_probs(state.actor.parameters, steps)
        samples = _Samples(*steps[:3], log_probs, advantages, advantages + values)
        return jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), samples)

    def _update(self, state: Any, batch: _Samples, moment: Array) -> ActorState:
        batch = batch._replace(advantage=standardised(batch.advantage))

        def step_loss(policy: Any, step: _Samples) -> Array:
            choice = policy(step.observation, step.mask)
            terms = choice.log_prob(step.action) - step.log_prob, step.advantage, self.clip
            bonus = self.entropy_weight * choice.entropy()
            return losses.clipped_loss(*terms, through_advantage=True) - bonus

        def actor_loss(policy: Any) -> Array:
            return jax.vmap(step_loss, (None, 0))(policy, batch).mean()

        def critic_loss(values: Any) -> Array:
            return 0.5 * jnp.mean((jax.vmap(values)(batch.observation) - batch.target) ** 2)

        return ActorState(
            self.descent.descend(state.actor, actor_loss, moment),
            self.critic_descent.descend(state.critic, critic_loss, moment),
        )
