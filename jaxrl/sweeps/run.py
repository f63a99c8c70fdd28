"""Running a sweep."""

import contextlib
import functools
import os
import queue
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced, under_jit
from jaxrl.core.settings import Real
from jaxrl.storage.kept import builder_of
from jaxrl.storage.results import Block, Results
from jaxrl.storage.store import Store
from jaxrl.sweeps.calls import call_of, layout_of
from jaxrl.sweeps.design import Design, Request
from jaxrl.sweeps.grid import Grid, seed_numbers
from jaxrl.sweeps.progress import ProgressBar
from jaxrl.sweeps.tasks import Group
from jaxrl.sweeps.workers import Future, Local, Remote
from jaxrl.training.metrics import Metric, named_metrics
from jaxrl.training.plan import Length

if TYPE_CHECKING:
    import xarray

_REFRESH_SECONDS = 0.2


def sweep(
    agent: Agent | Mapping[str, Agent],
    env: Env | Mapping[str, Env],
    grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] | None = None,
    *,
    seeds: int | Iterable[int] = 32,
    steps: int | None = None,
    episodes: int | None = None,
    iterations: int | None = None,
    max_steps: int | None = None,
    metrics: Metric | Iterable[Metric] = ("return",),
    points: int | None = None,
    model: MDP | None = None,
    metric_discount: Real = None,
    keep: Literal["policy", "state"] | None = None,
    store: str | os.PathLike[str] | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> "xarray.Dataset":
    """Train every setting of a grid with every seed, on every core or GPU.

    Settings that differ only in their numbers share one compilation. Seed n gets the draws of
    `train` with `jax.random.key(n)`. The arguments not listed here are those of `train`.

    Args:
        agent: A learner, or a dict of them, whose keys label an `agent` dimension.
        env: An environment, or a dict of them, whose keys label an `env` dimension.
        grid: The values to try at each path into the agent, such as "exploration.epsilon", or
            into the environment, such as "env.slip". Or a list of settings, such as those of
            `random_settings`, which share one dimension, `setting`.
        seeds: How many seeds, counted from 0, or a range of them.
        keep: Also return each run's final "policy" or "state".
        store: A folder that keeps each finished block, so that a later call does only what is
            missing.
        executor: A `dask.distributed.Client`, or any `concurrent.futures.Executor`, to run on.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.

    Returns:
        A dataset with each metric over (…grid, seed, step), the count of `episodes` in each
        window, and a `diverged` flag for each run. Exact metrics add the `optimum`.
    """
    if is_traced((agent, env)) or under_jit():
        raise InputError("sweep runs on the host. Under jit, vmap or grad, use train.")
    length = Length(steps, episodes, iterations, max_steps, points)
    given = Grid(agent, env, grid), seed_numbers(seeds), length, named_metrics(metrics)
    design = Design(Request(*given, model, metric_discount, keep))
    builders = [builder_of(group.work.kept_shapes) for group in design.groups if keep]
    with contextlib.closing(Local() if executor is None else Remote(executor)) as workers:
        layout = layout_of(design, workers.platform)
        results = Results(layout, keep, [builders[n] for n in design.group_of if keep])
        sizes, writers = workers.block_sizes(design.groups, len(layout.seeds)), [results.write]
        if store is not None:
            folder = Store(store)
            sizes = folder.admit(call_of(design, layout, sizes), results)
            writers.append(folder.write)
        with ProgressBar(results.done.size, int(results.done.sum()), progress) as bar:
            pending = _Pending(layout.seeds, writers, bar)
            with contextlib.closing(pending):
                for group, size in zip(design.groups, sizes, strict=True):
                    pending.add(workers, group, group.blocks(results.done, size), size)
                pending.wait_until(0)
    dataset = results.dataset()
    if store is not None:
        folder.finish(dataset)
    causes = sorted({group.work.job.agent.failure for group in design.groups} - {Agent.failure})
    stops = ", or ".join(["reached max_steps"] * (design.unit == "episode") + causes)
    for flag, what in (("diverged", "diverged"), ("unfinished", stops or Agent.failure)):
        if flag in dataset and (count := int(dataset[flag].sum())):
            message = (
                f'{count:,} of {results.done.size:,} runs {what}; results["{flag}"] marks them.'
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return dataset


class _Pending:
    """The blocks that workers have been given. Only the calling thread takes their results in."""

    def __init__(
        self, seeds: np.ndarray, writers: Sequence[Callable[[Block], None]], bar: ProgressBar
    ) -> None:
        self._seeds, self._writers, self._bar = seeds, writers, bar
        self._blocks: dict[Future, tuple[Group, np.ndarray, Callable[[float], None]]] = {}
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def add(
        self, workers: Local | Remote, group: Group, blocks: list[np.ndarray], size: int
    ) -> None:
        """Hand out a group's blocks, a bounded number at a time."""
        room = workers.prepare(group.work, size) if blocks else 0
        for runs in blocks:
            self.wait_until(room - 1)
            inputs = functools.partial(group.inputs, runs, self._seeds, size)
            report = self._bar.reporter(len(runs))
            future = workers.submit(inputs, report)
            self._blocks[future] = group, runs, report
            future.add_done_callback(self._finished.put)

    def wait_until(self, most: int) -> None:
        """Take in what has finished, until no more than `most` blocks are left."""
        while len(self._blocks) > most or not self._finished.empty():
            with contextlib.suppress(queue.Empty):
                self._take(self._finished.get(timeout=_REFRESH_SECONDS))
            self._bar.refresh(_REFRESH_SECONDS)

    def close(self) -> None:
        """After an error or Ctrl-C, keep what has finished and call off the rest."""
        begun = [future for future in list(self._blocks) if not future.cancel()]
        for future in begun:
            if future.done() and future.exception() is None:
                self._take(future)

    def _take(self, future: Future) -> None:
        group, runs, report = self._blocks[future]
        block = group.finished(runs, self._seeds, future.result())
        for write in self._writers:
            write(block)
        del self._blocks[future]
        report(1)
