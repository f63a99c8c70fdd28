"""What every learner of a given policy's values shares: its two policies, and their ratio."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.settings import field
from jaxrl.core.spaces import Box
from jaxrl.features import Features
from jaxrl.features.base import features_field
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import is_certain, require_fit
from jaxrl.policies.tabular import RandomPolicy, TabularPolicy
from jaxrl.values import StateValues


def _policy_field() -> Any:
    def convert(given: Any) -> Policy | None:
        return given if isinstance(given, Policy | None) else TabularPolicy(given)

    return field(None, converter=convert, kw_only=True)


class Standing(NamedTuple):
    """What every predictor keeps beside its values."""

    random_policy: RandomPolicy | None  # the target, if none is given
    uncovered: Array  # bool[]: whether the behaviour was seen to leave out an action of the target


class Predictor(Agent):
    """Learns V for a given policy, from its own steps or from those of another.

    Attributes:
        target_policy: The policy to evaluate, or a table of its probabilities. By default, the one
            that takes every allowed action equally often.
        behaviour_policy: The policy that acts, if that is another. Importance ratios correct for
            it, so it must take every action that the target policy takes.
        features: What the values are linear in. By default they are a table.
    """

    target_policy: Policy | None = _policy_field()
    behaviour_policy: Policy | None = _policy_field()
    features: Features | None = features_field(kw_only=True)

    failure: ClassVar[str] = (
        "met an action that its target policy takes and its behaviour policy never does"
    )

    @abc.abstractmethod
    def values(self, state: Any) -> StateValues:
        """Return the estimate of V: a function of the observation. A table's is its `weights`."""

    def policy(self, state: Any) -> Policy:
        return self.target_policy or state.prediction.random_policy

    def act(self, key: Array, state: Any, observation: Array, mask: Any) -> tuple[Any, Array]:
        choice = target = self.policy(state)(observation, mask)
        if self.behaviour_policy is not None:
            choice = self.behaviour_policy(observation, mask)
        if self.behaviour_policy is not None and mask is not None:
            wanted, taken = (
                jax.vmap(each.log_prob)(jnp.arange(len(mask))) for each in (target, choice)
            )
            missed = state.prediction.uncovered | ((wanted > -jnp.inf) & (taken == -jnp.inf)).any()
            state = state._replace(prediction=state.prediction._replace(uncovered=missed))
        return state, choice.sample(key)

    def has_failed(self, state: Any) -> Array:
        return state.prediction.uncovered

    def ratio(self, state: Any, step: Transition) -> Array | float:
        """Return π(a | s) / b(a | s)."""
        if self.behaviour_policy is None:
            return 1.0
        target, behaviour = (
            policy(step.observation, step.mask).log_prob(step.action)
            for policy in (self.policy(state), self.behaviour_policy)
        )
        return jnp.exp(target - behaviour)

    def first_standing(self, key: Array, env: Env) -> Standing:
        """Return what a state keeps as `prediction`. Refuse policies that do not suit `env`."""
        for policy in filter(None, (self.target_policy, self.behaviour_policy)):
            require_fit(policy, env)
            if policy.has_memory:
                raise InputError(
                    f"{type(policy).__name__} has a memory, so its V is not of states."
                )
            if (
                self.behaviour_policy
                and isinstance(env.action_space, Box)
                and is_certain(policy, env)
            ):
                raise InputError(
                    f"Importance ratios need densities, and {type(policy).__name__} has none."
                )
        random_policy = None if self.target_policy else RandomPolicy().build(key, env)
        return Standing(random_policy, jnp.asarray(False))

    def require_linear(self) -> None:
        """Refuse features that learn, for a method that is defined only without them."""
        if self.features is not None and self.features.trainable:
            raise InputError(
                f"{type(self).__name__} is a linear method, so it cannot train Neural."
            )
