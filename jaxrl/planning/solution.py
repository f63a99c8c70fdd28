"""What planners return."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.precision import library_for
from jaxrl.core.spaces import FiniteSpace
from jaxrl.policies.tabular import TabularPolicy, TimedPolicy


class Found(NamedTuple):
    """What a solver found, before derivatives are attached."""

    values: Any  # float[states]
    error_bound: Any
    converged: Any
    iterations: Any
    actions: Any  # int[states]. Only at discount 1, where a greedy action may never end.
    moving: Any  # bool[states]: where the value is finite and comes from going on to the end


class Evaluation(eqx.Module):
    """The values of a policy, by the rows of the model.

    With a horizon, `values` and `action_values` have a first axis for the steps taken so far.

    Attributes:
        values: float[states].
        action_values: float[states, actions], with −inf for masked actions.
        start_value: The mean value of the first state.
        error_bound: No finite value is further than this from the truth, rounding included.
        converged: Whether `error_bound` meets the tolerance, and no value is +inf or NaN.
        iterations: How many rounds the method took.
    """

    values: Any
    action_values: Any
    start_value: Any
    error_bound: Any
    converged: Any
    iterations: Any

    @property
    def unbounded(self) -> Any:
        """Whether some state can collect reward without limit, which takes a discount of 1."""
        axes = range(np.ndim(self.start_value), self.values.ndim)
        return (self.values == np.inf).any(axis=tuple(axes))


class Solution(Evaluation):
    """The optimal values, and a policy that earns them to within `error_bound`.

    Attributes:
        actions: int[states], the action that `policy` takes in each row, or its likeliest.
    """

    actions: Any
    _soft_policy: Any = eqx.field(repr=False)  # float[states, actions], at a temperature
    _observed: Any = eqx.field(repr=False)
    _space: FiniteSpace = eqx.field(static=True, repr=False)

    @property
    def policy(self) -> TabularPolicy | TimedPolicy:
        """The optimal policy. It runs on the model and on the environment that was tabulated."""
        library, by_row, observed = library_for(self), self._soft_policy, self._observed
        if by_row is None:
            by_row = library.eye(self.action_values.shape[-1])[self.actions]
        table = by_row
        if observed is not None:
            rows = library.argsort(observed)
            first = library.searchsorted(observed[rows], library.arange(self._space.n))
            table = by_row[..., rows[library.minimum(first, len(rows) - 1)], :]
            if library is np and not np.allclose(table[..., observed, :], by_row):
                raise InputError(
                    "States that look alike need different actions here, so no policy of the "
                    "observations is this optimum. Its actions by row are in .actions."
                )
        timed = self.values.ndim - np.ndim(self.start_value) == 2
        return (TimedPolicy if timed else TabularPolicy)(table, self._space)
