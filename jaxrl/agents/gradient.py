"""What every agent that learns through an optax optimiser shares."""

from collections.abc import Callable
from typing import Any

import optax

from jaxrl.agents.base import Agent
from jaxrl.core.settings import Real, Schedule, field
from jaxrl.optimisers import Descent, optimiser_field


class GradientAgent(Agent):
    """An agent that moves parameters with an optax optimiser.

    Attributes:
        step_size: A number, or a schedule over environment steps.
        discount: γ.
        optimiser: A function from the step size to an optimiser, such as `optax.adam`.
        max_gradient_norm: A longer gradient is cut to this length. None leaves it.
    """

    step_size: Real | Schedule = field(0.01, minimum=0, scheduled=True)
    discount: Real = field(0.99, minimum=0, maximum=1)
    optimiser: Callable[..., Any] = optimiser_field(optax.adam)
    max_gradient_norm: Real = field(None, minimum=1e-12, optional=True, kw_only=True)

    @property
    def descent(self) -> Descent:
        """What moves the parameters."""
        return Descent(self.optimiser, self.step_size, self.max_gradient_norm)
