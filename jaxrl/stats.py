"""Means over seeds, with intervals, and the ranking of settings."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from jaxrl.core.errors import InputError, suggest

_EXACT = ("regret", "suboptimality", "value_error")
_NOT_METRICS = ("episodes", "steps")
_WEIGHTS = {"return": "episodes", "length": "episodes", "reward": "steps"}


def metric_names(results: xr.Dataset) -> list[str]:
    """Return the metrics that have one number at each point."""
    dimensions = set(results["episodes"].dims)
    names = (str(name) for name, values in results.items() if set(values.dims) == dimensions)
    return [name for name in names if name not in _NOT_METRICS]


def time_dimension(results: xr.Dataset) -> str:
    """Return what the points count: "step", "episode" or "iteration"."""
    return next(name for name in ("step", "episode", "iteration") if name in results.dims)


def is_comparable(results: xr.Dataset, metric: str) -> bool:
    """Tell whether a metric means the same for every setting."""
    return metric not in _EXACT or len(np.unique(results.get("metric_discount", 0))) == 1


def curve(results: xr.Dataset, metric: str = "return", *, level: float = 0.95) -> xr.Dataset:
    """Return the `mean`, `low` and `high` of a metric over seeds, at each point of each setting.

    Episodes are pooled, so a run counts by how many it ended. Runs that diverged or did not finish
    are left out, and counted in `failed`.
    """
    values, weights = _weighted(results, metric)
    failed = _failed(results)
    return _interval(values, weights.where(~failed, 0), level).assign(failed=failed.sum("seed"))


def summary(
    results: xr.Dataset,
    metric: str = "return",
    *,
    over: Literal["end", "all"] = "end",
    lower_is_better: bool | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Return a row for each setting, best first, with `mean`, `low`, `high`, `runs` and `failed`.

    A run fails if it diverged, did not finish or has no score. A setting with more failures never
    ranks above one with fewer. The best row was picked on the same seeds that score it, so its mean
    is a little optimistic.

    Args:
        results: What `sweep` returned.
        metric: The metric to score by.
        over: "end" scores the last point, or the last tenth of the points for "return", "length"
            and "reward". "all" scores the mean over every point.
        lower_is_better: By default, true of the exact metrics and of "length".
        level: The confidence of the interval.
    """
    values, weights = _weighted(results, metric)
    if over not in ("end", "all"):
        raise InputError(f'over must be "end" or "all", not {over!r}.')
    if not is_comparable(results, metric):
        raise InputError(
            f'"{metric}" was measured at different discounts, so these settings cannot be ranked '
            "by it. Sweep with one metric_discount."
        )
    time = time_dimension(results)
    last = -(-results.sizes[time] // 10) if metric in _WEIGHTS else 1
    span = {time: slice(-last if over == "end" else 0, None)}
    values, weights = values.isel(span), weights.isel(span)
    weight = weights.sum(time)
    score = (values.where(weights > 0, 0) * weights).sum(time, skipna=False) / weight
    failed = _failed(results) | score.isnull()
    scores = _interval(score, weight.where(~failed, 0), level)
    scores = scores.assign(runs=results.sizes["seed"], failed=failed.sum("seed"))
    scores = scores.reset_coords(drop=True)
    table = scores.to_dataframe() if scores.dims else scores.expand_dims("run").to_dataframe()
    if lower_is_better is None:
        lower_is_better = metric in (*_EXACT, "length")
    return table.sort_values(["failed", "mean"], ascending=[True, lower_is_better], kind="stable")


def _weighted(results: xr.Dataset, metric: str) -> tuple[xr.DataArray, xr.DataArray]:
    if metric not in (known := metric_names(results)):
        raise InputError(f'These results have no metric "{metric}". {suggest(metric, known)}')
    values = results[metric].astype(float)
    if metric == "reward" and "steps" not in results:
        return values, xr.ones_like(values)
    return values, results[_WEIGHTS[metric]] if metric in _WEIGHTS else xr.ones_like(values)


def _failed(results: xr.Dataset) -> xr.DataArray:
    return results["diverged"] | results.get("unfinished", False)


def _interval(values: xr.DataArray, weights: xr.DataArray, level: float) -> xr.Dataset:
    """Student's t interval for a ratio of sums, with seeds as the independent units."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level}.")
    values, count, whole = (
        values.where(weights > 0, 0),
        (weights > 0).sum("seed"),
        weights.sum("seed"),
    )
    mean = (values * weights).sum("seed", skipna=False) / whole
    spread = ((weights * (values - mean)) ** 2).sum("seed") * count / (count - 1)
    reach = stdtrit(count - 1, (1 + level) / 2) * spread**0.5 / whole
    return xr.Dataset({"mean": mean, "low": mean - reach, "high": mean + reach})
