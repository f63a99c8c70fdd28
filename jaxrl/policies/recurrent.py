"""A policy that learns what to remember."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Spaces
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches
from jaxrl.core.settings import count_field, field, replace
from jaxrl.core.spaces import Box
from jaxrl.features.base import Features, features_field
from jaxrl.features.plain import usual_features
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Distribution
from jaxrl.policies.parametric import FeaturePolicy, usual_policy

_LONGEST_MEMORY = 4.0  # The greatest logit of the update gate: about 50 steps.


def _head(given: Any) -> FeaturePolicy | None:
    if not isinstance(given, FeaturePolicy | None):
        raise InputError(
            f"head must be such as BoltzmannPolicy() or GaussianPolicy(), not {given!r}."
        )
    return given


class RecurrentPolicy(Policy):
    """Acts on the state of a GRU (Cho et al., 2014), which is 0 as each episode begins.

    Attributes:
        size: The number of the GRU's units.
        head: The policy of that state. By default, Boltzmann or Gaussian as the actions need.
        inputs: The features that the GRU is given. By default, `OneHot` of finitely many
            observations, and otherwise the observation.
        cell: The GRU, which `build` draws.
    """

    size: int = count_field(32, maximum=2**14)
    head: FeaturePolicy | None = field(None, converter=_head, kw_only=True)
    inputs: Features | None = features_field(kw_only=True)
    cell: eqx.nn.GRUCell | None = eqx.field(default=None, kw_only=True)

    def build(self, key: Array, env: Env) -> Self:
        inputs_key, cell_key, head_key = branches(key, 3)
        shown = env.observation_space
        inputs = (self.inputs or usual_features(shown)).build(inputs_key, shown)
        cell: Any = self.cell
        sizes = inputs.size(shown), self.size
        if cell is None:
            cell = eqx.nn.GRUCell(*sizes, key=cell_key)
            # Without some slow units, no gradient reaches far back (Tallec and Ollivier, 2018).
            slowness = jnp.pad(jnp.linspace(0, _LONGEST_MEMORY, self.size), self.size)
            cell = eqx.tree_at(lambda cell: cell.bias, cell, slowness + cell.bias)
        if (found := (cell.input_size, cell.hidden_size)) != sizes:
            raise InputError(f"The GRU must have {sizes} inputs and units here, but has {found}.")
        within = Spaces(Box(-1, 1, (self.size,)), env.action_space)
        head = (self.head or usual_policy(env.action_space)).build(head_key, within)
        return replace(self, {"inputs": inputs, "cell": cell, "head": head})

    def __call__(self, observation: Array, mask: Array | None = None) -> Distribution:
        raise InputError(
            "A RecurrentPolicy acts on more than one observation. Use recall(memory, observation), "
            "from initial_memory(); or losses.log_probs for a sequence of steps."
        )

    def initial_memory(self) -> Array:
        return jnp.zeros(self.size)

    def recall(
        self, memory: Array, observation: Array, mask: Array | None = None
    ) -> tuple[Array, Distribution]:
        if self.cell is None or self.inputs is None or self.head is None:
            raise InputError("This RecurrentPolicy has no weights yet. Use its init(key, env).")
        memory = self.cell(self.inputs(observation), memory)
        return memory, self.head(memory, mask)
