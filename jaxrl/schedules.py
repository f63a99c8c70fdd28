"""Step sizes, epsilons and temperatures that change as a run goes on.

A schedule is a pytree, so its numbers can be swept: `"exploration.epsilon.end"`.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Real, Schedule, field, settings

__all__ = ["CountBased", "Exponential", "Linear", "Schedule", "counts_visits", "value_of"]


class Linear(Schedule):
    """Moves from `start` to `end` in a straight line over `steps` steps, and stays there."""

    start: Real = field(1.0)
    end: Real = field(0.0)
    steps: Real = field(100_000.0, minimum=1)

    @property
    def extremes(self) -> tuple[Real, ...]:
        return self.start, self.end

    def __call__(self, step: Array, visits: Array | None = None) -> Array:
        progress = jnp.minimum(jnp.asarray(step, float) / self.steps, 1)
        return (1 - progress) * self.start + progress * self.end


class Exponential(Schedule):
    """Starts at `start` and halves its distance from `end` every `half_life` steps."""

    start: Real = field(1.0)
    end: Real = field(0.0)
    half_life: Real = field(10_000.0, minimum=1)

    @property
    def extremes(self) -> tuple[Real, ...]:
        return self.start, self.end

    def __call__(self, step: Array, visits: Array | None = None) -> Array:
        remaining = jnp.exp2(-jnp.asarray(step, float) / self.half_life)
        return remaining * self.start + (1 - remaining) * self.end


class CountBased(Schedule):
    """Is `start` / nᵖ on the n-th visit, where p is `power`.

    A step size counts visits to the state and action, so the defaults give the sample average.
    An epsilon or a temperature counts visits to the state.
    """

    start: Real = field(1.0)
    power: Real = field(1.0, minimum=0)

    @property
    def counts_visits(self) -> bool:
        return True

    @property
    def extremes(self) -> tuple[Real, ...]:
        return self.start, 0.0

    def __call__(self, step: Array, visits: Array | None = None) -> Array:
        if visits is None:
            raise InputError("CountBased needs visit counts, which only tabular agents keep.")
        return self.at_count(jnp.asarray(visits, float) + 1)

    def at_count(self, count: Array) -> Array:
        """Return `start` / `count` ** `power`, exactly at a power of 1, and faster than `**` is."""
        return self.start / count * jnp.exp((1 - self.power) * jnp.log(count))


def value_of(setting: Real | Schedule, step: Array | int, visits: Array | None = None) -> Array:
    """Return the present value of a setting that is either a number or a schedule."""
    if isinstance(setting, Schedule):
        return setting(jnp.asarray(step), visits)
    return jnp.asarray(setting)


def counts_visits(setting: Real | Schedule) -> bool:
    """Tell whether a setting needs visit counts."""
    return isinstance(setting, Schedule) and setting.counts_visits


def schedules_count_visits(agent: Any) -> bool:
    """Tell whether any setting of an agent needs visit counts."""
    return any(counts_visits(value) for _, value in settings(agent))
