"""What planners return."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced
from jaxrl.core.spaces import FiniteSpace
from jaxrl.policies.tabular import TabularPolicy


class Evaluation(eqx.Module):
    """The values of a policy, by the rows of the model.

    Attributes:
        values: float[states].
        action_values: float[states, actions], with −inf for masked actions.
        start_value: The mean value of the first state.
        error_bound: No value is further than this from the truth, rounding included.
        converged: Whether `error_bound` meets the tolerance.
        iterations: How many rounds the method took.
    """

    values: Any
    action_values: Any
    start_value: Any
    error_bound: Any
    converged: Any
    iterations: Any


class Solution(Evaluation):
    """The optimal values, and a policy that earns them to within `error_bound`.

    Attributes:
        actions: int[states], the action that `policy` takes in each row.
    """

    actions: Any
    _observed: Any = eqx.field(repr=False)
    _space: FiniteSpace = eqx.field(static=True, repr=False)

    @property
    def policy(self) -> TabularPolicy:
        """The optimal policy. It runs on the model and on the environment that was tabulated."""
        library: Any = jnp if is_traced(self) else np
        actions, observed = self.actions, self._observed
        if observed is not None:
            rows = library.argsort(observed)
            first = library.searchsorted(observed[rows], library.arange(self._space.n))
            actions = actions[..., rows[library.minimum(first, len(rows) - 1)]]
            if library is np and (actions[..., observed] != self.actions).any():
                raise InputError(
                    "States that look alike need different actions here, so no policy of the "
                    "observations is this optimum. Its actions by row are in .actions."
                )
        chosen = library.eye(self.action_values.shape[-1])[actions]
        return TabularPolicy(chosen.astype(self.values.dtype), self._space)


def start_value(mdp: MDP, values: Array) -> Array:
    """Return the mean of `values` over the first state."""
    rows, probability = mdp.starts()
    return values[rows].mean() if probability is None else (probability * values[rows]).sum()
