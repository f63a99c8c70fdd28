"""Proximal policy optimisation."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl import losses
from jaxrl.agents.actor import ActorState, CriticAgent
from jaxrl.agents.base import environments_field
from jaxrl.core.env import Env, Transition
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
    """What the updates need of a batch: along one axis or, for a policy with a memory, two."""

    steps: Transition
    log_prob: Array
    advantage: Array
    target: Array


class PPO(CriticAgent):
    """Makes several passes of clipped updates over each batch (Schulman et al., 2017).

    The policy and the values have separate parameters, and advantages are standardised in each
    minibatch. The values see only the observation, even if the policy has a memory.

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

    trains_memory: ClassVar[bool] = True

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

    def init(self, key: Array, env: Env) -> ActorState:
        state = super().init(key, env)
        if not (policy := state.actor.parameters).has_memory:
            return state
        if self.environments % self.minibatches:
            raise InputError(
                "With a memory, each minibatch takes whole sequences, so minibatches must divide "
                f"the {self.environments} environments. It is {self.minibatches}."
            )
        blank = jax.vmap(policy.initial_memory, axis_size=self.environments)()
        return state._replace(memory=blank)

    def iterate(self, key: Array, state: Any, runner: Runner) -> tuple[ActorState, Runner]:
        moment, before = runner.position.steps, state.memory
        runner, memory, steps = runner.collect(state.actor.parameters, self.rollout_steps, before)
        samples = self._samples(state, steps)
        if before is None:
            samples = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), samples)
        leading = () if before is None else (slice(None),)

        def update(state: Any, rows: Array) -> tuple[ActorState, None]:
            batch = jax.tree.map(lambda leaf: lookup(leaf, *leading, rows), samples)
            actor_loss = partial(self._actor_loss, batch, jax.tree.map(lambda x: x[rows], before))
            actor = self.descent.descend(state.actor, actor_loss, moment)
            critic = self.critic_descent.descend(state.critic, partial(_critic_loss, batch), moment)
            return state._replace(actor=actor, critic=critic), None

        state = lax.scan(update, state, self._deal(key, samples.target.shape[-1]))[0]
        return state._replace(memory=None if before is None else memory), runner

    def _actor_loss(self, batch: _Samples, memory: Any, policy: Policy) -> Array:
        def loss(choice: Any, action: Array, log_prob: Array, advantage: Array) -> Array:
            terms = choice.log_prob(action) - log_prob, advantage, self.clip
            bonus = self.entropy_weight * choice.entropy()
            return losses.clipped_loss(*terms, through_advantage=True) - bonus

        given = batch.steps.action, batch.log_prob, standardised(batch.advantage)
        return losses.of_choices(loss, policy, batch.steps, *given, memory=memory).mean()

    def _deal(self, key: Array, count: int) -> Array:
        """Deal `count` rows into every minibatch: int[epochs × minibatches, size].

        Each run of `minibatches` rows is dealt out from a random start. So every epoch uses every
        row once, without the sort of a full shuffle, which would take an eighth of PPO's time.
        """
        hands, size = self.minibatches, count // self.minibatches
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
        log_probs = losses.log_probs(state.actor.parameters, steps, state.memory)
        return _Samples(steps, log_probs, advantages, advantages + values)


def _critic_loss(batch: _Samples, values: StateValues) -> Array:
    found = losses.over_steps(values, batch.steps, batch.steps.observation)
    return 0.5 * jnp.mean((found - batch.target) ** 2)
