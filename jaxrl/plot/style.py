"""What the pictures of results share: names, labels, legends and a plain look."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jaxrl.core.errors import printable
from jaxrl.stats.tables import number, short_names

MAX_LINES = 10
OPTIMUM: dict[str, Any] = {"linestyle": "--", "linewidth": 1, "zorder": 1}

_METRICS = {
    "return": "return per episode",
    "length": "steps per episode",
    "reward": "reward per step",
    "regret": "cumulative regret",
    "suboptimality": "suboptimality of the target policy",
    "policy_value": "value of the target policy",
    "value_error": "RMS error of the values",
}
_STATISTICS = {"mean": "", "median": "median ", "iqm": "IQM of "}
_BEST = {"return": "optimal_return", "policy_value": "optimum"}


def new_axes(ax: Axes | None, width: float = 6.4, height: float = 4) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def metric_label(metric: str, statistic: str) -> str:
    """Return what an axis of this metric is called."""
    return _STATISTICS[statistic] + _METRICS.get(metric, printable(metric))


def text_of(value: Any) -> str:
    """Write one label of a setting."""
    value = np.asarray(value).item()
    return number(value) if isinstance(value, float) else printable(str(value))


def setting_label(setting: Mapping[str, Any], failed: int = 0) -> str:
    """Name a setting, and say how many of its runs failed."""
    named = zip(setting, short_names(list(setting)), setting.values(), strict=True)
    parts = [f"{short}=" * (name not in ("agent", "env")) + text_of(x) for name, short, x in named]
    return textwrap.fill(", ".join(parts + [f"{failed} failed"] * bool(failed)), 70)


def optimum_of(results: xr.Dataset, metric: str) -> xr.DataArray | None:
    """Return the best that a metric can be, for each setting, if that is known."""
    if metric in ("suboptimality", "exploitability"):
        return xr.DataArray(0.0)
    return results.get(_BEST.get(metric))


def finish(ax: Axes, entries: Sequence[tuple[Any, str]], x: str, y: str, title: Any = None) -> Axes:
    """Label the axes, and give a legend to the artists that have a name. No text is mathematics."""
    if shown := [entry for entry in entries if entry[1]]:
        options: dict[str, Any] = {"title": title, "frameon": False, "fontsize": "small"}
        if len(shown) > 6:  # That many would cover the lines.
            options |= {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, -0.17),
                "fontsize": "x-small",
            }
            options["ncols"] = 1 + (max(len(label) for _, label in shown) < 50)
        legend = ax.legend(*zip(*shown, strict=True), title_fontsize="small", **options)
        for text in legend.get_texts():
            text.set_parse_math(False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax
