"""Moving a policy or a value function with any optax optimiser."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxrl.core.constants import map_trained
from jaxrl.core.errors import InputError
from jaxrl.core.precision import strongly_typed
from jaxrl.core.settings import Real, Schedule, field
from jaxrl.core.vectors import norm_above
from jaxrl.schedules import value_of


class Fit(NamedTuple):
    """A policy or a value function on its way through an optimiser."""

    parameters: Any
    optimiser_state: Any
    updates: Array  # int[]


class Descent(NamedTuple):
    """An agent's optimiser, with its settings. In each method, `steps` is for a schedule."""

    optimiser: Callable[..., Any]
    step_size: Real | Schedule
    max_gradient_norm: Real = None

    def begin(self, parameters: Any) -> Fit:
        """Return parameters with a fresh state for the optimiser."""
        parameters = strongly_typed(parameters)
        state = strongly_typed(self._at(0).init(parameters))
        return Fit(parameters, state, jnp.zeros((), jnp.int32))

    def descend(self, fit: Fit, loss: Callable[[Any], Array], steps: Array) -> Fit:
        """Take one step down `loss`, a function of the parameters."""
        value, gradient = jax.value_and_grad(loss)(fit.parameters)
        return self.move(fit, gradient, steps, value=value, value_fn=loss)

    def ascend(self, fit: Fit, direction: Any, steps: Array) -> Fit:
        """Take one step along a direction of improvement, a pytree like the parameters."""
        return self.move(fit, optax.tree.scale(-1, direction), steps)

    def move(self, fit: Fit, gradient: Any, steps: Array, **loss: Any) -> Fit:
        """Take one step against `gradient`. A line search also needs `value` and `value_fn`."""
        if self.max_gradient_norm is not None:
            # The norm that optax clips by overflows, and has no derivative at 0.
            norm = norm_above(ravel_pytree(gradient)[0], self.max_gradient_norm)
            gradient = optax.tree.scale(self.max_gradient_norm / norm, gradient)
        given = gradient, fit.optimiser_state, fit.parameters
        try:
            changes, state = self._at(steps).update(*given, grad=gradient, **loss)
        except TypeError as error:
            if loss or "value" not in str(error):
                raise
            raise InputError(
                "This optimiser needs the value of a loss, and this agent has only a direction."
            ) from error
        parameters = map_trained(optax.apply_updates, fit.parameters, changes)
        return Fit(parameters, state, fit.updates + 1)

    def _at(self, steps: Any) -> optax.GradientTransformationExtraArgs:
        factory = self.optimiser
        if getattr(inspect.signature(factory).parameters.get("eps_root"), "default", None) == 0:
            # Adam's √v has no derivative at 0, which would make a gradient through training NaN.
            factory = functools.partial(factory, eps_root=1e-20)
        optimiser = factory(value_of(self.step_size, steps).astype(float))
        if not isinstance(optimiser, optax.GradientTransformation):
            raise InputError(f"optimiser must return an optax optimiser, not {optimiser!r}.")
        return optax.with_extra_args_support(optimiser)


def optimiser_field(default: Callable[..., Any] | None) -> Any:
    """Declare a static function from a step size to an optax optimiser."""

    def convert(factory: Any) -> Any:
        if isinstance(factory, optax.GradientTransformation):
            raise InputError(
                "optimiser must be a function of the step size, so that this can be swept. Give "
                "optimiser=optax.adam and step_size=0.01, not optax.adam(0.01)."
            )
        if not callable(factory) and factory is not default:
            raise InputError(f"optimiser must be a function such as optax.adam, not {factory!r}.")
        return factory

    return field(default, static=True, converter=convert, kw_only=True)
