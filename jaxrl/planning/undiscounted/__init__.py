"""Planning at discount 1, in NumPy and SciPy.

Without a discount a backup is no contraction, and its residual bounds nothing. Which values are
finite is a question about the model's graph, and the finite ones need exact linear solves.
"""

from typing import Any

import numpy as np

from jaxrl.planning.dynamics import Model
from jaxrl.planning.solution import Found
from jaxrl.planning.undiscounted.chains import Chain
from jaxrl.planning.undiscounted.control import optimise
from jaxrl.planning.undiscounted.graph import Choices

_RELATIVE_ERROR = 1e-6  # With no tolerance given, an answer worse than this has not converged.


def nothing(model: Model, dtype: Any) -> Found:
    """Return a result of the right shapes that holds no answer."""
    states = model.table.dense.state.shape[-1]
    status = np.array(np.inf, dtype), np.array(False), np.zeros((), np.int32)
    return Found(
        np.zeros(states, dtype), *status, np.zeros(states, np.int32), np.ones(states, bool)
    )


def solve(
    model: Model, policy: Any, discount: Any, tolerance: Any, limit: Any, *, visits: bool
) -> Found:
    """Optimise, or evaluate a `policy` of float[actions, states].

    With `visits`, the values are inf where the policy returns for ever, and 0 elsewhere.
    """
    dtype = model.table.dense.probability.dtype
    blank = nothing(model, dtype)
    if discount != 1:  # Under vmap, the other discounts of a batch come here too.
        return blank
    listing = model.table.listing(model.mask)
    if not all(
        np.isfinite(x).all()
        for x in (listing.probability, listing.reward, policy is None or policy)
    ):
        return blank._replace(values=blank.values + np.nan)
    choices = Choices.of(listing, len(blank.values), np.finfo(dtype).eps)
    del listing
    if policy is None:
        rows, outcome, iterations = optimise(choices, int(limit))
        actions = np.where(rows < 0, 0, choices.action[rows]).astype(np.int32)
    else:
        chain, actions, iterations = Chain.mixing(choices, policy), blank.actions, 1
        if visits:
            recurrent, endless = chain.recurrence(model.starts)
            return blank._replace(
                values=np.where(endless, np.inf, 0).astype(dtype), moving=~recurrent
            )
        outcome = chain.evaluate()

    size = np.abs(outcome.values, where=outcome.moving, out=np.zeros(len(actions))).max()
    duration, exact = outcome.duration.max(), outcome.error.max()
    # Numbers that arrive in float32 were rounded before they got here.
    bound = exact + duration * choices.width * choices.eps * (choices.size.max() + size)
    converged = exact <= _RELATIVE_ERROR * max(size, 1) if tolerance is None else bound <= tolerance
    status = np.array(bound, dtype), np.array(converged and (outcome.values < np.inf).all())
    return Found(
        outcome.values.astype(dtype), *status, np.int32(iterations), actions, outcome.moving
    )
