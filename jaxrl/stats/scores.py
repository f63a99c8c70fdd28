"""What each run scored, how much it counts, and whether it failed."""

from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from jaxrl.core.errors import InputError, suggest

Over = Literal["end", "all"]

POLICY_VALUE = "policy_value"
_EXACT = ("regret", "suboptimality", "value_error", "exploitability")
_NOT_METRICS = ("episodes", "steps")
_WEIGHTS = {"return": "episodes", "length": "episodes", "reward": "steps"}


class Sample(NamedTuple):
    """Numbers with a `seed` dimension. One that is to be left out has a weight of 0."""

    values: xr.DataArray
    weights: xr.DataArray
    failed: xr.DataArray  # bool, for each run


def metric_names(results: xr.Dataset) -> list[str]:
    """Return the recorded metrics that have one number at each point."""
    if not isinstance(results, xr.Dataset) or not {"episodes", "diverged"} <= results.keys():
        raise InputError(
            "Expected the whole of what sweep returned, or a selection such as "
            f'results.sel(agent="a"), not a {type(results).__name__}.'
        )
    if "seed" not in results.dims:
        raise InputError("These results have no seed dimension. To keep one seed, use seed=[n].")
    dimensions = set(results["episodes"].dims)
    names = (str(name) for name, values in results.items() if set(values.dims) == dimensions)
    return [name for name in names if name not in _NOT_METRICS]


def time_dimension(results: xr.Dataset) -> str:
    """Return what the points count: "step", "episode" or "iteration"."""
    return next(name for name in ("step", "episode", "iteration") if name in results.coords)


def is_comparable(results: xr.Dataset, metric: str) -> bool:
    """Tell whether a metric means the same for every setting."""
    discounts = np.ravel(results.get("metric_discount", 0))
    exact = metric in (*_EXACT, POLICY_VALUE)
    return not exact or len(np.unique(discounts[~np.isnan(discounts)])) <= 1


def is_cost(metric: str, lower_is_better: bool | None = None) -> bool:
    """Tell whether less of a metric is better: by default, of the exact ones and of "length"."""
    return metric in (*_EXACT, "length") if lower_is_better is None else lower_is_better


def scores(results: xr.Dataset, metric: str = "return", *, over: Over = "end") -> xr.DataArray:
    """Return each run's score, or NaN if it failed. `over` is that of `summary`."""
    values, _, failed = of_runs(results, metric, over)
    return values.where(~failed).rename(metric)


def at_points(results: xr.Dataset, metric: str) -> Sample:
    """Return a metric at every point, with the episodes or steps that each number stands for."""
    known = metric_names(results)
    if "suboptimality" in known and POLICY_VALUE not in known:
        known.append(POLICY_VALUE)
        if metric == POLICY_VALUE:
            results = results.assign({metric: -results["suboptimality"] + results["optimum"]})
    if metric not in known:
        raise InputError(f'These results have no metric "{metric}". {suggest(metric, known)}')
    if (time := time_dimension(results)) not in results.dims:
        results = results.assign(
            {
                name: results[name].expand_dims(time, -1)
                for name in {metric, *_NOT_METRICS} & {*results}
            }
        )
    values, failed = (
        results[metric].astype(float),
        results["diverged"] | results.get("unfinished", False),
    )
    counts = results.get(_WEIGHTS.get(metric), xr.ones_like(values))
    return Sample(values, counts.where(~failed & values.notnull(), 0), failed)


def of_runs(results: xr.Dataset, metric: str, over: Over) -> Sample:
    """Return one number for each run. A run that has none has failed."""
    values, weights, failed = at_points(results, metric)
    if over not in ("end", "all"):
        raise InputError(f'over must be "end" or "all", not {over!r}.')
    time = time_dimension(results)
    last = -(-values.sizes[time] // 10) if metric in _WEIGHTS else 1
    span = {time: slice(-last if over == "end" else 0, None)}
    values, weights = values.isel(span), weights.isel(span)
    if metric not in _WEIGHTS:  # Here NaN is no empty window, but a number that is missing.
        failed = failed | values.isnull().any(time)
    weight = weights.sum(time)
    score = (values.where(weights > 0, 0) * weights).sum(time, skipna=False) / weight
    failed = failed | score.isnull()
    return Sample(score, weight.where(~failed, 0), failed)


def require_comparable(results: xr.Dataset, metric: str) -> None:
    """Refuse to rank by a metric that means different things for different settings."""
    if not is_comparable(results, metric):
        raise InputError(
            f'"{metric}" was measured at different discounts, so these settings cannot be ranked '
            "by it. Sweep with one metric_discount."
        )
