"""The gambler's problem: example 4.3 of Sutton and Barto."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete


class Gambler(FiniteEnv):
    """Stake capital on coin flips until it reaches the goal, which pays 1, or runs out.

    The state is the capital, which starts at half the goal. The action is the stake, from 0 up to
    what the gambler has or still needs.

    Attributes:
        heads: The probability of winning a flip.
    """

    heads: Real = field(0.4, minimum=0, maximum=1)
    goal: int = count_field(100, minimum=2, maximum=20_000)
    time_limit: int | None = field(None, static=True)

    usual_discount: ClassVar[float] = 1.0

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.goal + 1)

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.goal // 2 + 1)

    def starts(self) -> Starts:
        return Starts([self.goal // 2])

    def action_mask(self, state: Array) -> Array:
        most = jnp.minimum(state, self.goal - state)
        return (jnp.arange(self.action_space.n) <= most) & (most > 0)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        capital = jnp.clip(jnp.stack([state + action, state - action]), 0, self.goal)
        won = capital == self.goal
        chances = jnp.stack([self.heads, 1 - self.heads])
        return Outcomes(chances, capital, won.astype(float), won | (capital == 0))
