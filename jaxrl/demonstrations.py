"""What an expert saw and did."""

from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced, library_for
from jaxrl.core.spaces import FiniteSpace
from jaxrl.planning.beliefs import possible_steps


class Demonstrations(eqx.Module):
    """Steps of some episodes, each episode's together and in order.

    Attributes:
        episode: int[steps]. Only where it changes matters.
        observation, action: Stacked along a first axis.
        mask: bool[steps, actions], if the allowed actions are known.
        rows: int[steps]: where each is in the file, if they were read from one.
    """

    episode: Any = eqx.field(converter=lambda given: library_for(given).asarray(given))
    observation: Any = eqx.field(converter=lambda given: library_for(given).asarray(given))
    action: Any = eqx.field(converter=lambda given: library_for(given).asarray(given))
    mask: Any = None
    rows: Any = None

    def __check_init__(self) -> None:
        parts = jax.tree.leaves(self)
        lengths = {np.shape(part)[:1] for part in parts}
        if len(lengths) > 1 or lengths & {(), (0,)} or self.episode.ndim != 1:
            shapes = ", ".join(str(np.shape(part)) for part in parts)
            raise InputError(
                f"Demonstrations need one or more steps, in parts of one length: {shapes}."
            )
        if any(part.dtype.kind not in "biuf" for part in parts):
            raise InputError("Demonstrations hold numbers. jaxrl.read translates a file's labels.")

    @classmethod
    def of(cls, steps: Transition) -> Self:
        """Return the episodes of a rollout, of one environment or of several."""
        library, done = library_for(steps), steps.done
        done = library.concatenate([done[:-1], library.ones_like(done[-1:])])

        def in_order(part: Any) -> Any:
            part = library.asarray(part)
            return part if done.ndim == 1 else part.swapaxes(0, 1).reshape(-1, *part.shape[2:])

        observation, action, mask, ends = jax.tree.map(
            in_order, (steps.observation, steps.action, steps.mask, done)
        )
        return cls(ends.cumsum() - ends, observation, action, mask)

    @property
    def done(self) -> Any:
        """Whether each step is its episode's last."""
        changes = self.episode[1:] != self.episode[:-1]
        return library_for(changes).concatenate([changes, np.ones(1, bool)])

    def require_possible(self, env: Env, model: MDP | None = None) -> None:
        """Refuse a step that the environment, or its model, could not give. Traced ones pass."""
        name, concrete = type(env).__name__, not is_traced(self)
        for kind, space in (("observation", env.observation_space), ("action", env.action_space)):
            values = getattr(self, kind)
            if values.shape[1:] != space.shape:
                raise InputError(
                    f"Each {kind} of {name} has shape {space.shape}, but those of the "
                    f"demonstrations have {values.shape[1:]}."
                )
            if concrete:
                is_finite = isinstance(space, FiniteSpace)
                inside = (
                    exactly(jax.vmap(space.contains), values) if is_finite else np.isfinite(values)
                )
                self._refuse(
                    ~inside.reshape(len(values), -1).all(axis=1), f"{name} has no such {kind}"
                )
        if concrete and self.mask is not None:
            allowed = self.mask[np.arange(len(self.mask)), self.action.astype(int)]
            self._refuse(~allowed, "the action is not allowed there")
        if concrete and model is not None and not is_traced(model):
            actions, begins = self.action.astype(np.int32), np.roll(self.done, 1)
            shown, allowed = exactly(possible_steps, model, self.observation, actions, begins)
            first = (shown & allowed).argmin()
            cause = (
                "no episode begins there" if begins[first] else "the step before cannot lead there"
            )
            cause = "the action is not allowed there" if shown[first] else cause
            self._refuse(~(shown & allowed), f"in the model {cause}")

    def _refuse(self, wrong: Any, cause: str) -> None:
        for index in np.flatnonzero(wrong)[:1]:
            step = index - np.flatnonzero(np.roll(self.done, 1)[: index + 1])[-1]
            place = (
                f"Episode {self.episode[index]}, step {step}"
                if self.rows is None
                else f"Row {self.rows[index]}"
            )
            raise InputError(
                f"{place} of the demonstrations has observation {self.observation[index]} and "
                f"action {self.action[index]}, but {cause}."
            )
