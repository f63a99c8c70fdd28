"""Two ways to repeat a job: in slices of any length, and as a scan that `grad` can reverse."""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.training.job import Checkpoint, Job, Learning
from jaxrl.training.plan import Plan

Records = dict[str, Array]  # each [points, ...]


class Cursor(NamedTuple):
    """How far a run is through its plan. Runs that count steps share one."""

    point: Array  # int[]: points recorded
    done: Array  # int[]: episodes, or else iterations
    steps: Array  # int[]: steps, if the run counts episodes


class Progress(NamedTuple):
    """A run part of the way through its plan."""

    run: Checkpoint
    records: Records
    cursor: Cursor


def open_records(job: Job, run: Checkpoint, points: int) -> Progress:
    """Return the progress of a run that has recorded nothing. Points never reached stay NaN."""

    def blank(entry: jax.ShapeDtypeStruct) -> Array:
        return jnp.full(
            (points, *entry.shape), jnp.nan if entry.dtype.kind == "f" else 0, entry.dtype
        )

    records = jax.tree.map(blank, jax.eval_shape(Job.measure, job, run)[1])
    return Progress(run, records, Cursor(*jnp.zeros(3, jnp.int32)))


def is_running(progress: Progress, points: int, max_steps: Any, episodic: bool) -> Array:
    """Tell whether a run has more to do."""
    running = progress.cursor.point < points
    if episodic:
        running &= (progress.cursor.steps < max_steps) & ~progress.run.diverged
    return running


def advance(
    job: Job, progress: Progress, ends: Array, max_steps: Array, budget: Array, *, episodic: bool
) -> tuple[Progress, Array]:
    """Go on to the next point, for up to `budget` iterations. Also return what is left of that."""
    runner, first, cursor = job.runner(progress.run), progress.run.learning, progress.cursor
    iterate = functools.partial(job.iterate, runner)
    end = jnp.where(cursor.point < len(ends), ends[cursor.point], 0)

    def moved(now: Learning) -> Cursor:
        episodes = now.position.episodes - first.position.episodes
        steps = now.position.steps - first.position.steps
        return Cursor(cursor.point, cursor.done + episodes, cursor.steps + steps)

    def within(now: Learning) -> Array:
        _, episodes, steps = moved(now)
        affordable = now.iterations - first.iterations < budget
        return (episodes < end) & (steps < max_steps) & affordable & ~progress.run.diverged

    if episodic:
        last = lax.while_loop(within, iterate, first)
        used, cursor = last.iterations - first.iterations, moved(last)
    else:
        used = jnp.minimum(end - cursor.done, budget)
        last = lax.fori_loop(0, used, lambda _, now: iterate(now), first)
        cursor = cursor._replace(done=cursor.done + used)
    return Progress(progress.run._replace(learning=last), progress.records, cursor), budget - used


def record(job: Job, progress: Progress, ends: Array) -> Progress:
    """Record the next point, if the run has reached it."""
    point = progress.cursor.point

    def measure(progress: Progress) -> Progress:
        run, entry = job.measure(progress.run)
        records = {
            name: lax.dynamic_update_index_in_dim(column, entry[name], point, 0)
            for name, column in progress.records.items()
        }
        return Progress(run, records, progress.cursor._replace(point=point + 1))

    reached = (point < len(ends)) & (progress.cursor.done >= ends[point])
    return lax.cond(reached, measure, lambda progress: progress, progress)


def run_slice(
    job: Job, progress: Progress, ends: Array, max_steps: Array, budget: Array, *, episodic: bool
) -> Progress:
    """Go on for up to `budget` iterations, recording each point that is reached.

    Where a run is cut into slices makes no difference to it.
    """

    def goes_on(carry: tuple[Progress, Array]) -> Array:
        return is_running(carry[0], len(ends), max_steps, episodic) & (carry[1] > 0)

    def window(carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
        progress, budget = advance(job, carry[0], ends, max_steps, carry[1], episodic=episodic)
        return record(job, progress, ends), budget

    return lax.while_loop(goes_on, window, (progress, budget))[0]


def run_traced(job: Job, run: Checkpoint, plan: Plan) -> tuple[Checkpoint, Records, Array]:
    """Run a whole plan inside a caller's trace. Also return whether it was left unfinished."""
    if plan.unit == "episode":
        progress = open_records(job, run, len(plan.windows))
        limits = jnp.asarray(plan.ends), jnp.int32(plan.max_steps), jnp.int32(2**31 - 1)
        run, records, cursor = run_slice(job, progress, *limits, episodic=True)
        return run, records, cursor.point < len(plan.windows)
    runner, parts = job.runner(run), []

    def window(size: int, run: Checkpoint, _: None) -> tuple[Checkpoint, Records]:
        learning = lax.fori_loop(0, size, lambda _, now: job.iterate(runner, now), run.learning)
        return job.measure(run._replace(learning=learning))

    for size, alike in itertools.groupby(plan.windows.tolist()):
        run, records = lax.scan(functools.partial(window, size), run, length=len(list(alike)))
        parts.append(records)
    return run, jax.tree.map(lambda *part: jnp.concatenate(part), *parts), jnp.asarray(False)
