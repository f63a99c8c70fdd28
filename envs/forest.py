"""The forest management problem of the MDP toolboxes."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete


class Forest(FiniteEnv):
    """Let a forest grow older at the risk of fire, or cut it for its wood.

    The state is the age. Cutting pays 1, but nothing at age 0.

    Attributes:
        states: The number of ages.
        wait_reward: What waiting pays at the oldest age (r1 in the toolboxes).
        cut_reward: What cutting pays at the oldest age (r2).
        fire: The probability, each year, of a fire that takes the age back to 0 (p).
    """

    states: int = count_field(3, minimum=2)
    wait_reward: Real = field(4.0)
    cut_reward: Real = field(2.0)
    fire: Real = field(0.1, minimum=0, maximum=1)
    time_limit: int | None = field(None, static=True)

    usual_discount: ClassVar[float] = 0.9
    action_space = Discrete(2)
    action_labels = ("wait", "cut")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.states)

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        cut, oldest = action == 1, state == self.states - 1
        reward = jnp.where(
            oldest, jnp.where(cut, self.cut_reward, self.wait_reward), cut & (state > 0)
        )
        grown = jnp.where(cut, 0, jnp.minimum(state + 1, self.states - 1))
        return Outcomes(jnp.stack([1 - self.fire, self.fire]), jnp.stack([grown, 0]), reward)
