"""A double pendulum with a motor at its elbow alone."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.env import Env, Step
from jaxrl.core.sampling import uniforms
from jaxrl.core.settings import Real, field, positive_field
from jaxrl.core.spaces import Box, Discrete
from jaxrl.core.trigonometry import cosine, sine, sine_and_cosine, wrapped
from jaxrl.core.vectors import clip

_SEEN = [1, 1, 1, 1, 4 * math.pi, 9 * math.pi]


class AcrobotState(NamedTuple):
    shoulder: Array  # the upper link's angle, from hanging down
    elbow: Array  # the lower link's angle, from the line of the upper
    shoulder_velocity: Array
    elbow_velocity: Array


class Acrobot(Env):
    """Swing the tip of two links above a line, at 1 a step: Gymnasium's Acrobot-v1.

    It shows the cosine and the sine of each angle, and then both velocities. The last step is free.

    Attributes:
        upper_centre, lower_centre: How far each link's centre of mass is from its joint.
        inertia: Each link's moment of inertia about that centre.
    """

    gravity: Real = field(9.8)
    upper_mass: Real = positive_field(1.0)
    lower_mass: Real = positive_field(1.0)
    upper_length: Real = positive_field(1.0)
    upper_centre: Real = positive_field(0.5)
    lower_centre: Real = positive_field(0.5)
    inertia: Real = positive_field(1.0)
    torque: Real = field(1.0)
    time_step: Real = positive_field(0.2)
    time_limit: int | None = field(500, static=True)

    observation_space = Box([-bound for bound in _SEEN], _SEEN)
    action_space = Discrete(3)
    action_labels = ("back", "coast", "forward")

    def reset(self, key: Array) -> AcrobotState:
        return AcrobotState(*(0.2 * draw - 0.1 for draw in uniforms(key, 4)))

    def step(self, key: Array, state: AcrobotState, action: Array) -> Step:
        moved = self._integrate(state, self.torque * (jnp.asarray(action, float) - 1))
        speeds = (clip(speed, -top, top) for speed, top in zip(moved[2:], _SEEN[4:], strict=True))
        state = AcrobotState(wrapped(moved.shoulder), wrapped(moved.elbow), *speeds)
        raised = -cosine(state.shoulder) - cosine(state.shoulder + state.elbow) > 1
        return Step(state, raised.astype(float) - 1, raised)

    def observe(self, state: AcrobotState) -> Array:
        shoulder, elbow = (sine_and_cosine(angle)[::-1] for angle in state[:2])
        return jnp.stack([*shoulder, *elbow, *state[2:]])

    def _integrate(self, state: AcrobotState, torque: Array) -> AcrobotState:
        """Take one step of the classical Runge-Kutta method, as a loop, which compiles faster."""

        def along(start: AcrobotState, rates: AcrobotState, share: Array) -> AcrobotState:
            return jax.tree.map(lambda x, rate: x + self.time_step * share * rate, start, rates)

        def stage(carry: tuple[AcrobotState, ...], shares: Array) -> tuple[tuple, None]:
            trial, result = carry
            rates = self._rates(trial, torque)
            return (along(state, rates, shares[0]), along(result, rates, shares[1])), None

        shares = jnp.array([[1 / 2, 1 / 6], [1 / 2, 1 / 3], [1, 1 / 3], [0, 1 / 6]])
        return lax.scan(stage, (state, state), shares)[0][1]

    def _rates(self, state: AcrobotState, torque: Array) -> AcrobotState:
        """Solve M(angles) × accelerations = forces, where M is the 2×2 inertia matrix."""
        shoulder, elbow, upper_speed, lower_speed = state
        sin, cos = sine_and_cosine(elbow)
        coupling = self.lower_mass * self.upper_length * self.lower_centre
        lower = self.lower_mass * self.lower_centre**2 + self.inertia
        mixed = lower + coupling * cos
        upper = self.upper_mass * self.upper_centre**2 + self.inertia
        upper += self.lower_mass * self.upper_length**2 + lower + 2 * coupling * cos

        lower_weight = self.lower_mass * self.lower_centre * self.gravity * sine(shoulder + elbow)
        moment = self.upper_mass * self.upper_centre + self.lower_mass * self.upper_length
        at_shoulder = coupling * sin * lower_speed * (lower_speed + 2 * upper_speed)
        at_shoulder -= moment * self.gravity * sine(shoulder) + lower_weight
        at_elbow = torque - coupling * sin * upper_speed**2 - lower_weight

        determinant = upper * lower - mixed**2
        return AcrobotState(
            upper_speed,
            lower_speed,
            (lower * at_shoulder - mixed * at_elbow) / determinant,
            (upper * at_elbow - mixed * at_shoulder) / determinant,
        )
