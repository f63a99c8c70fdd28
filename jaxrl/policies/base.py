"""The contract of a policy."""

import abc
from typing import Any, Self

import jax
from jax import Array

from jaxrl.core.env import Env
from jaxrl.core.settings import Configurable
from jaxrl.core.signatures import require_env, require_key
from jaxrl.policies.distributions import Distribution


class Policy(Configurable):
    """A pytree of parameters that maps one observation to a distribution over actions."""

    @classmethod
    def init(cls, key: Array, env: Env, *arguments: Any, **settings: Any) -> Self:
        """Return a new policy for `env`. The other arguments are those of the constructor."""
        require_key(key)
        require_env(env)
        return cls(*arguments, **settings).build(key, env)

    def build(self, key: Array, env: Env) -> Self:
        """Return this policy with whatever was left out filled in for `env`, or refuse that."""
        return self

    @abc.abstractmethod
    def __call__(self, observation: Array, mask: Array | None = None) -> Distribution:
        """Return the distribution over the actions that `mask` allows."""

    def initial_memory(self) -> Any:
        """Return what the policy remembers at the start of an episode: by default, nothing."""
        return ()

    @property
    def has_memory(self) -> bool:
        """Whether the policy acts on more than the observation."""
        return bool(jax.tree.leaves(jax.eval_shape(type(self).initial_memory, self)))

    def recall(
        self, memory: Any, observation: Array, mask: Array | None = None
    ) -> tuple[Any, Distribution]:
        """Return the next memory and the distribution. The runner acts through this method."""
        return memory, self(observation, mask)
