"""Actor-critic that learns at every step."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.agents.actor import ActorState, CriticAgent
from jaxrl.core.env import Env, Transition
from jaxrl.core.settings import Real, Schedule, field
from jaxrl.rules import td_target


class ActorCritic(CriticAgent):
    """Moves the policy and the values along the TD error times their eligibility traces.

    This is the method of Sutton and Barto's section 13.5 without its factor γᵗ, which would stop a
    long episode from learning. Its optimisers touch every parameter at every step.

    Attributes:
        trace_decay: λ. At 0 it is the one-step method. Traces end with their episode.
    """

    step_size: Real | Schedule = field(0.003, minimum=0, scheduled=True)
    trace_decay: Real = field(0.8, minimum=0, maximum=1, kw_only=True)

    def init(self, key: Array, env: Env) -> ActorState:
        actor, critic, *_ = super().init(key, env)
        assert critic is not None
        return ActorState(
            actor, critic, optax.tree.zeros_like((actor.parameters, critic.parameters))
        )

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        return state, self.policy(state)(observation, mask).sample(key)

    def update(self, key: Array, state: Any, transition: Transition) -> ActorState:
        actor, critic, traces, _ = state
        observation, mask, action, reward, next_observation, *_ = transition
        score = jax.grad(lambda policy: policy(observation, mask).log_prob(action))(
            actor.parameters
        )
        value, slope = jax.value_and_grad(lambda values: values(observation))(critic.parameters)
        discount = jnp.where(transition.terminated, 0, self.discount)
        error = td_target(reward, discount, critic.parameters(next_observation)) - value

        traces = optax.tree.add(traces, (score, slope))
        for_actor, for_critic = optax.tree.scale(error, traces)
        return ActorState(
            self.descent.ascend(actor, for_actor, actor.updates),
            self.critic_descent.ascend(critic, for_critic, critic.updates),
            optax.tree.scale(jnp.where(transition.done, 0, discount * self.trace_decay), traces),
        )
