"""A hand-written rule as a policy."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.settings import field, real, replace
from jaxrl.features.base import Features, features_field
from jaxrl.policies.base import Policy
from jaxrl.policies.continuous import Deterministic
from jaxrl.policies.distributions import Categorical, Distribution, among_allowed


def _parameters(given: Any) -> Any:
    def is_array(node: Any) -> bool:
        return isinstance(node, list) and all(is_array(part) or np.isscalar(part) for part in node)

    return jax.tree.map(lambda leaf: real("A parameter", leaf), given, is_leaf=is_array)


class RulePolicy(Policy):
    """Does what a function says. In place of a masked action, it takes the first that is allowed.

    A `Categorical` that it returns is shared out among the allowed actions.

    Attributes:
        rule: Returns an action, or a distribution, for `(observation)` or, if there are parameters,
            for `(parameters, observation)`.
        parameters: Any pytree of arrays or numbers, which gradients and searches can train.
        features: If given, the rule sees these in place of the observation.
    """

    rule: Any = field(static=True)
    parameters: Any = field(None, converter=_parameters)
    features: Features | None = features_field()

    def __check_init__(self) -> None:
        if not callable(self.rule):
            raise InputError(f"rule must be a function of the observation, not {self.rule!r}.")

    def build(self, key: Array, env: Env) -> Self:
        features = self.features and self.features.build(key, env.observation_space)
        return replace(self, {"features": features})

    def __call__(self, observation: Array, mask: Array | None = None) -> Distribution:
        seen = jnp.asarray(observation) if self.features is None else self.features(observation)
        chosen = self.rule(seen) if self.parameters is None else self.rule(self.parameters, seen)
        if isinstance(chosen, Categorical) and mask is not None:
            return among_allowed(chosen.probabilities, mask)
        if isinstance(chosen, Distribution):
            return chosen
        action = jnp.asarray(chosen)
        if action.dtype.kind in "biu":
            action = action.astype(jnp.int32)
        if mask is not None and action.shape == ():
            masked = (~mask & (jnp.arange(len(mask)) == action)).any()
            action = jnp.where(masked, jnp.argmax(mask).astype(action.dtype), action)
        return Deterministic(action)
