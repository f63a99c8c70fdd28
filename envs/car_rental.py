"""Jack's car rental: example 4.2 of Sutton and Barto."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import poisson

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import Real, count_field, field
from jaxrl.core.spaces import Discrete


class CarRental(FiniteEnv):
    """Move cars overnight between two lots, to meet the next day's Poisson demand.

    The state is first × (capacity + 1) + second, for the cars in the two lots, which start half
    full. Action a moves a − `most_moved` cars from the first lot to the second. No Poisson tail is
    cut off. A reward is the mean income of the days that end in that next state, so values are
    exact but rewards vary less than the income does.
    """

    first_requests: Real = field(3.0, minimum=0)
    second_requests: Real = field(4.0, minimum=0)
    first_returns: Real = field(3.0, minimum=0)
    second_returns: Real = field(2.0, minimum=0)
    rent: Real = field(10.0)
    moving_cost: Real = field(2.0)
    capacity: int = count_field(20, maximum=50)
    most_moved: int = count_field(5, minimum=0, maximum=50)
    time_limit: int | None = field(None, static=True)

    usual_discount: ClassVar[float] = 0.9

    @property
    def observation_space(self) -> Discrete:
        return Discrete((self.capacity + 1) ** 2)

    @property
    def action_space(self) -> Discrete:
        return Discrete(2 * self.most_moved + 1)

    @property
    def action_labels(self) -> tuple[int, ...]:
        return tuple(range(-self.most_moved, self.most_moved + 1))

    def starts(self) -> Starts:
        return Starts([self.capacity // 2 * (self.capacity + 2)])

    def action_mask(self, state: Array) -> Array:
        first, second = jnp.divmod(state, self.capacity + 1)
        moved = jnp.asarray(self.action_labels)
        return (moved <= first) & (-moved <= second)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        first, second = jnp.divmod(state, self.capacity + 1)
        moved = action - self.most_moved
        chance, rented = self._day(first - moved, self.first_requests, self.first_returns)
        other_chance, other_rented = self._day(
            second + moved, self.second_requests, self.second_returns
        )
        income = self.rent * (rented[:, None] + other_rented[None])
        return Outcomes(
            jnp.outer(chance, other_chance).ravel(),
            jnp.arange(self.observation_space.n),
            income.ravel() - self.moving_cost * abs(moved),
        )

    def _day(self, cars: Array, requests: Real, returns: Real) -> tuple[Array, Array]:
        """For each count of cars at night, return its probability and the mean number rented."""
        cars, counts = jnp.clip(cars, 0, self.capacity), jnp.arange(self.capacity + 1)
        left = (cars - counts)[:, None]
        rented = self._capped(requests, counts, cars)[:, None]
        joint = rented * self._capped(returns, counts[None] - left, self.capacity - left)
        chance = joint.sum(axis=0)
        return chance, (counts[:, None] * joint).sum(axis=0) / jnp.where(chance > 0, chance, 1)

    def _capped(self, mean: Real, count: Array, cap: Array) -> Array:
        """Return the probability that a Poisson number, limited to `cap`, is `count`."""
        exactly = poisson.pmf(jnp.arange(self.capacity + 1), mean)
        at_least = jnp.maximum(1 - jnp.cumsum(exactly) + exactly, 0)
        return jnp.where(
            (count < 0) | (count > cap), 0, jnp.where(count == cap, at_least[count], exactly[count])
        )
