"""Bandits: one observation, and an episode for each pull."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.keys import branches, unrolled
from jaxrl.core.sampling import normals, uniform
from jaxrl.core.settings import Real, field, real, replace
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import largest, pick


def _arms_field(minimum: float = -np.inf, maximum: float = np.inf) -> Any:
    """Declare the mean of each arm, or the number of arms for each run to draw."""

    def convert(given: Any) -> "Real | _Count":
        if isinstance(given, _Count):
            return given
        if np.ndim(given) == 0:
            return _Count(whole_number("The number of arms", given, maximum=10**7))
        if np.ndim(given) != 1 or not len(given):
            raise InputError(f"arms must be a count or a list of means, not {np.shape(given)}.")
        return real("The mean of an arm", given, minimum, maximum)

    return field(10, converter=convert)


@jax.tree_util.register_static
class _Count(int):
    """A number that is no leaf."""


class Bandit(Env):
    """Arms that pay at random. The regret of a pull is the best mean less the mean of its arm."""

    arms: Any = _arms_field()

    usual_discount = 1.0
    observation_space = Discrete(1)
    time_limit = 1

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.arms if isinstance(self.arms, int) else self.arms.shape[-1])

    def instance(self, key: Array) -> Self:
        if not isinstance(self.arms, int):
            return self
        return replace(self, {"arms": self._draw(unrolled(key), (int(self.arms),))})

    def reset(self, key: Array) -> State:
        return jnp.zeros((), jnp.int32)

    def observe(self, state: State) -> Array:
        return jnp.zeros((), jnp.int32)

    def regret(self, state: State, action: Array) -> Array:
        return largest(self.means(state)) - pick(self.means(state), action)

    def means(self, state: State) -> Array:
        """Return the mean reward of each arm."""
        if isinstance(self.arms, int):
            raise InputError("This bandit's arms are not drawn yet. Use env.instance(key).")
        return jnp.asarray(self.arms)

    @abc.abstractmethod
    def _draw(self, key: Array, shape: tuple[int]) -> Array:
        """Draw the means of one run's arms."""


class GaussianBandit(Bandit):
    """Arms with normal rewards. By default, Sutton and Barto's ten-armed testbed.

    Attributes:
        arms: Their means; or their number, and then each run draws its own.
        noise: The standard deviation of a reward.
        centre, spread: The mean and the standard deviation of the means that a run draws.
    """

    noise: Real = field(1.0, minimum=0)
    centre: Real = field(0.0)
    spread: Real = field(1.0, minimum=0)

    def step(self, key: Array, state: State, action: Array) -> Step:
        reward = pick(self.means(state), action) + self.noise * normals(key, 1)[0]
        return Step(state, reward, jnp.asarray(True))

    def _draw(self, key: Array, shape: tuple[int]) -> Array:
        return self.centre + self.spread * jax.random.normal(key, shape)


class BernoulliBandit(Bandit):
    """Arms that pay 1 or 0.

    Attributes:
        arms: Their chances; or their number, and then each run draws its own uniformly.
    """

    arms: Any = _arms_field(0, 1)

    def step(self, key: Array, state: State, action: Array) -> Step:
        wins = uniform(key, float) < pick(self.means(state), action)
        return Step(state, wins.astype(float), jnp.asarray(True))

    def _draw(self, key: Array, shape: tuple[int]) -> Array:
        return jax.random.uniform(key, shape)


class DriftingBandit(GaussianBandit):
    """Normal arms whose means each take a random walk. By default, Sutton and Barto's exercise 2.5.

    Attributes:
        drift: The standard deviation of each mean's move after every pull.
    """

    spread: Real = field(0.0, minimum=0)
    drift: Real = field(0.01, minimum=0)

    def reset(self, key: Array) -> Array:
        return jnp.zeros(self.action_space.n)

    def reset_if(self, done: Array, key: Array, state: Array) -> Array:
        return state  # The arms go on drifting from one pull to the next.

    def step(self, key: Array, state: Array, action: Array) -> Step:
        moves = self.drift * normals(branches(key, 1)[0], len(state))
        return super().step(key, state, action)._replace(state=state + moves)

    def means(self, state: Array) -> Array:
        return super().means(state) + state
