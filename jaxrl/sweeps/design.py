"""Everything about a sweep that is settled, and checked, before anything runs."""

import itertools
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Real
from jaxrl.storage.results import KEEPABLE, Label, require_room
from jaxrl.sweeps.grid import Grid
from jaxrl.sweeps.jobs import group_alike, make_jobs
from jaxrl.sweeps.tasks import Group
from jaxrl.training.job import Job
from jaxrl.training.metrics import Metrics
from jaxrl.training.plan import Length, make_plan, make_plans

_LEAF_OVERHEAD = 300  # bytes of Python objects around each array that is kept


class Request(NamedTuple):
    """The arguments of `sweep` that decide its results."""

    grid: Grid
    seeds: np.ndarray
    length: Length
    metrics: Metrics
    model: MDP | None
    metric_discount: Real
    keep: str | None


class Design:
    """A request's jobs, in groups that share compiled code.

    Attributes:
        labels, jobs, group_of: An entry for each setting.
        variables: The records that the results show.
    """

    def __init__(self, request: Request) -> None:
        grid, seeds, length, metrics, model, metric_discount, keep = self.request = request
        if keep not in (None, *KEEPABLE):
            raise InputError(f'keep must be "policy", "state" or None, not {keep!r}.')
        names = [name for name, _ in metrics]
        for name in {*names} & {*grid.paths, keep}:
            raise InputError(f'The name "{name}" is taken in this sweep. Give the metric another.')
        # Before a million settings are built, refuse what is plainly too large.
        points = len(make_plan(*next(iter(grid))[:2], length).windows)
        require_room(len(grid) * len(seeds), [4 * points] * (len(names) + 1))

        settings = list(grid)
        self.labels: list[tuple[Label, ...]] = [setting.labels for setting in settings]
        self.jobs: list[Job] = make_jobs(grid, settings, metrics, model, metric_discount)
        alike = group_alike(self.jobs)
        plans = make_plans([settings[members[0]][:2] for members in alike], length)
        self.groups = [Group(self.jobs, *pair, keep) for pair in zip(alike, plans, strict=True)]
        self.group_of = np.zeros(len(settings), int)
        for number, members in enumerate(alike):
            self.group_of[members] = number

        self.unit, self.positions = plans[0].unit, plans[0].positions
        is_exact = self.unit == "step" and all(plan.is_exact for plan in plans)
        records = [*names, "episodes"] + ["steps"] * (not is_exact)
        self.variables = records + ["unfinished"] * (self.unit == "episode") + ["diverged"]
        self._require_room(records)

    def _require_room(self, records: list[str]) -> None:
        shapes = [group.work.program.shapes.records for group in self.groups]
        for other, name in itertools.product(shapes, records):
            if other[name].shape != shapes[0][name].shape:
                raise InputError(f'The metric "{name}" must have one shape for every setting.')
        seeds, kept = len(self.request.seeds), 0
        for group in self.groups if self.request.keep else ():
            leaves = jax.tree.leaves(group.work.kept_shapes)
            kept += len(group.settings) * seeds * sum(_bytes(x) + _LEAF_OVERHEAD for x in leaves)
        require_room(len(self.jobs) * seeds, [_bytes(shapes[0][name]) for name in records], kept)


def _bytes(shaped: Any) -> int:
    return math.prod(shaped.shape) * shaped.dtype.itemsize
