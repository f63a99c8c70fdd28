"""Two small problems on which function approximation changes the answer."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import field
from jaxrl.core.spaces import Discrete


class ShortCorridor(FiniteEnv):
    """Three cells that look alike, the second with its actions switched.

    No deterministic policy ever leaves. Going right with probability p earns (2p − 4) / (p − p²),
    which is best at p = 2 − √2 (Sutton and Barto, example 13.1).
    """

    time_limit: int | None = field(1000, static=True)

    usual_discount = 1.0
    observation_space = Discrete(1)
    action_space = Discrete(2)
    action_labels = ("left", "right")

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        cell = jnp.clip(state + jnp.where((action == 1) != (state == 1), 1, -1), 0, 3)
        return Outcomes(1.0, cell, -1.0, cell == 3)

    def observe(self, state: Array) -> Array:
        return jnp.zeros_like(state)


class Baird(FiniteEnv):
    """Seven states with no reward, on which off-policy TD with linear features diverges.

    The dashed action leads to any of the first six states, and the solid one to the seventh. The
    features, weights and policies are those of Sutton and Barto's figure 11.1 (Baird, 1995).
    """

    time_limit: int | None = field(None, static=True)

    observation_space = Discrete(7)
    action_space = Discrete(2)
    action_labels = ("dashed", "solid")

    def starts(self) -> Starts:
        return Starts(np.arange(7))

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return Outcomes(jnp.full(6, 1 / 6), jnp.where(action == 1, 6, jnp.arange(6)), 0.0)

    @property
    def feature_vectors(self) -> np.ndarray:
        """float[7, 8], for `features.Lookup`."""
        return np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]])

    @property
    def initial_weights(self) -> np.ndarray:
        """float[8]."""
        return np.array([1.0] * 6 + [10.0, 1.0])

    @property
    def behaviour(self) -> np.ndarray:
        """The probabilities of the policy that acts: float[7, 2]."""
        return np.tile([6 / 7, 1 / 7], (7, 1))

    @property
    def target(self) -> np.ndarray:
        """The probabilities of the policy to evaluate, which always takes the solid action."""
        return np.tile([0.0, 1.0], (7, 1))
