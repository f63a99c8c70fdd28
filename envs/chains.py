"""Small chains of states, each built to show one thing about prediction or exploration."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Step
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.keys import unrolled
from jaxrl.core.sampling import normals
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete


class RandomWalk(FiniteEnv):
    """Drift left or right from the middle until either end (Sutton and Barto, example 6.2).

    The two ends are states 0 and `states` + 1. There is one action. The walk of the book's example
    7.1 has 19 states and a `left_reward` of −1.
    """

    states: int = count_field(5)
    left_reward: Real = field(0.0)
    right_reward: Real = field(1.0)
    time_limit: int | None = field(None, static=True)

    usual_discount = 1.0
    action_space = Discrete(1)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.states + 2)

    def starts(self) -> Starts:
        return Starts([(self.states + 1) // 2])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        inside = (state > 0) & (state <= self.states)
        after = state + inside * jnp.array([-1, 1], jnp.int32)
        left, right = after == 0, after > self.states
        reward = inside * (left * self.left_reward + right * self.right_reward)
        return Outcomes(jnp.full(2, 0.5), after, reward, left | right)


class MaximisationBias(FiniteEnv):
    """End for nothing, or go left to noisy choices that lose (Sutton and Barto, example 6.7).

    In state 0, action 0 goes left to state 1 and action 1 ends the episode. In state 1, every
    action ends it with a normal reward. The model holds that reward's mean.
    """

    actions: int = count_field(10, minimum=2)
    mean: Real = field(-0.1)
    noise: Real = field(1.0, minimum=0)
    time_limit: int | None = field(2, static=True)

    usual_discount = 1.0
    observation_space = Discrete(2)

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.actions)

    def action_mask(self, state: Array) -> Array:
        return (state == 1) | (jnp.arange(self.actions) < 2)

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        reward = jnp.where(state == 1, self.mean, 0)
        return Outcomes(1.0, jnp.ones_like(state), reward, (state == 1) | (action != 0))

    def step(self, key: Array, state: Array, action: Array) -> Step:
        step = super().step(key, state, action)  # With one outcome, this draws nothing.
        noise = jnp.where(state == 1, self.noise * normals(key, 1)[0], 0)
        return step._replace(reward=step.reward + noise)


class RiverSwim(FiniteEnv):
    """Drift left to a small reward, or fight the current to a large one (Strehl and Littman, 2008).

    Swimming right gains a state with probability 0.3 and loses one with 0.1. At the right bank it
    stays, and is paid, with probability 0.3. The swim starts in state 1 or 2, and never ends.
    """

    states: int = count_field(6, minimum=3)
    left_reward: Real = field(5.0)
    right_reward: Real = field(10_000.0)
    time_limit: int | None = field(None, static=True)

    usual_discount = 0.95
    action_space = Discrete(2)
    action_labels = ("left", "right")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.states)

    def starts(self) -> Starts:
        return Starts([1, 2])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        moves, last = jnp.array([-1, 0, 1], jnp.int32), self.states - 1
        swimming = jnp.where(state == last, jnp.array([0.7, 0, 0.3]), jnp.array([0.1, 0.6, 0.3]))
        reward = jnp.where((state == last) & (moves == 1), self.right_reward, 0)
        return Outcomes(
            jnp.where(action == 1, swimming, moves == -1),
            jnp.clip(state + moves, 0, last),
            jnp.where(action == 1, reward, (state == 0) * self.left_reward),
        )


class DeepSea(FiniteEnv):
    """Sink through a square grid, where only going right at every step pays (Osband et al., 2019).

    Each step goes down a row, and left or right. Going right costs `cost` / `size`, and doing so
    every time finds 1. Which action goes right differs from cell to cell, as `seed` decides. So
    acting at random finds the treasure once in 2 ** `size` episodes.
    """

    size: int = count_field(10, minimum=2, maximum=40_000)
    cost: Real = field(0.01)
    seed: int = count_field(0, minimum=0)

    usual_discount = 1.0
    action_space = Discrete(2)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.size**2)

    @property
    def time_limit(self) -> int:
        return self.size

    def starts(self) -> Starts:
        return Starts([0])

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        row, column, last = state // self.size, state % self.size, self.size - 1
        right = action == self.rightward_action(state)
        moved = jnp.clip(column + jnp.where(right, 1, -1), 0, last)
        after = jnp.minimum(row + 1, last) * self.size + moved
        reward = right * ((column == last) - self.cost / self.size)
        return Outcomes(1.0, after, reward, row == last)

    def rightward_action(self, state: Array) -> Array:
        """Return the action that goes right in a cell."""
        key = jax.random.wrap_key_data(jnp.uint32([self.seed, state]), impl="threefry2x32")
        return (jax.random.bits(unrolled(key), (), jnp.uint32) >> 31).astype(jnp.int32)
