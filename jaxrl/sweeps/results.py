"""Gathering the records of a sweep into a labelled dataset."""

import importlib.metadata
import math
import numbers
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.storage import FORMAT_VERSION
from jaxrl.sweeps.grid import Axes
from jaxrl.training.job import Job
from jaxrl.training.plan import Plan

if TYPE_CHECKING:
    import xarray

MAX_RESULT_BYTES = 2**34


def coordinates(axes: Axes) -> dict[str, np.ndarray]:
    """Label each axis with its numbers or, if it holds anything else, with text."""
    labelled = {}
    for path, values in axes.items():
        plain = all(isinstance(value, numbers.Real) for value in values)
        labels = np.array(values if plain else [describe(value) for value in values])
        distinct, counts = np.unique(labels, return_counts=True)
        for label in distinct[counts > 1]:
            raise InputError(f'The grid lists {label} twice for "{path}".')
        labelled[path] = labels
    return labelled


def describe(value: Any) -> str:
    """Write a setting on one line, with its numbers in full."""
    if not isinstance(value, eqx.Module):
        return getattr(value, "__name__", str(value))
    plain = jax.tree.map(lambda leaf: leaf.item() if isinstance(leaf, np.generic) else leaf, value)
    return repr(value) if isinstance(value, MDP) else eqx.tree_pformat(plain, width=10**6)


def require_room(runs: int, bytes_per_run: int) -> None:
    """Refuse results that would be too large to hold."""
    if (size := runs * bytes_per_run) > MAX_RESULT_BYTES:
        raise InputError(
            f"The results of {runs:,} runs would take {size / 2**30:,.0f} GiB, past the limit of "
            f"{MAX_RESULT_BYTES // 2**30} GiB. Use fewer points, seeds or settings."
        )


class Results:
    """The records of a sweep, filled in as its blocks finish."""

    def __init__(self, settings: int, seeds: np.ndarray) -> None:
        self._shape, self._seeds = (settings, len(seeds)), seeds
        self._columns: dict[str, np.ndarray] = {}

    def reserve(self, records: dict[str, Any]) -> None:
        """Make room for records of these shapes, which every group of jobs must agree on."""
        flag = jax.ShapeDtypeStruct((), bool)
        shapes = records | {"diverged": flag, "unfinished": flag}
        require_room(
            math.prod(self._shape), sum(s.size * s.dtype.itemsize for s in shapes.values())
        )
        for name, entry in shapes.items():
            shape = self._shape + entry.shape
            if self._columns.setdefault(name, np.zeros(shape, entry.dtype)).shape != shape:
                raise InputError(f'The metric "{name}" must have one shape for every setting.')

    def write(self, settings: list[int], block: range, records: dict[str, np.ndarray]) -> None:
        """Store a block of a group that holds these settings."""
        jobs, seeds = np.divmod(block, len(self._seeds))
        for name, rows in records.items():
            self._columns[name][[settings[job] for job in jobs], seeds] = rows

    def dataset(
        self,
        labels: dict[str, np.ndarray],
        jobs: list[Job],
        plans: list[Plan],
        about: dict[str, str],
    ) -> "xarray.Dataset":
        """Return everything, with one dimension for each axis of the grid."""
        import xarray

        plan, is_exact = plans[0], all(plan.is_exact for plan in plans)
        grid = tuple(map(len, labels.values()))
        names = [name for name, _ in jobs[0].metrics] + ["episodes"]
        names += ["steps"] * (plan.unit != "step" or not is_exact)
        names += ["unfinished"] * bool(plan.unit == "episode" or self._columns["unfinished"].any())
        variables: dict[str, Any] = {}
        for name in [*names, "diverged"]:
            column = self._columns[name]
            extra = [f"{name}_axis_{number}" for number in range(column.ndim - 3)]
            dimensions = [*labels, *["seed", plan.unit, *extra][: column.ndim - 1]]
            variables[name] = dimensions, column.reshape(grid + column.shape[1:])
        if jobs[0].truth.discount is not None:
            for name, part in (("optimum", "optimum"), ("metric_discount", "discount")):
                exact = [getattr(job.truth, part) for job in jobs]
                if exact[0] is not None:
                    variables[name] = list(labels), np.reshape(exact, grid)
        versions = {
            f"{name}_version": importlib.metadata.version(name) for name in ("jaxrl", "jax")
        }
        return xarray.Dataset(
            variables,
            {**labels, "seed": self._seeds, plan.unit: plan.positions},
            {"format_version": FORMAT_VERSION, **about, **versions},
        )
