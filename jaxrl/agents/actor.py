"""What every agent that learns a policy's parameters shares."""

from typing import Any, ClassVar, NamedTuple

import jax
from jax import Array

from jaxrl.agents.gradient import GradientAgent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches
from jaxrl.core.settings import Real, Schedule, field, replace
from jaxrl.core.spaces import FiniteSpace
from jaxrl.features import Features, Neural, OneHot
from jaxrl.features.base import features_field
from jaxrl.optimisers import Descent, Fit, optimiser_field
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import is_certain, require_fit
from jaxrl.policies.parametric import FeaturePolicy, usual_policy
from jaxrl.policies.tabular import TabularPolicy, TimedPolicy
from jaxrl.values import StateValues


class ActorState(NamedTuple):
    """What a policy learner has learnt. The state values are `critic.parameters`."""

    actor: Fit
    critic: Fit | None = None
    traces: Any = None
    memory: Any = None  # The policy's, in each environment, between two batches.


def _actor(given: Any) -> Policy | None:
    if isinstance(given, TabularPolicy | TimedPolicy):
        raise InputError(
            "A gradient step would take a table's probabilities out of range. Train a "
            "BoltzmannPolicy, whose weights are a table of logits."
        )
    if not isinstance(given, Policy | None):
        hint = f" Call it: {given.__name__}()." if isinstance(given, type) else ""
        raise InputError(f"actor must be a jaxrl.Policy, not {given!r}.{hint}")
    return given


class PolicyAgent(GradientAgent):
    """An agent that learns the parameters of a policy. For a new method, write `iterate`.

    Attributes:
        features: What the policy is linear in, unless it brings its own.
        actor: The policy to start from. If it has no weights, each run builds it. By default it is
            Boltzmann or Gaussian as the actions need, and squashed into their bounds.
        stochastic: Whether the method needs the policy to draw its actions.
        trains_memory: Whether a method that needs that also takes a policy with a memory.
    """

    features: Features | None = features_field(kw_only=True)
    actor: Policy | None = field(None, converter=_actor, kw_only=True)

    stochastic: ClassVar[bool] = True
    trains_memory: ClassVar[bool] = False

    def init(self, key: Array, env: Env) -> ActorState:
        actor = self.actor or usual_policy(env.action_space, stochastic=self.stochastic)
        actor = self._with_features(actor).build(key, env)
        require_fit(actor, env)
        self._require_trainable(actor, env)
        return ActorState(self.descent.begin(actor))

    def policy(self, state: ActorState) -> Policy:
        return state.actor.parameters

    def _with_features(self, actor: Policy) -> Policy:
        # Parameters that were given cannot belong to a network that is still to be drawn.
        is_new = isinstance(actor, FeaturePolicy) and actor.weights is None
        if self.features is None:
            return actor
        if getattr(actor, "features", ...) is None and (is_new or not self.features.trainable):
            return replace(actor, {"features": self.features})
        if not isinstance(self, CriticAgent):
            raise InputError(
                f"features= would go unused, because this {type(actor).__name__} is complete. "
                'Leave it out, or change the policy\'s own at "actor.features".'
            )
        return actor

    def _require_trainable(self, actor: Policy, env: Env) -> None:
        name, kind = type(self).__name__, type(actor).__name__
        if not jax.tree.leaves(actor):
            raise InputError(f"This {kind} has no parameters for {name} to train.")
        if not self.stochastic:
            return
        if actor.has_memory and not self.trains_memory:
            raise InputError(
                f"{name} cannot train {kind}, which has a memory. Reinforce and PPO can."
            )
        if is_certain(actor, env):
            raise InputError(
                f"{name} learns from the chance in a policy's actions, and {kind} has none. Use "
                "GaussianPolicy or BoltzmannPolicy, or train it by Pathwise or EvolutionStrategy."
            )


class CriticAgent(PolicyAgent):
    """A policy learner that also learns state values.

    Attributes:
        critic_step_size, critic_optimiser: By default, those of the policy.
        critic_features: By default `features` or, without those, a table for finitely many
            observations and a small network for others.
    """

    critic_step_size: Real | Schedule = field(
        None, minimum=0, scheduled=True, optional=True, kw_only=True
    )
    critic_optimiser: Any = optimiser_field(None)
    critic_features: Features | None = features_field(kw_only=True)

    @property
    def critic_descent(self) -> Descent:
        """What moves the state values."""
        step_size = self.step_size if self.critic_step_size is None else self.critic_step_size
        return Descent(self.critic_optimiser or self.optimiser, step_size, self.max_gradient_norm)

    def init(self, key: Array, env: Env) -> ActorState:
        actor_key, critic_key = branches(key, 2)
        usual = OneHot() if isinstance(env.observation_space, FiniteSpace) else Neural(sizes=(32,))
        critic = StateValues.init(critic_key, env, self.critic_features or self.features or usual)
        return super().init(actor_key, env)._replace(critic=self.critic_descent.begin(critic))
