"""Learning curves."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from jaxrl import stats

_AXIS_LABELS = {
    "return": "return per episode",
    "length": "steps per episode",
    "reward": "reward per step",
    "regret": "cumulative regret",
    "suboptimality": "suboptimality of the target policy",
    "value_error": "RMS error of the values",
}


def learning_curves(
    results: xr.Dataset,
    metric: str = "return",
    *,
    settings: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean of a metric over seeds, with its 95% band, for some settings.

    Args:
        results: What `sweep` returned.
        metric: What to draw.
        settings: Rows of `stats.summary` to draw. By default all, or the best ten of more.
        ax: Where to draw. By default, a new figure.
    """
    curves, time = stats.curve(results, metric), stats.time_dimension(results)
    names = [str(name) for name in curves["failed"].dims]
    if ax is None:
        ax = plt.subplots(figsize=(7, 4.2), layout="constrained")[1]
    title = None
    if not names:
        chosen: list[dict[str, Any]] = [{}]
    else:
        index = curves["failed"].to_series().index if settings is None else settings.index
        if settings is None and len(index) > 10:
            index, title = stats.summary(results, metric).index[:10], f"best 10 of {len(index)}"
        chosen = index.to_frame().to_dict("records")
    lines, labels = [], []
    for setting in chosen:
        one = curves.sel(setting)
        # Where only some windows hold the end of an episode, the line joins those.
        one = one.isel({time: np.isfinite(one["mean"].values)})
        [line] = ax.plot(one[time], one["mean"], linewidth=1.5, marker="." * (one.sizes[time] == 1))
        ax.fill_between(one[time], one["low"], one["high"], color=line.get_color(), alpha=0.2, lw=0)
        lines.append(line)
        labels.append(_label({n: v for n, v in setting.items() if curves.sizes[n] > 1}, one))
    if metric == "suboptimality":
        lines.append(ax.axhline(0, color="black", linestyle="--", linewidth=1))
        labels.append("optimum")
    if shown := [pair for pair in zip(lines, labels, strict=True) if pair[1]]:
        legend = ax.legend(*zip(*shown, strict=True), title=title, frameon=False, fontsize="small")
        for text in legend.get_texts():
            text.set_parse_math(False)
    ax.set_xlabel(f"{time}s")
    ax.set_ylabel(_AXIS_LABELS.get(metric, metric), parse_math=False)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax


def _label(setting: dict[str, Any], curve: xr.Dataset) -> str:
    parts = [
        str(value) if name == "agent" else f"{name}={value}" for name, value in setting.items()
    ]
    failed = int(curve["failed"])
    return ", ".join(parts + [f"{failed} failed"] * (failed > 0))
