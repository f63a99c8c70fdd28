"""Comparing agents fairly: seed by seed, and with tuning kept apart from scoring."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl.core.errors import InputError, suggest, whole_number
from jaxrl.stats import intervals
from jaxrl.stats.estimates import as_table, ranked, summary
from jaxrl.stats.intervals import Statistic
from jaxrl.stats.scores import Over, is_cost, metric_names, of_runs, require_comparable

_COLUMNS = ("difference", "low", "high", "improvement", "improvement_low", "improvement_high")


def compare(
    first: xr.Dataset,
    second: xr.Dataset,
    metric: str = "return",
    *,
    over: Over = "end",
    lower_is_better: bool | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Compare two selections of results on the seeds that they share.

    Seeds are resampled in pairs, so the luck that both had cancels. There is a row for each setting
    that is left in either selection. The other arguments are those of `summary`.

    Returns:
        `difference`, the first's mean less the second's, with `low` and `high`; and `improvement`,
        the chance that a run of the first beats one of the second (Agarwal et al., 2021), with its
        own. A pair with a failure is left out of the difference and counted in `failed`. For the
        improvement, a failed run is worse than any other.
    """
    intervals.require_share("level", level)
    samples = [of_runs(results, metric, over) for results in (first, second)]
    discounts = [np.ravel(results.get("metric_discount", np.nan)) for results in (first, second)]
    require_comparable(xr.Dataset({"metric_discount": np.concatenate(discounts)}), metric)
    arrays = [*xr.broadcast(*xr.align(*samples[0], *samples[1], join="inner"))]
    for name, size in arrays[0].sizes.items():
        if not size:
            raise InputError(f'The two results have no "{name}" in common, so nothing is paired.')
    arrays = [array.transpose(..., "seed") for array in arrays]
    cell, runs = arrays[0].isel(seed=0, drop=True), arrays[0].sizes["seed"]
    sign = -1 if is_cost(metric, lower_is_better) else 1
    rows = []
    for row in zip(*(array.values.reshape(-1, runs) for array in arrays), strict=True):
        values, weights, failed = (np.stack(row[part::3]) for part in range(3))
        whole = ~failed.any(axis=0)
        difference = _difference(values[:, whole], weights[:, whole], level)
        improvement = _improvement(np.where(failed, -np.inf, sign * values), level)
        rows.append([*difference, *improvement, runs - whole.sum()])
    *found, failures = (cell.copy(data=column.reshape(cell.shape)) for column in np.transpose(rows))
    counts = {"pairs": runs, "failed": failures.astype(int)}
    return as_table(xr.Dataset(dict(zip(_COLUMNS, found, strict=True)) | counts))


def tuned(
    results: xr.Dataset,
    metric: str = "return",
    *,
    by: str | Iterable[str] | None = None,
    tuning_seeds: int | None = None,
    statistic: Statistic = "mean",
    over: Over = "end",
    lower_is_better: bool | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Pick each agent's best setting on some seeds, and return its row of `summary` on the others.

    Args:
        results: What `sweep` returned.
        metric: What to tune for and to score by.
        by: What is not tuned, and so gets a row for each of its values. By default `agent`, `env`
            and the paths into the environment.
        tuning_seeds: How many of the first seeds pick the setting. By default, half.
    """
    metric_names(results)
    if (seeds := results.sizes["seed"]) < 2:
        raise InputError("Tuning and scoring need different seeds, and there is only one.")
    count = seeds // 2 if tuning_seeds is None else tuning_seeds
    count = whole_number("tuning_seeds", count, maximum=seeds - 1)
    picking, scoring = (
        summary(
            results.isel(seed=part),
            metric,
            statistic=statistic,
            over=over,
            lower_is_better=lower_is_better,
            level=level,
        )
        for part in (slice(count), slice(count, None))
    )
    names = [name for name in picking.index.names if name]
    if by is None:
        by = [name for name in names if name == "agent" or name.split(".")[0] == "env"]
    by = [by] if isinstance(by, str) else list(by)
    for name in set(by) - set(names):
        raise InputError(f'These results do not vary "{name}". {suggest(name, names)}')
    best = picking.groupby(level=by, dropna=False).head(1) if by else picking.head(1)
    return ranked(
        scoring[scoring.index.isin(best.index)], statistic, is_cost(metric, lower_is_better)
    )


def _difference(values: np.ndarray, weights: np.ndarray, level: float) -> np.ndarray:
    if not values.size:
        return np.full(3, np.nan)
    means = intervals.pooled_mean(values, weights)
    with np.errstate(invalid="ignore"):  # Two infinite means have no difference.
        return intervals.bootstrap(
            lambda counts: -np.diff(means(counts), axis=0), len(values.T), level
        )[:, 0]


def _improvement(scores: np.ndarray, level: float) -> np.ndarray:
    """Estimate P(X > Y) + P(X = Y) / 2: the Mann-Whitney statistic over the number of pairs."""
    first, second = scores
    order = np.argsort(second)
    below, up_to = (np.searchsorted(second[order], first, side) for side in ("left", "right"))

    def resampled(counts: np.ndarray) -> np.ndarray:
        beaten = np.pad(counts[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = counts * (beaten[:, below] + beaten[:, up_to]) / 2
        return wins.sum(axis=1)[None] / len(first) ** 2

    return intervals.bootstrap(resampled, len(first), level)[:, 0].clip(0, 1)
