"""Statistics of runs, with their intervals. Arrays are [cells, runs], and cells are independent.

A resample is a count for each run, and each statistic is linear in the sorted values given those
counts. So all cells are resampled by one matrix product, where `scipy.stats.bootstrap` would copy
and sort every resample of every cell.
"""

import bisect
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from scipy import special

from jaxrl.core.errors import InputError, suggest

Statistic = Literal["mean", "median", "iqm"]
Resampled = Callable[[np.ndarray], np.ndarray]
"""From counts of [resamples, runs] to a statistic of [cells, resamples]."""

RESAMPLES = 2000
_CHUNK = 2**23  # numbers


def estimate(
    values: np.ndarray, weights: np.ndarray, statistic: str, level: float, coverage: float | None
) -> np.ndarray:
    """Return a statistic, and the ends of its interval: [3, cells]. Only a mean heeds weights."""
    if statistic not in (known := ("mean", "median", "iqm")):
        raise InputError(f'There is no statistic "{statistic}". {suggest(str(statistic), known)}')
    require_share("level", level)
    if coverage is not None:
        _require_enough(values.shape[1], require_share("coverage", coverage), level)
    order = np.argsort(np.where(weights > 0, values, np.nan))  # What is left out comes last.
    values, weights = (np.take_along_axis(array, order, 1) for array in (values, weights))
    found, sizes = np.full((3, len(values)), np.nan), (weights > 0).sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for cells in np.array_split(alike, -(-len(alike) * RESAMPLES // _CHUNK)):
            ranked = values[cells, :size]
            resampled = (
                pooled_mean(ranked, weights[cells, :size])
                if statistic == "mean"
                else _central(ranked, statistic)
            )
            if coverage is None:
                found[:, cells] = bootstrap(resampled, size, level)
                continue
            found[0, cells] = resampled(np.ones((1, size)))[:, 0]
            if rank := _tolerance_rank(size, coverage, level):
                found[1:, cells] = ranked[:, rank - 1], ranked[:, -rank]
    return found


def bootstrap(resampled: Resampled, runs: int, level: float) -> np.ndarray:
    """Return a statistic, and the ends of its percentile interval: [3, cells].

    With few runs the plain interval is too narrow, so it is stretched about the estimate by the
    ratio of Student's interval to the normal one. The resamples are the same in every call.
    """
    centre = resampled(np.ones((1, runs)))[:, 0]
    if runs < 2:
        return np.stack([centre, *np.full((2, len(centre)), np.nan)])
    drawn = np.sort(np.hstack([resampled(counts) for counts in _resamples(runs)]))
    rank, upper = int((1 - level) / 2 * RESAMPLES), (1 + level) / 2
    ends = drawn[:, [rank, -1 - rank]].T
    stretch = special.stdtrit(runs - 1, upper) / special.ndtri(upper) * (runs / (runs - 1)) ** 0.5
    with np.errstate(invalid="ignore"):
        stretched = centre + stretch * (ends - centre)
    return np.vstack([centre, np.where(np.isfinite(centre), stretched, ends)])


def pooled_mean(values: np.ndarray, weights: np.ndarray) -> Resampled:
    """Return the ratio of two sums, in which a run counts by its weight."""
    # About a value of the cell's own, so that equal runs give exactly an interval of no width.
    origin = np.nan_to_num(values[:, :1], posinf=0, neginf=0)
    return lambda counts: (
        origin + _combine((values - origin) * weights, counts) / (weights @ counts.T)
    )


def require_share(name: str, share: float) -> float:
    """Return a number between 0 and 1."""
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"{name} must be between 0 and 1, not {share!r}.")
    return share


def _central(ranked: np.ndarray, statistic: str) -> Resampled:
    """Return the mean of the middle of the runs, as `np.median` or `scipy.stats.trim_mean` has."""
    runs = ranked.shape[1]
    cut = (runs - 1) // 2 if statistic == "median" else runs // 4
    origin = np.nan_to_num(ranked[:, runs // 2, None], posinf=0, neginf=0)

    def resampled(counts: np.ndarray) -> np.ndarray:
        inside = np.diff(np.clip(counts.cumsum(axis=1), cut, runs - cut), prepend=cut)
        return origin + _combine(ranked - origin, inside) / (runs - 2 * cut)

    return resampled


def _combine(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return `values @ counts.T`, in which an infinite value with a count of 0 is 0."""
    sums = np.where(np.isinf(values), 0, values) @ counts.T
    for infinity in np.unique(values[np.isinf(values)]):
        with np.errstate(invalid="ignore"):
            sums += np.where((values == infinity) @ counts.T > 0, infinity, 0)
    return sums


def _resamples(runs: int) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(0)
    for rows in np.array_split(
        np.arange(RESAMPLES), min(-(-RESAMPLES * runs // _CHUNK), RESAMPLES)
    ):
        drawn = (
            generator.integers(runs, size=(len(rows), runs)) + runs * np.arange(len(rows))[:, None]
        )
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def _tolerance_rank(runs: int, coverage: float, level: float) -> int:
    """Return the greatest k for which the kth least and greatest runs enclose `coverage`, or 0.

    Whatever the distribution, the share between them is Beta(runs − 2k + 1, 2k) (Wilks, 1941).
    """
    ranks = np.arange(1, runs // 2 + 1)
    return int((special.betaincc(runs - 2 * ranks + 1, 2 * ranks, coverage) >= level).sum())


def _require_enough(runs: int, coverage: float, level: float) -> None:
    if not _tolerance_rank(runs, coverage, level):
        enough = bisect.bisect(
            range(2, 2**40), level, key=lambda n: special.betaincc(n - 1, 2, coverage)
        )
        raise InputError(
            f"To enclose {coverage:g} of runs with a confidence of {level:g} takes {enough + 2:,} "
            f"seeds, and there are {runs}. Run more, or ask for less coverage."
        )
