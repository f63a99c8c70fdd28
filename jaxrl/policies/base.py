"""The contract of a policy."""

import abc
from typing import Any

from jax import Array

from jaxrl.core.settings import Configurable
from jaxrl.policies.distributions import Distribution


class Policy(Configurable):
    """A pytree of parameters that maps one observation to a distribution over actions."""

    @abc.abstractmethod
    def __call__(self, observation: Array, mask: Array | None = None) -> Distribution:
        """Return the distribution over the actions that `mask` allows."""

    def initial_memory(self) -> Any:
        """Return what the policy remembers at the start of an episode: by default, nothing."""
        return ()

    def recall(
        self, memory: Any, observation: Array, mask: Array | None = None
    ) -> tuple[Any, Distribution]:
        """Return the next memory and the distribution. The runner acts through this method."""
        return memory, self(observation, mask)
