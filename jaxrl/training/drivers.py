"""Two ways to repeat a job: in slices of any length, and as a scan that `grad` can reverse."""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.loops import rematerialised_scan
from jaxrl.training.job import Checkpoint, Job, Learning
from jaxrl.training.plan import Plan, Unit

Records = dict[str, Array]  # each [points, ...]


class Cursor(NamedTuple):
    """How far a run is through its plan. Runs in lockstep share one."""

    point: Array  # int[]: points recorded
    done: Array  # int[]: what the plan counts
    steps: Array  # int[]: steps, unless it counts iterations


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


def is_running(progress: Progress, ends: Array, max_steps: Any, counted: Unit) -> Array:
    """Tell whether a run has more to do."""
    running = progress.cursor.point < len(ends)
    if counted == "episode":
        running &= (progress.cursor.steps < max_steps) | _has_reached(progress.cursor, ends)
    if counted != "iteration":
        running &= ~progress.run.diverged & ~progress.run.failed
    return running


def advance(
    job: Job, progress: Progress, ends: Array, max_steps: Array, budget: Array, *, counted: Unit
) -> tuple[Progress, Array]:
    """Go on to the next point, for up to `budget` iterations. Also return what is left of that."""
    runner, first, cursor = job.runner(progress.run), progress.run.learning, progress.cursor
    iterate = functools.partial(job.iterate, runner)
    end = jnp.where(cursor.point < len(ends), ends[cursor.point], 0)

    def moved(now: Learning) -> Cursor:
        episodes = now.position.episodes - first.position.episodes
        steps = now.position.steps - first.position.steps
        return Cursor(
            cursor.point,
            cursor.done + (episodes if counted == "episode" else steps),
            cursor.steps + steps,
        )

    def within(now: Learning) -> Array:
        _, done, steps = moved(now)
        affordable = now.iterations - first.iterations < budget
        well = ~progress.run.diverged & ~job.agent.has_failed(now.state)
        return (done < end) & (steps < max_steps) & affordable & well

    if counted != "iteration":
        last = lax.while_loop(within, iterate, first)
        used, cursor = last.iterations - first.iterations, moved(last)
    else:
        used = jnp.minimum(end - cursor.done, budget)
        last = lax.fori_loop(0, used, lambda _, now: iterate(now), first)
        cursor = cursor._replace(done=cursor.done + used)
    run = progress.run._replace(learning=last)
    if counted != "iteration":
        run = run._replace(failed=job.agent.has_failed(last.state))
    return Progress(run, progress.records, cursor), budget - used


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

    return lax.cond(_has_reached(progress.cursor, ends), measure, lambda same: same, progress)


def _has_reached(cursor: Cursor, ends: Array) -> Array:
    return (cursor.point < len(ends)) & (cursor.done >= ends[cursor.point])


def run_slice(
    job: Job, progress: Progress, ends: Array, max_steps: Array, budget: Array, *, counted: Unit
) -> Progress:
    """Go on for up to `budget` iterations, recording each point that is reached.

    Where a run is cut into slices makes no difference to it.
    """

    def goes_on(carry: tuple[Progress, Array]) -> Array:
        return is_running(carry[0], ends, max_steps, counted) & (carry[1] > 0)

    def window(carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
        progress, budget = advance(job, carry[0], ends, max_steps, carry[1], counted=counted)
        return record(job, progress, ends), budget

    return lax.while_loop(goes_on, window, (progress, budget))[0]


def run_traced(job: Job, run: Checkpoint, plan: Plan) -> tuple[Checkpoint, Records, Array]:
    """Run a whole plan inside a caller's trace. Also return whether it was left unfinished."""
    if plan.counted != "iteration":
        progress = open_records(job, run, len(plan.windows))
        limits = jnp.asarray(plan.ends), jnp.int32(plan.max_steps), jnp.int32(2**31 - 1)
        run, records, cursor = run_slice(job, progress, *limits, counted=plan.counted)
        return run, records, cursor.point < len(plan.windows)
    runner, parts = job.runner(run), []

    def window(size: int, run: Checkpoint) -> tuple[Checkpoint, Records]:
        learning, _ = rematerialised_scan(
            lambda now: (job.iterate(runner, now), None), run.learning, size
        )
        return job.measure(run._replace(learning=learning))

    for size, alike in itertools.groupby(plan.windows.tolist()):
        run, records = rematerialised_scan(functools.partial(window, size), run, len(list(alike)))
        parts.append(records)
    return run, jax.tree.map(lambda *part: jnp.concatenate(part), *parts), jnp.asarray(False)
