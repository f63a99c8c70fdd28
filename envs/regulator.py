"""The linear-quadratic regulator, whose best policy is known."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.errors import InputError
from jaxrl.core.precision import is_traced
from jaxrl.core.sampling import normals
from jaxrl.core.settings import Real, field, real
from jaxrl.core.spaces import Box


class Riccati(NamedTuple):
    """The solution of a regulator that runs for ever."""

    gain: np.ndarray  # K [actions, states]: the best action is −K x
    cost: np.ndarray  # P [states, states]: without noise, V*(x) = −xᵀ P x
    start_value: float


class Regulator(Env):
    """Steer a linear system to zero at a quadratic cost.

    x′ = A x + B u + `noise` × a standard normal draw, and a step costs xᵀ Q x + uᵀ R u. The first
    state is standard normal. By default, x is the place and the speed of a mass, and u pushes it.

    Attributes:
        dynamics: A [states, states].
        control: B [states, actions].
        state_cost: Q [states, states].
        action_cost: R [actions, actions].
    """

    dynamics: Real = field(((1.0, 0.2), (0.0, 1.0)))
    control: Real = field(((0.02,), (0.2,)))
    state_cost: Real = field(((1.0, 0.0), (0.0, 1.0)))
    action_cost: Real = field(((1.0,),))
    noise: Real = field(0.0, minimum=0)
    time_limit: int | None = field(50, static=True)

    def __check_init__(self) -> None:
        if np.ndim(self.control) != 2:
            raise InputError(f"control must be [states, actions], not {np.shape(self.control)}.")
        states, actions = self.control.shape
        for name, size in (("dynamics", states), ("state_cost", states), ("action_cost", actions)):
            if (shape := np.shape(getattr(self, name))) != (size, size):
                raise InputError(
                    f"control is for {states} states and {actions} actions, so {name} must have "
                    f"shape {size, size}, not {shape}."
                )

    @property
    def observation_space(self) -> Box:
        return Box(-np.inf, np.inf, self.control.shape[:1])

    @property
    def action_space(self) -> Box:
        return Box(-np.inf, np.inf, self.control.shape[1:])

    def reset(self, key: Array) -> Array:
        return normals(key, len(self.control))

    def step(self, key: Array, state: Array, action: Array) -> Step:
        cost = state @ _times(self.state_cost, state) + action @ _times(self.action_cost, action)
        drift = _times(self.dynamics, state) + _times(self.control, action)
        return Step(drift + self.noise * self.reset(key), -cost, jnp.asarray(False))

    def riccati(self, discount: float = 1.0) -> Riccati:
        """Return the best gain and its value. `LinearPolicy(-gain.T)` is the best policy."""
        from scipy.linalg import solve_discrete_are

        if is_traced((self, discount)):
            raise InputError("riccati runs on the host, so call it outside jit, vmap and grad.")
        discount = real("discount", discount, 0, 1)
        a, b = (discount**0.5 * np.asarray(m, float) for m in (self.dynamics, self.control))
        q, r = (np.asarray(m + m.T, float) / 2 for m in (self.state_cost, self.action_cost))
        try:
            cost = solve_discrete_are(a, b, q, r)
            gain = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)
        except np.linalg.LinAlgError as error:
            raise InputError(f"No gain keeps this regulator's cost finite. {error}") from error
        with np.errstate(divide="ignore"):
            shaken = self.noise**2 * discount / (1 - discount) if self.noise else 0
        return Riccati(gain, cost, float(-np.trace(cost) * (1 + shaken)))


def _times(matrix: Real, vector: Array) -> Array:
    return jnp.matmul(matrix, vector, precision="highest")
