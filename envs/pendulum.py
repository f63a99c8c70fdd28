"""Swinging a pendulum up."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.sampling import uniforms
from jaxrl.core.settings import Real, field, positive_field
from jaxrl.core.spaces import Box
from jaxrl.core.trigonometry import sine, sine_and_cosine, wrapped
from jaxrl.core.vectors import clip

_TOP_SPEED = 8.0


class PendulumState(NamedTuple):
    angle: Array  # from upright, between −π and π
    angular_velocity: Array


class Pendulum(Env):
    """Swing a rod up with a weak motor, and hold it there: Gymnasium's Pendulum-v1.

    It shows the cosine and the sine of its angle, and its angular velocity. A step costs
    angle² + 0.1 angular velocity² + 0.001 torque².
    """

    gravity: Real = field(10.0)
    mass: Real = positive_field(1.0)
    length: Real = positive_field(1.0)
    max_torque: Real = positive_field(2.0)
    time_step: Real = positive_field(0.05)
    time_limit: int | None = field(200, static=True)

    observation_space = Box([-1, -1, -_TOP_SPEED], [1, 1, _TOP_SPEED])

    @property
    def action_space(self) -> Box:
        return Box(-self.max_torque, self.max_torque, (1,))

    def reset(self, key: Array) -> PendulumState:
        angle, speed = (2 * draw - 1 for draw in uniforms(key, 2))
        return PendulumState(math.pi * angle, speed)

    def step(self, key: Array, state: PendulumState, action: Array) -> Step:
        angle, speed = state
        torque = clip(action[0], -self.max_torque, self.max_torque)
        cost = wrapped(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        inertia = self.mass * self.length**2 / 3
        spin = 1.5 * self.gravity / self.length * sine(angle) + torque / inertia
        speed = clip(speed + self.time_step * spin, -_TOP_SPEED, _TOP_SPEED)
        state = PendulumState(wrapped(angle + self.time_step * speed), speed)
        return Step(state, -cost, jnp.asarray(False))

    def observe(self, state: PendulumState) -> Array:
        sin, cos = sine_and_cosine(state.angle)
        return jnp.stack([cos, sin, state.angular_velocity])
