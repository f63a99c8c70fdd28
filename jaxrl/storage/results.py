"""Gathering the records of a sweep into a labelled dataset."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import psutil

from jaxrl.core.errors import InputError

if TYPE_CHECKING:
    import xarray

KEEPABLE = ("policy", "state")
KEPT_LEAF = "kept leaf "  # Followed by its number, this names a record.
MAX_METRIC_BYTES = 2**31 - 4  # What a NetCDF variable holds.

Label = float | str | None


class Layout(NamedTuple):
    """Which runs a sweep has, and what they are called."""

    axes: list[str]  # what has a dimension of its own
    listed: list[str] | None  # the paths of a list of settings, which share one dimension
    labels: list[tuple[Label, ...]]  # for each setting: along the axes, then at the listed paths
    seeds: np.ndarray
    unit: str
    positions: np.ndarray  # int[points]
    variables: list[str]
    exact: dict[str, list[float]]  # for each setting: the optimum, and the like
    attributes: dict[str, Any]


class Block(NamedTuple):
    """What some runs recorded."""

    settings: np.ndarray  # int[runs]: numbers in a layout
    seeds: np.ndarray  # int[runs]: places in its seeds
    records: dict[str, np.ndarray]  # each [runs, ...]


def require_room(runs: int, bytes_per_run: Sequence[int], kept_bytes: int = 0) -> None:
    """Refuse results that would be too large to hold, or to save. Each metric has a size."""
    size, free = runs * sum(bytes_per_run) + kept_bytes, psutil.virtual_memory().available
    if size > free:
        cause = f"and {free / 2**30:,.1f} GiB of memory is free"
    elif runs * max(bytes_per_run) > MAX_METRIC_BYTES:
        cause = "and a file holds up to 2 GiB of one metric"
    else:
        return
    raise InputError(
        f"The results of {runs:,} runs would take {size / 2**30:,.1f} GiB, {cause}. Use fewer "
        "points, seeds or settings."
    )


class Results:
    """The records of a sweep, filled in as its blocks finish.

    Attributes:
        done: bool[settings, seeds].
    """

    def __init__(
        self, layout: Layout, keep: str | None, builders: Sequence[Callable[..., Any]]
    ) -> None:
        """Start with nothing done. Each setting has a builder of what it keeps from its leaves."""
        self.layout, self._keep, self._builders = layout, keep, builders
        self._sizes, self._coordinates, self._cells = _arrange(layout)
        self._shape = math.prod(self._sizes.values()), len(layout.seeds)
        self._columns = {keep: np.full(self._shape, None)} if keep else {}
        self.done = np.zeros((len(layout.labels), len(layout.seeds)), bool)

    def write(self, block: Block) -> None:
        """Take in a block. A run that is there already stays as it is."""
        new = ~self.done[block.settings, block.seeds]
        settings, seeds = block.settings[new], block.seeds[new]
        for name in {*self.layout.variables, "unfinished"}:
            rows = block.records[name]
            if name not in self._columns:
                blank = np.nan if rows.dtype.kind == "f" else name == "unfinished"
                self._columns[name] = np.full(self._shape + rows.shape[1:], blank, rows.dtype)
            self._columns[name][self._cells[settings], seeds] = rows[new]
        if self._keep:
            leaves = [rows for name, rows in block.records.items() if name.startswith(KEPT_LEAF)]
            for row, setting, seed in zip(np.flatnonzero(new), settings, seeds, strict=True):
                tree = self._builders[setting]([leaf[row] for leaf in leaves])
                self._columns[self._keep][self._cells[setting], seed] = tree
        self.done[settings, seeds] = True

    def dataset(self) -> "xarray.Dataset":
        """Return everything. A run that is not done is NaN, and flagged as unfinished."""
        import xarray

        layout, grid = self.layout, tuple(self._sizes.values())
        names = layout.variables + ["unfinished"] * bool(self._columns["unfinished"].any())
        variables: dict[str, Any] = {}
        for name in names + [self._keep] * bool(self._keep):
            column = self._columns[str(name)]
            extra = [f"{name}_axis_{number}" for number in range(column.ndim - 3)]
            dimensions = [*self._sizes, *["seed", layout.unit, *extra][: column.ndim - 1]]
            variables[str(name)] = dimensions, column.reshape(grid + column.shape[1:])
        for name, values in layout.exact.items():
            cells = np.full(self._shape[0], np.nan)
            cells[self._cells] = values
            variables[name] = list(self._sizes), cells.reshape(grid)
        coordinates = self._coordinates | {"seed": layout.seeds, layout.unit: layout.positions}
        return xarray.Dataset(variables, coordinates, layout.attributes)


def _arrange(layout: Layout) -> tuple[dict[str, int], dict[str, Any], np.ndarray]:
    """Return the size of each dimension, the coordinates, and the flat cell of each setting."""
    count = len(layout.axes)
    keys: dict[str, Any] = {
        name: [row[n] for row in layout.labels] for n, name in enumerate(layout.axes)
    }
    listed: dict[str, Any] = (
        {} if layout.listed is None else {"setting": [row[count:] for row in layout.labels]}
    )
    sizes, coordinates = {}, dict[str, Any]()
    cells = np.zeros(len(layout.labels), int)
    for name, column in [*keys.items(), *listed.items()]:
        places = {key: place for place, key in enumerate(dict.fromkeys(column))}
        sizes[name] = len(places)
        cells = cells * len(places) + np.array([places[key] for key in column])
        coordinates[name] = _coordinate(list(places)) if name in keys else np.arange(len(places))
    distinct = zip(*dict.fromkeys(listed.get("setting", ())), strict=True)
    for path, labels in zip(layout.listed or (), distinct, strict=True):
        coordinates[path] = "setting", _coordinate(labels)
    return sizes, coordinates, cells


def _coordinate(labels: Sequence[Any]) -> np.ndarray:
    """Return numbers or, if there is any other label, text. None is a path that was left out."""
    if any(isinstance(label, str) for label in labels):
        return np.array(["" if label is None else str(label) for label in labels])
    column = np.array([np.nan if label is None else label for label in labels])
    too_wide = column.dtype.kind == "i" and abs(column).max() >= 2**31  # For NetCDF.
    return column.astype(float) if too_wide else column
