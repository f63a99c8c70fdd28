"""Learning curves."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from jaxrl import stats
from jaxrl.plot import style
from jaxrl.stats.estimates import as_table
from jaxrl.stats.intervals import Statistic


def learning_curves(
    results: xr.Dataset,
    metric: str = "return",
    *,
    settings: pd.DataFrame | None = None,
    statistic: Statistic = "mean",
    coverage: float | None = None,
    optimum: float | bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a statistic over seeds against time, with its 95% band, for some settings.

    Args:
        results: What `sweep` returned.
        metric, statistic, coverage: As `stats.summary` has them.
        settings: Rows of `stats.summary` or `stats.tuned` to draw. By default all, or the best ten.
        optimum: Where to draw a dashed line. By default, at the best that the metric can be, if
            the results know that.
        ax: Where to draw. By default, a new figure.
    """
    stats.metric_names(results)
    time, title = stats.time_dimension(results), None
    if settings is None:
        settings = as_table(results[["diverged"]].any("seed"))
        if (count := len(settings)) > style.MAX_LINES:
            settings = stats.summary(results, metric, statistic=statistic).head(style.MAX_LINES)
            title = f"best {len(settings)} of {count:,}"
    ax = style.new_axes(ax)
    entries, optima = list[tuple[Any, str]](), dict[float, list[Any]]()
    for setting in settings.index.to_frame().to_dict("records"):
        chosen = results.sel({name: x for name, x in setting.items() if name in results.dims})
        curve = stats.curve(chosen, metric, statistic=statistic, coverage=coverage)
        # Where only some windows hold the end of an episode, the line joins those.
        curve = curve.isel({time: np.isfinite(curve[statistic].values)})
        [line] = ax.plot(
            curve[time], curve[statistic], lw=1.5, marker="." * (curve.sizes[time] == 1)
        )
        ax.fill_between(
            curve[time], curve["low"], curve["high"], color=line.get_color(), alpha=0.2, lw=0
        )
        names = [
            n
            for n in setting
            if n in results.coords and n != "setting" and len(np.unique(results[n])) > 1
        ]
        entries.append(
            (line, style.setting_label({n: setting[n] for n in names}, int(curve["failed"])))
        )
        best = style.optimum_of(chosen, metric) if optimum is True else optimum
        if best is not None and best is not False and np.isfinite(best):
            optima.setdefault(float(best), []).append(line.get_color())
    for number, (height, colours) in enumerate(optima.items()):
        colour = colours[0] if len(colours) == 1 < len(optima) else "black"
        entries.append(
            (ax.axhline(height, color=colour, **style.OPTIMUM), "optimum" * (number == 0))
        )
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    return style.finish(ax, entries, f"{time}s", style.metric_label(metric, statistic), title)
