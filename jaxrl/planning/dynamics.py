"""A model in the form that planners multiply by."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxrl.core.mdp import MDP
from jaxrl.core.vectors import lookup


class Dynamics(eqx.Module):
    """The affine maps V ↦ r + γ P V, one for each action. A fixed policy has a single one."""

    reward: Array  # float[actions, states]: the expected reward
    chance: Array  # float[actions, width, states]: the probability, or 0 where the episode ends
    next_state: Array  # int[actions, width, states]
    allowed: Any  # bool[actions, states], or None if all is allowed
    discount: Array
    can_end: Array  # bool[]: whether any row loses probability to termination
    reward_size: Array  # float[]: the largest mean of |r| in a row, to which rounding is relative

    @classmethod
    def of(cls, mdp: MDP, discount: Array) -> Self:
        """Return the dynamics of a model."""
        probability, next_state, reward, terminated = mdp._table.dense
        # A masked row ends the episode and pays nothing, which is right for a state with no action.
        allowed = None if mdp._mask is None else mdp._mask | ~mdp._mask.any(axis=0)[None]
        ends = (terminated & (probability > 0)).any(axis=1)
        return cls(
            (probability * reward).sum(axis=1),
            jnp.where(terminated, 0, probability),
            next_state,
            allowed,
            jnp.asarray(discount, probability.dtype),
            jnp.any(ends if allowed is None else ends & allowed),
            abs(probability * reward).sum(axis=1).max(),
        )

    def under(self, policy: Array) -> Self:
        """Return the dynamics of one policy, given as float[actions, states]."""
        states = self.reward.shape[-1]
        return type(self)(
            (policy * self.reward).sum(axis=0, keepdims=True),
            (policy[:, None] * self.chance).reshape(1, -1, states),
            self.next_state.reshape(1, -1, states),
            None,
            self.discount,
            self.can_end,
            self.reward_size,
        )

    def expect(self, values: Array) -> Array:
        """Return γ P V: float[actions, states]."""
        terms = self.chance * lookup(values, self.next_state)
        return self.discount * terms.sum(axis=1)

    def action_values(self, values: Array) -> Array:
        """Return r + γ P V, with −inf for masked actions."""
        action_values = self.reward + self.expect(values)
        if self.allowed is None:
            return action_values
        return jnp.where(self.allowed, action_values, -jnp.inf)

    def backup(self, values: Array) -> Array:
        """Return the best action value in each state."""
        return self.action_values(values).max(axis=0)

    def rounding(self, values: Array) -> Array:
        """Bound what one backup of `values` can lose to rounding, that of the model included."""
        operations = self.chance.shape[1] + 6
        return operations * jnp.finfo(values.dtype).eps * (self.reward_size + abs(values).max())
