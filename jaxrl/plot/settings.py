"""How the score depends on one setting, or on two."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullFormatter

from jaxrl import stats
from jaxrl.core.errors import InputError, suggest
from jaxrl.plot import style
from jaxrl.stats.estimates import as_table
from jaxrl.stats.intervals import Statistic
from jaxrl.stats.scores import Over, is_cost

_NUMBERS_UP_TO = 12  # cells along the longer side


def sensitivity(
    results: xr.Dataset,
    path: str,
    metric: str = "return",
    *,
    statistic: Statistic = "mean",
    over: Over = "end",
    ax: Axes | None = None,
) -> Axes:
    """Draw the score against the setting at `path`, with a line for each of the other settings.

    A list of settings gives points, not lines. A cross marks a setting in which some runs failed.
    The other arguments are those of `stats.summary`.
    """
    table = _scores(results, [path], metric, statistic, over)
    others = [name for name in _varied(results) if name not in (path, "setting")]
    lines = list(table.groupby(others, sort=False)) if others else [((), table)]
    if len(lines) > style.MAX_LINES:
        raise _too_many(results, others)
    ax = style.new_axes(ax)
    place = _placer(ax, "x", results[path].values)
    entries: list[tuple[Any, str]] = []
    joined = "setting" not in results.dims and results[path].dtype.kind in "iuf"
    for labels, rows in lines:
        rows = rows.sort_values(path) if joined else rows
        x, y, low, high = (
            place(rows[path]),
            *(rows[name].to_numpy() for name in (statistic, "low", "high")),
        )
        [line] = ax.plot(x, y, "o-" if joined else "o", lw=1.5, markersize=4)
        if joined:
            ax.fill_between(x, low, high, color=line.get_color(), alpha=0.2, lw=0)
        else:
            ax.vlines(x, low, high, color=line.get_color(), alpha=0.5, lw=1)
        flawed = rows["failed"].to_numpy() > 0
        ax.plot(x[flawed], y[flawed], "x", color="black", markersize=7)
        lost = flawed & np.isnan(y)  # With no score, the cross lies on the axis.
        ax.plot(
            x[lost],
            0 * x[lost],
            "x",
            color=line.get_color(),
            transform=ax.get_xaxis_transform(),
            clip_on=False,
        )
        entries.append(
            (
                line,
                style.setting_label(dict(zip(others, labels, strict=True)), rows["failed"].sum()),
            )
        )
    if "optimum" in table and len(optima := table[[path, "optimum"]].dropna().drop_duplicates()):
        entries.append((_draw_optima(ax, place(optima[path]), optima["optimum"]), "optimum"))
    return style.finish(ax, entries, path, style.metric_label(metric, statistic))


def heat_map(
    results: xr.Dataset,
    x: str,
    y: str,
    metric: str = "return",
    *,
    statistic: Statistic = "mean",
    over: Over = "end",
    ax: Axes | None = None,
) -> Axes:
    """Colour the score at each pair of two settings: the brighter, the better.

    A list of settings gives points, not cells. Hatching or a cross marks a setting in which some
    runs failed. The other arguments are those of `stats.summary`.
    """
    table = _scores(results, [x, y], metric, statistic, over)
    if others := [name for name in _varied(results) if name not in (x, y, "setting")]:
        raise _too_many(results, others)
    ax, colours = style.new_axes(ax, 5.6, 4.2), "viridis_r" if is_cost(metric) else "viridis"
    if "setting" in results.dims:
        across, up = (
            _placer(ax, side, results[n].values)(table[n]) for side, n in (("x", x), ("y", y))
        )
        shades: Any = ax.scatter(across, up, c=table[statistic], cmap=colours, s=40, zorder=2)
        flawed = table["failed"].to_numpy() > 0
        ax.plot(across[flawed], up[flawed], "x", color="tab:red", zorder=3)
    else:
        shades = _draw_cells(ax, results, table.set_index([y, x]), statistic, colours)
    style.finish(ax, [], x, y).grid(visible="setting" in results.dims)
    ax.figure.colorbar(shades, ax=ax).set_label(
        style.metric_label(metric, statistic), parse_math=False
    )
    return ax


def _draw_optima(ax: Axes, x: np.ndarray, heights: pd.Series) -> Any:
    """Draw a line across if the optimum does not depend on the setting, and otherwise marks."""
    if len(np.unique(x)) * heights.nunique() == len(x):
        return [ax.axhline(y, color="black", **style.OPTIMUM) for y in heights.unique()][-1]
    return ax.plot(x, heights, "_", color="black", markersize=14)[0]


def _draw_cells(
    ax: Axes, results: xr.Dataset, table: pd.DataFrame, column: str, colours: str
) -> Any:
    labels = [results[name].values for name in table.index.names]
    labels = [np.sort(axis) if axis.dtype.kind in "iuf" else axis for axis in labels]
    table = table.reindex(pd.MultiIndex.from_product(labels))
    scores, failed = (
        table[name].to_numpy().reshape(*map(len, labels)) for name in (column, "failed")
    )
    image = ax.imshow(scores, cmap=colours, origin="lower", aspect="auto", interpolation="nearest")
    for (row, place), score in np.ndenumerate(scores):
        is_dark = np.isfinite(score) and np.dot(image.to_rgba(score), (0.3, 0.6, 0.1, 0)) < 0.5
        ink = "white" if is_dark else "black"
        if failed[row, place]:
            corner = place - 0.5, row - 0.5
            ax.add_patch(
                Rectangle(corner, 1, 1, fill=False, hatch="///", color=ink, alpha=0.3, lw=0)
            )
        if max(scores.shape) <= _NUMBERS_UP_TO:
            digits = f"{score:,.0f}" if 100 <= abs(score) < 1e6 else f"{score:.3g}"
            lines = [digits] * bool(~np.isnan(score)) + [f"{failed[row, place]} failed"] * bool(
                failed[row, place]
            )
            size = min(9, 60 / scores.shape[1])
            ax.text(place, row, "\n".join(lines), color=ink, ha="center", va="center", size=size)
    for axis, values in zip((ax.yaxis, ax.xaxis), labels, strict=True):
        _name_ticks(axis, values, np.arange(len(values)))
    return image


def _scores(
    results: xr.Dataset, paths: list[str], metric: str, statistic: Statistic, over: Over
) -> pd.DataFrame:
    """Return the summary in the order of the results, with a column for each label."""
    table = stats.summary(results, metric, statistic=statistic, over=over)
    known = [name for name in table.index.names if name not in (None, "setting")]
    for path in paths:
        if path not in known or paths.count(path) > 1:
            rest = [name for name in known if name not in paths]
            raise InputError(
                f'"{path}" is not one more setting that was swept. {suggest(path, rest)}'
            )
    cells, best = results[["diverged"]].any("seed"), style.optimum_of(results, metric)
    cells = as_table(cells if best is None else cells.assign(optimum=best))
    return pd.concat([cells, table], axis=1).reset_index()


def _varied(results: xr.Dataset) -> list[str]:
    return [
        str(name) for name, size in results["diverged"].sizes.items() if size > 1 and name != "seed"
    ]


def _too_many(results: xr.Dataset, names: list[str]) -> InputError:
    example = {names[-1]: results[names[-1]].values[0].item()}
    return InputError(
        f"These results also vary {' and '.join(names)}, which is too much for one picture. Select "
        f"a part, as in results.sel({example})."
    )


def _placer(ax: Axes, side: str, values: np.ndarray) -> Any:
    """Scale an axis to suit some labels, and return the function that places them on it."""
    axis, distinct = getattr(ax, f"{side}axis"), pd.Index(values).unique()
    if values.dtype.kind not in "iuf":
        _name_ticks(axis, distinct, np.arange(len(distinct)))
        return distinct.get_indexer
    ordered = np.sort(distinct.dropna())
    if (
        len(ordered) > 2
        and ordered[0] > 0
        and np.median(ordered) < (2 * ordered[0] + ordered[-1]) / 3
    ):
        ax.set(**{f"{side}scale": "log"})
        if len(ordered) <= 8:
            _name_ticks(axis, ordered, ordered)
            axis.set_minor_formatter(NullFormatter())
    return np.asarray


def _name_ticks(axis: Any, labels: Any, places: np.ndarray) -> None:
    stride = -(-len(labels) // _NUMBERS_UP_TO)
    texts = list(map(style.text_of, labels[::stride]))
    crowded = axis.axis_name == "x" and sum(map(len, texts)) > 50
    slant = {"rotation": 30, "ha": "right"} if crowded else {}
    axis.set_ticks(places[::stride], texts, parse_math=False, **slant)
