"""Extra rewards that guide a learner and change no optimal policy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts, listed_outcomes
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import Real, field
from jaxrl.core.signatures import require_env
from jaxrl.core.spaces import FiniteSpace
from jaxrl.core.vectors import lookup
from jaxrl.envs.wrapper import Wrapper


def shaped(env: Env, potential: Any, *, discount: Real, scale: Real = 1.0) -> "Shaped":
    """Return `env` with γ Φ(s′) − Φ(s) added to each reward (Ng, Harada and Russell, 1999).

    Φ counts as 0 wherever the learner does not bootstrap, so no optimal policy changes. Metrics
    still report the rewards of `env`. If that is finite, so is the result.

    Args:
        env: The task.
        potential: Φ: a function of the observation, or a number for each of finitely many.
        discount: γ, which must be the learner's.
        scale: Multiplies Φ.
    """
    require_env(env)
    kind = FiniteShaped if isinstance(env, FiniteEnv) else Shaped
    table, function = (None, potential) if callable(potential) else (potential, None)
    return kind(env, discount, scale, table, function)


class Shaped(Wrapper):
    """An environment with potential-based shaping. Get one from `shaped`."""

    discount: Real = field(0.99, minimum=0, maximum=1)
    scale: Real = field(1.0)
    potentials: Real = field(None, optional=True)
    function: Any = field(None, static=True)

    def __check_init__(self) -> None:
        space = self.env.observation_space
        if self.function is None and not isinstance(space, FiniteSpace):
            raise InputError("With these observations, the potential must be a function of them.")
        if self.function is None and (shape := np.shape(self.potentials)) != (space.n,):
            raise InputError(f"The potential must have shape {(space.n,)}, not {shape}.")

    @property
    def task(self) -> Env:
        return self.env.task

    def scored_step(
        self, key: Array, state: State, action: Array, last: Any = False
    ) -> tuple[Step, Array]:
        step, score = self.env.scored_step(key, state, action, last)
        return self._shape(state, Step(*step), last), score

    def require_discount(self, discount: Any) -> None:
        super().require_discount(discount)
        if not is_traced((discount, self.discount)) and abs(discount - self.discount) > 1e-7:
            raise InputError(
                f"The shaping is for a discount of {self.discount:g}, but the learner's is "
                f"{discount:g}. With different ones, shaping changes the optimal policy."
            )

    def _shape(self, state: State, step: Step, last: Any = False) -> Step:
        mask = self.action_mask(step.state)
        ended = jnp.asarray(step.terminated) | last | (mask is not None and ~mask.any())
        ahead = jnp.where(ended, 0, self._potential(step.state))
        return step._replace(reward=step.reward + (self.discount * ahead - self._potential(state)))

    def _potential(self, state: State) -> Array:
        seen = self.observe(state)
        if self.function is not None:
            return self.scale * jnp.asarray(self.function(seen), float)
        return self.scale * lookup(self.potentials, self.env.observation_space.index(seen))


class FiniteShaped(Shaped, FiniteEnv):
    """A shaped environment that keeps its exact model."""

    @property
    def state_count(self) -> int | None:
        return self.env.state_count

    def starts(self) -> Starts:
        return self.env.starts()

    def outcomes(self, state: State, action: Array) -> Outcomes:
        probability, *steps = listed_outcomes(self.env, state, action)
        return Outcomes(probability, *jax.vmap(self._shape, (None, 0))(state, Step(*steps)))
