"""Keeping a lane behind another car."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.sampling import normals, uniforms
from jaxrl.core.settings import Real, field, positive_field
from jaxrl.core.spaces import Box
from jaxrl.core.trigonometry import sine_and_cosine
from jaxrl.core.vectors import clip, entries

_TOP_SPEED, _SIGHT, _WIDEST = 40.0, 100.0, 20.0


class DrivingState(NamedTuple):
    speed: Array
    gap: Array  # to the car ahead
    offset: Array  # to the right of the lane's centre


class Driving(Env):
    """Steer, accelerate and brake to keep a lane behind another car.

    It shows the speed, the gap, and the distances to the left and right edges, in metres and
    seconds. An action is the steering (−1 is left), the accelerator and the brake.

    A step pays 1 / (1 + e), where e is the sum of the squares of two errors: the offset as a share
    of half the lane, and the gap's distance from `safe_gap` as a share of half of that. Leaving the
    lane or hitting the car costs `crash_cost` and ends the episode. So, for nothing, does falling
    100 m behind.

    Attributes:
        steering: The heading, in radians from the line of the road, at full lock.
        camber: The heading that the slope of the road adds.
        drag: The share of its speed that the car loses each second.
        noise: Scales the gusts and the other car's changes of pace.
    """

    lane_width: Real = field(4.0, minimum=1, maximum=_WIDEST)
    lead_speed: Real = field(20.0, minimum=0, maximum=_TOP_SPEED)
    safe_gap: Real = field(30.0, minimum=1, maximum=_SIGHT / 2)
    acceleration: Real = field(4.0)
    braking: Real = field(8.0)
    drag: Real = field(0.05, minimum=0)
    steering: Real = field(0.1)
    camber: Real = field(0.01)
    noise: Real = field(0.2, minimum=0)
    crash_cost: Real = field(10.0)
    time_step: Real = positive_field(0.1)
    time_limit: int | None = field(200, static=True)

    observation_space = Box(0, [_TOP_SPEED, _SIGHT, _WIDEST, _WIDEST])
    action_space = Box([-1, 0, 0], 1)

    def reset(self, key: Array) -> DrivingState:
        speed, gap, offset = (draw - 0.5 for draw in uniforms(key, 3))
        return DrivingState(
            clip(self.lead_speed * (1 + speed / 2), 0, _TOP_SPEED),
            self.safe_gap * (1 + gap),
            self.lane_width * offset / 2,
        )

    def step(self, key: Array, state: DrivingState, action: Array) -> Step:
        space, seconds, edge = self.action_space, self.time_step, self.lane_width / 2
        wheel, accelerator, brake = map(clip, entries(action), space.low, space.high)
        gust, surge = entries(self.noise * seconds**0.5 * normals(key, 2))
        push = self.acceleration * accelerator - self.braking * brake - self.drag * state.speed
        speed = clip(state.speed + seconds * push, 0, _TOP_SPEED)
        sideways, forwards = sine_and_cosine(self.steering * wheel + self.camber)
        gap = state.gap + seconds * (self.lead_speed - speed * forwards) + surge
        offset = state.offset + seconds * speed * sideways + gust

        crashed = (gap <= 0) | (abs(offset) >= edge)
        error = (offset / edge) ** 2 + (2 * gap / self.safe_gap - 2) ** 2
        reward = jnp.where(crashed, -self.crash_cost, 1 / (1 + error))
        state = DrivingState(speed, clip(gap, 0, _SIGHT), clip(offset, -edge, edge))
        return Step(state, reward, crashed | (gap >= _SIGHT))

    def observe(self, state: DrivingState) -> Array:
        edge = self.lane_width / 2
        return jnp.stack([state.speed, state.gap, edge + state.offset, edge - state.offset])
