"""A model as a flat list of outcomes: the form that every way in is turned into, and checked in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.precision import is_traced, library_for

SUM_TOLERANCE = 1e-5  # Room for probabilities that were worked out in float32.
MAX_PAIRS = 500_000_000
_MOST_ROUNDING = 0.025

Blame = Callable[[np.ndarray], tuple[str, str]]
"""Given the numbers of some outcomes, say where they stand and which state and action they have."""


class Listing(NamedTuple):
    """One entry for each outcome. Only the probabilities and rewards may be traced."""

    state: Any
    action: Any
    next_state: Any
    probability: Any
    reward: Any
    terminated: Any

    def select(self, which: Any) -> "Listing":
        """Return some of the outcomes."""
        return Listing(*(column[which] for column in self))


def checked(listing: Listing, states: int, actions: int, blame: Blame) -> Listing:
    """Return a listing with its rows renormalised, after refusing what cannot be a model.

    A state without outcomes is terminal, so whatever leads to one is marked as terminating.
    """
    if not len(listing.state):
        raise InputError("A model needs at least one outcome.")
    if states * actions > MAX_PAIRS:
        raise InputError(
            f"{states:,} states with {actions:,} distinct actions make more than {MAX_PAIRS:,} "
            "pairs. Let states share the names of their actions."
        )

    def refuse(wrong: np.ndarray, values: Any, cause: str) -> None:
        for first in np.flatnonzero(wrong)[:1]:
            place, row = blame(np.array([first]))
            raise InputError(f"{place}: {cause.format(row=row, value=values[first])}.")

    after, probability, reward = listing.next_state, listing.probability, listing.reward
    refuse((after < 0) | (after >= states), after, "{row} leads to {value}, which is no state")
    if not is_traced(reward):
        refuse(~np.isfinite(reward), reward, "a reward of {row} is {value}, not a finite number")
    rows = listing.state.astype(np.int64) * actions + listing.action
    sums = sums_by(rows, probability, states * actions)[rows]
    if is_traced(probability):
        sound = (probability >= 0) & (abs(sums - 1) < _MOST_ROUNDING)
        probability = jax.numpy.where(sound, probability / sums, np.nan)
    else:
        refuse(~(probability >= 0), probability, "a probability of {row} is {value}")
        for first in _beyond_rounding(rows, probability, sums)[:1]:
            place, row = blame(np.flatnonzero(rows == rows[first]))
            raise InputError(
                f"{place}: the probabilities of {row} sum to {sums[first]:.6g}, not 1."
            )
        probability = probability / sums
    terminal = np.bincount(listing.state, minlength=states) == 0
    listing = listing._replace(
        probability=probability, terminated=listing.terminated | terminal[after]
    )
    return listing if is_traced(probability) else listing.select(probability > 0)


def _beyond_rounding(rows: np.ndarray, probability: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the outcomes of rows whose sum is further from 1 than their typed digits explain."""
    suspect = np.flatnonzero(~(abs(sums - 1) <= SUM_TOLERANCE))
    typed, gap = np.minimum(probability[suspect], 2), abs(sums[suspect] - 1) + 1e-12
    groups = np.unique(rows[suspect], return_inverse=True)[1]
    # A row is taken to be rounded to the most decimals that it shows, and to at least two.
    decimals = 2 + sum(
        np.bincount(groups, abs(typed - typed.round(count)) > 3e-8) > 0 for count in range(2, 8)
    )
    slack = np.minimum(np.bincount(groups) * 0.5 * 10.0**-decimals, _MOST_ROUNDING)[groups]
    # A gap as large as every outcome is a lost or a repeated line.
    smaller = (np.bincount(groups, typed > gap) > 0)[groups]
    return suspect[~((gap < slack) & smaller)]


def sums_by(groups: Any, values: Any, count: int) -> Any:
    """Add up the values of each of `count` groups."""
    if is_traced((groups, values)):
        return jax.ops.segment_sum(values, groups, count)
    return np.bincount(groups, values, count)


def numbers(name: str, values: Any) -> Any:
    """Return `values` as a float array: NumPy float64 unless they are traced."""
    try:
        return library_for(values).asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
