"""Running a sweep on every core."""

import concurrent.futures
import math
import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jax

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced, under_jit
from jaxrl.core.settings import Real
from jaxrl.sweeps.grid import expand, grid_axes, group_alike, make_jobs, seed_numbers
from jaxrl.sweeps.progress import ProgressBar
from jaxrl.sweeps.results import Results, coordinates, describe, require_room
from jaxrl.sweeps.tasks import Group, worker_count
from jaxrl.training.metrics import Metric, named_metrics
from jaxrl.training.plan import Length, make_plans

if TYPE_CHECKING:
    import xarray


def sweep(
    agent: Agent | Mapping[str, Agent],
    env: Env,
    grid: Mapping[str, Iterable[Any]] | None = None,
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
    progress: bool | None = None,
) -> "xarray.Dataset":
    """Train every setting of a grid with every seed, on every core.

    Settings that differ only in their numbers share one compilation. Seed n gets the draws of
    `train` with `jax.random.key(n)`. The arguments not listed here are those of `train`.

    Args:
        agent: A learner, or a dict of them, whose keys label an `agent` dimension.
        env: The environment.
        grid: The values to try at each path into the agent, such as "exploration.epsilon", or
            into the environment, such as "env.slip".
        seeds: How many seeds, counted from 0, or a range of them.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.

    Returns:
        A dataset with each metric over (…grid, seed, step), the count of `episodes` in each
        window, and a `diverged` flag for each run. Exact metrics add the `optimum`.
    """
    if is_traced((agent, env)) or under_jit():
        raise InputError("sweep runs on the host. Under jit, vmap or grad, use train.")
    named, axes, numbers = named_metrics(metrics), grid_axes(agent, grid), seed_numbers(seeds)
    length = Length(steps, episodes, iterations, max_steps, points)
    runs = math.prod(map(len, axes.values())) * len(numbers)
    settings = expand(agent, env, axes, named, model, metric_discount)
    labels = coordinates(axes)
    for name in labels.keys() & dict(named).keys():
        raise InputError(f'"{name}" names both a setting and a metric. Give the metric another.')
    plans = make_plans([setting[:2] for setting in settings], length)
    require_room(runs, 4 * (len(named) + 2) * len(plans[0].windows))
    jobs, results = make_jobs(settings, env, named, model), Results(len(settings), numbers)
    groups = []
    for members in group_alike(jobs, [(plan.stride, plan.max_steps) for plan in plans]):
        group = Group([jobs[member] for member in members], numbers, plans[members[0]])
        results.reserve(group.program.record_shapes)
        groups.append((members, group))
    with ProgressBar(runs, progress) as bar:
        _run_blocks(groups, results, bar)
    learners = agent if isinstance(agent, Mapping) else {"": agent}
    about = {"env": describe(env), "agents": "; ".join(map(describe, learners.values()))}
    dataset = results.dataset(labels, jobs, plans, about)
    causes = {agent.failure for agent, *_ in settings} - {Agent.failure}
    stops = ", or ".join(["reached max_steps"] * (plans[0].unit == "episode") + sorted(causes))
    for flag, what in (("diverged", "diverged"), ("unfinished", stops or Agent.failure)):
        if flag in dataset and (count := int(dataset[flag].sum())):
            message = f'{count:,} of {runs:,} runs {what}; results["{flag}"] marks them.'
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return dataset


def _run_blocks(groups: list[tuple[list[int], Group]], results: Results, bar: ProgressBar) -> None:
    stop = threading.Event()
    x64, device = jax.enable_x64.value, jax.default_device.value

    def task(members: list[int], group: Group, block: range) -> None:
        reported = 0.0

        def report(fraction: float) -> None:
            nonlocal reported
            if stop.is_set():
                raise concurrent.futures.CancelledError
            bar.advance(len(block) * (fraction - reported))
            reported = fraction

        with jax.enable_x64(x64), jax.default_device(device):  # Both are local to a thread.
            results.write(members, block, group.run(block, report))

    pool = concurrent.futures.ThreadPoolExecutor(worker_count())
    try:
        pending = set()
        for members, group in groups:  # Each group compiles while those before it run.
            group.compile()
            pending |= {pool.submit(task, members, group, block) for block in group.blocks()}
            bar.refresh()
        while pending:
            done, pending = concurrent.futures.wait(
                pending, 0.2, concurrent.futures.FIRST_EXCEPTION
            )
            for future in done:
                future.result()
            bar.refresh()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
