"""Ways to turn action values into a distribution over actions."""

import abc
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.settings import Configurable, Real, Schedule, field
from jaxrl.core.vectors import each, largest, total
from jaxrl.policies.distributions import Categorical, allowed_actions
from jaxrl.schedules import value_of


class Exploration(Configurable):
    """A rule for acting on action values. Ties share equally, and masked actions get nothing."""

    @abc.abstractmethod
    def __call__(
        self,
        values: ArrayLike,
        mask: ArrayLike | None = None,
        step: Array | int = 0,
        visits: Array | None = None,
    ) -> Categorical:
        """Return the distribution for one state. Only schedules read `step` and `visits`."""


class Greedy(Exploration):
    """Takes a best action."""

    def __call__(
        self,
        values: ArrayLike,
        mask: ArrayLike | None = None,
        step: Array | int = 0,
        visits: Array | None = None,
    ) -> Categorical:
        return EpsilonGreedy(0.0)(values, mask)


class EpsilonGreedy(Exploration):
    """Takes any allowed action with probability `epsilon`, and otherwise a best one."""

    epsilon: Real | Schedule = field(0.1, minimum=0, maximum=1, scheduled=True)

    def __call__(
        self,
        values: ArrayLike,
        mask: ArrayLike | None = None,
        step: Array | int = 0,
        visits: Array | None = None,
    ) -> Categorical:
        values, allowed, top = _candidates(values, mask)
        epsilon = value_of(self.epsilon, step, visits).astype(values.dtype)
        # Unlike ==, this comparison leaves a choice among NaN values.
        best = each(lambda value, may: jnp.where(value < top, 0, may), values, allowed)
        explore, exploit = epsilon / total(allowed), (1 - epsilon) / total(best)
        mixture = each(lambda may, wins: explore * may + exploit * wins, allowed, best)
        return Categorical.from_probabilities(mixture)


class Boltzmann(Exploration):
    """Takes each action in proportion to exp(value / `temperature`). At 0 it is greedy."""

    temperature: Real | Schedule = field(1.0, minimum=0, scheduled=True)

    def __call__(
        self,
        values: ArrayLike,
        mask: ArrayLike | None = None,
        step: Array | int = 0,
        visits: Array | None = None,
    ) -> Categorical:
        values, allowed, top = _candidates(values, mask)
        temperature = value_of(self.temperature, step, visits).astype(values.dtype)
        # Below this, the square in the gradient of the division would underflow.
        cold = temperature < jnp.finfo(values.dtype).tiny ** 0.5
        coldness = 1 / jnp.where(cold, 1, temperature)

        def logit(value: Array, may: Array) -> Array:
            possible = (may > 0) & ~(cold & (value < top))
            gap = jnp.where(possible & ~cold, value - top, 0)
            return jnp.where(possible, gap * coldness, -jnp.inf)

        return Categorical.from_logits(each(logit, values, allowed))


def exploration_field(default: Exploration) -> Any:
    """Declare a setting that holds an exploration rule."""

    def convert(rule: Any) -> Exploration:
        if not isinstance(rule, Exploration):
            raise InputError(
                f"exploration must be a rule such as EpsilonGreedy(0.1), not {rule!r}."
            )
        return rule

    return field(default, converter=convert)


def _candidates(values: ArrayLike, mask: ArrayLike | None) -> tuple[Array, Array, Array]:
    """Return the values as floats, 1 or 0 for whether each is allowed, and the best allowed one."""
    values = jnp.asarray(values)
    values = values.astype(values.dtype if jnp.issubdtype(values.dtype, jnp.floating) else float)
    allowed = each(lambda may: may.astype(values.dtype), allowed_actions(mask, len(values)))
    top = largest(each(lambda value, may: jnp.where(may > 0, value, -jnp.inf), values, allowed))
    return values, allowed, lax.stop_gradient(top)
