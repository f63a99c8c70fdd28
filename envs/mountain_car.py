"""A car too weak to climb its hill without a run-up (Moore, 1990)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.sampling import uniform
from jaxrl.core.settings import Real, field
from jaxrl.core.spaces import Box, Discrete
from jaxrl.core.trigonometry import cosine
from jaxrl.core.vectors import clip

_LEFT, _RIGHT, _TOP_SPEED = -1.2, 0.6, 0.07


class CarState(NamedTuple):
    position: Array
    velocity: Array


class _Valley(Env):
    force: Real = field(0.001)
    gravity: Real = field(0.0025)
    goal: Real = field(0.5, minimum=_LEFT, maximum=_RIGHT)

    observation_space = Box([_LEFT, -_TOP_SPEED], [_RIGHT, _TOP_SPEED])

    def reset(self, key: Array) -> CarState:
        return CarState(0.2 * uniform(key, float) - 0.6, jnp.zeros((), float))

    def observe(self, state: CarState) -> Array:
        return jnp.stack(state)

    def _drive(self, state: CarState, throttle: Array) -> tuple[CarState, Array]:
        """Return the next state, and whether it is at the goal."""
        pull = throttle * self.force - self.gravity * cosine(3 * state.position)
        velocity = clip(state.velocity + pull, -_TOP_SPEED, _TOP_SPEED)
        position = clip(state.position + velocity, _LEFT, _RIGHT)
        velocity = jnp.where((position <= _LEFT) & (velocity < 0), 0, velocity)
        return CarState(position, velocity), (position >= self.goal) & (velocity >= 0)


class MountainCar(_Valley):
    """Rock a car out of a valley, at 1 a step: Gymnasium's MountainCar-v0."""

    time_limit: int | None = field(200, static=True)

    action_space = Discrete(3)
    action_labels = ("left", "coast", "right")

    def step(self, key: Array, state: CarState, action: Array) -> Step:
        state, arrived = self._drive(state, jnp.asarray(action, float) - 1)
        return Step(state, jnp.full_like(state.position, -1), arrived)


class MountainCarContinuous(_Valley):
    """Rock a car out of a valley on little fuel: Gymnasium's MountainCarContinuous-v0.

    The goal pays `bonus`. A step costs `fuel_cost` times the square of the action before clipping.
    """

    force: Real = field(0.0015)
    goal: Real = field(0.45, minimum=_LEFT, maximum=_RIGHT)
    bonus: Real = field(100.0)
    fuel_cost: Real = field(0.1)
    time_limit: int | None = field(999, static=True)

    action_space = Box(-1, 1, (1,))

    def step(self, key: Array, state: CarState, action: Array) -> Step:
        state, arrived = self._drive(state, clip(action[0], -1, 1))
        return Step(state, self.bonus * arrived - self.fuel_cost * action[0] ** 2, arrived)
