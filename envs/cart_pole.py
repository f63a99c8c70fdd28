"""Balancing a pole on a cart."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.sampling import uniforms
from jaxrl.core.settings import Real, field, positive_field
from jaxrl.core.spaces import Box, Discrete
from jaxrl.core.trigonometry import sine_and_cosine

_TRACK = 2.4
_TILT = math.radians(12)
_SEEN = [2 * _TRACK, math.inf, 2 * _TILT, math.inf]


class CartPoleState(NamedTuple):
    position: Array
    velocity: Array
    angle: Array  # from upright
    angular_velocity: Array


class CartPole(Env):
    """Push a cart left or right to keep its pole up: Gymnasium's CartPole-v1.

    Every step pays 1, the last included. The episode ends once the pole leans by more than 12° or
    the cart is more than 2.4 from the centre (Barto, Sutton and Anderson, 1983).
    """

    gravity: Real = field(9.8)
    cart_mass: Real = positive_field(1.0)
    pole_mass: Real = positive_field(0.1)
    half_length: Real = positive_field(0.5)
    force: Real = field(10.0)
    time_step: Real = positive_field(0.02)
    time_limit: int | None = field(500, static=True)

    observation_space = Box([-bound for bound in _SEEN], _SEEN)
    action_space = Discrete(2)
    action_labels = ("left", "right")

    def reset(self, key: Array) -> CartPoleState:
        return CartPoleState(*(0.1 * draw - 0.05 for draw in uniforms(key, 4)))

    def step(self, key: Array, state: CartPoleState, action: Array) -> Step:
        sin, cos = sine_and_cosine(state.angle)
        mass = self.cart_mass + self.pole_mass
        lever = self.pole_mass * self.half_length / mass
        push = jnp.where(action == 1, self.force / mass, -self.force / mass)
        push += lever * state.angular_velocity**2 * sin
        spin = (self.gravity * sin - cos * push) / (4 / 3 * self.half_length - lever * cos**2)
        rates = state.velocity, push - lever * spin * cos, state.angular_velocity, spin
        state = CartPoleState(*(x + self.time_step * v for x, v in zip(state, rates, strict=True)))
        fallen = (abs(state.position) > _TRACK) | (abs(state.angle) > _TILT)
        return Step(state, jnp.ones_like(state.angle), fallen)

    def observe(self, state: CartPoleState) -> Array:
        return jnp.stack(state)
