"""Curves and ranked tables of a statistic over seeds."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl.stats import intervals
from jaxrl.stats.intervals import Statistic
from jaxrl.stats.scores import Over, Sample, at_points, is_cost, of_runs, require_comparable


def curve(
    results: xr.Dataset,
    metric: str = "return",
    *,
    statistic: Statistic = "mean",
    level: float = 0.95,
    coverage: float | None = None,
) -> xr.Dataset:
    """Return a statistic over seeds, with `low` and `high`, at each point of each setting.

    Runs that failed are left out, and counted in `failed`. The arguments are those of `summary`.
    """
    return over_seeds(at_points(results, metric), statistic, level, coverage)


def summary(
    results: xr.Dataset,
    metric: str = "return",
    *,
    statistic: Statistic = "mean",
    over: Over = "end",
    lower_is_better: bool | None = None,
    level: float = 0.95,
    coverage: float | None = None,
) -> pd.DataFrame:
    """Return a row for each setting, best first: the statistic, `low`, `high`, `runs` and `failed`.

    A run fails if it diverged, did not finish or has no score. A setting with more failures never
    ranks above one with fewer. The best row was picked on the seeds that score it, so its score is
    optimistic; `tuned` gives one that is not.

    Args:
        results: What `sweep` returned, or a selection of it.
        metric: A recorded metric, or "policy_value": the optimum less the suboptimality.
        statistic: "mean", which pools the episodes of all runs, or the "median" or the
            interquartile mean, "iqm", of the runs' own scores.
        over: "end" scores the last point, or the last tenth of the points for "return", "length"
            and "reward". "all" scores the mean over every point.
        lower_is_better: By default, true of the exact metrics and of "length".
        level: The confidence of the interval, which is a bootstrap over seeds.
        coverage: Give a tolerance interval instead: one that holds this share of single runs.
    """
    sample = of_runs(results, metric, over)
    require_comparable(results, metric)
    table = as_table(over_seeds(sample, statistic, level, coverage))
    return ranked(table, statistic, is_cost(metric, lower_is_better))


def over_seeds(sample: Sample, statistic: str, level: float, coverage: float | None) -> xr.Dataset:
    """Return the statistic of a sample, its interval, and the counts of runs and of failures."""
    values = sample.values.transpose(..., "seed")
    cell, runs = values.isel(seed=0, drop=True), values.sizes["seed"]
    numbers, weights = (
        array.transpose(*values.dims).values.reshape(-1, runs) for array in sample[:2]
    )
    found = intervals.estimate(numbers, weights, statistic, level, coverage)
    columns = {
        name: cell.copy(data=column.reshape(cell.shape))
        for name, column in zip((statistic, "low", "high"), found, strict=True)
    }
    return xr.Dataset(columns | {"runs": runs, "failed": sample.failed.sum("seed")})


def as_table(columns: xr.Dataset) -> pd.DataFrame:
    """Return a row for each setting, labelled by its dimensions and by the paths of a list."""
    columns = columns.drop_vars(
        [name for name, labels in columns.coords.items() if not labels.ndim]
    )
    if not columns.dims:
        return pd.DataFrame({name: np.ravel(column) for name, column in columns.items()})
    order = next(iter(columns.values())).dims
    listed = [name for name in columns.coords if name not in columns.dims]
    table = columns.to_dataframe(order)
    return table.set_index(listed, append=True) if listed else table


def ranked(table: pd.DataFrame, column: str, ascending: bool) -> pd.DataFrame:
    """Put the rows with the fewest failures first, and of those the best."""
    return table.sort_values(["failed", column], ascending=[True, ascending], kind="stable")
