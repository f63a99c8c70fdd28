"""Proximal policy optimisation."""

from functools import partial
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
from jaxrl.core.vectors import lookup
from jaxrl.features import Features, Neural
from jaxrl.features.base import features_field
from jaxrl.policies.base import Policy
from jaxrl.returns import generalised_advantages, standardised
from jaxrl.runner import Runner
from jaxrl.values import StateValues


class _Samples(NamedTuple):
    """What the updates need of a batch, each along one axis of steps."""

    observation: Array
    mask: Array | None
    action: Array
    log_prob: Array
    advantage: Array
    target: Array


class PPO(CriticAgent):
    """Makes several passes of clipped updates over each batch (Schulman et al., 2017).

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

    step_size: Real | Schedule = field(3e-3, minimum=0, scheduled=True)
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

    def iterate(self, key: Array, state: Any, runner: Runner) -> tuple[ActorState, Runner]:
        moment = runner.position.steps
        runner, _, steps = runner.collect(state.actor.parameters, self.rollout_steps)
        samples = self._samples(state, steps)

        def update(state: Any, rows: Array) -> tuple[ActorState, None]:
            batch = jax.tree.map(lambda leaf: lookup(leaf, rows), samples)
            actor = self.descent.descend(state.actor, partial(self._actor_loss, batch), moment)
            critic = self.critic_descent.descend(state.critic, partial(_critic_loss, batch), moment)
            return ActorState(actor, critic), None

        return lax.scan(update, state, self._deal(key))[0], runner

    def _actor_loss(self, batch: _Samples, policy: Policy) -> Array:
        def loss(step: _Samples) -> Array:
            choice = policy(step.observation, step.mask)
            terms = choice.log_prob(step.action) - step.log_prob, step.advantage, self.clip
            bonus = self.entropy_weight * choice.entropy()
            return losses.clipped_loss(*terms, through_advantage=True) - bonus

        return jax.vmap(loss)(batch._replace(advantage=standardised(batch.advantage))).mean()

    def _deal(self, key: Array) -> Array:
        """Return the rows of every minibatch: int[epochs × minibatches, size].

        Each run of `minibatches` rows is dealt out from a random start. So every epoch uses every
        row once, without the sort of a full shuffle, which would take an eighth of PPO's time.
        """
        hands, size = self.minibatches, self.steps_per_iteration // self.minibatches
        starts = jax.random.bits(key, (self.epochs, 1, size), jnp.uint32) >> 1
        hand, card = (lax.broadcasted_iota(jnp.uint32, (1, hands, size), axis) for axis in (1, 2))
        return (card * hands + (starts + hand) % hands).astype(jnp.int32).reshape(-1, size)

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


def _critic_loss(batch: _Samples, values: StateValues) -> Array:
    return 0.5 * jnp.mean((jax.vmap(values)(batch.observation) - batch.target) ** 2)
