"""Policies of discrete actions that are made of other policies."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl.core.settings import Real, field
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Categorical, among_allowed


class NoisyPolicy(Policy):
    """Follows `policy` or, with probability `noise`, takes a random allowed action."""

    policy: Any
    noise: Real = field(0.1, minimum=0, maximum=1)

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        own = self.policy(observation, mask).probabilities
        even = among_allowed(jnp.ones_like(own), mask).probabilities
        return Categorical.from_probabilities(own + self.noise * (even - own))


class JointPolicy(Policy):
    """Two players who choose at once. The joint action is first × the second's count + second."""

    first: Any
    second: Any

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        each = (policy(observation).probabilities for policy in (self.first, self.second))
        return among_allowed(jnp.outer(*each).ravel(), mask)
