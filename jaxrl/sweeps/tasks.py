"""Cutting a group of like jobs into blocks, each of them a task for one worker."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl.core.kernels import on_cpu, runs_per_kernel
from jaxrl.core.leases import release
from jaxrl.storage.kept import plain_leaves
from jaxrl.storage.results import KEPT_LEAF, Block
from jaxrl.training.blocks import Program, Signature, program
from jaxrl.training.job import Job
from jaxrl.training.plan import Plan

_BLOCKS = 16  # How many a group is cut into, if that leaves each one efficient.
_LANES = 16  # Runs that fill a vector register.
_BUSY = 64  # Environments that are worth a task for each operation.


class Inputs(NamedTuple):
    """What differs between the runs of a block."""

    varying: list[np.ndarray]  # the job's leaves that do, each [runs, ...]
    seeds: np.ndarray  # int32[runs]


class Work(NamedTuple):
    """What the blocks of a group share, and all that a worker needs to know of it."""

    job: Job  # the first
    varies: tuple[bool, ...]  # which of its leaves differ between jobs
    plan: Plan
    keep: str | None

    @property
    def program(self) -> Program:
        """The code for this thread's device and precision."""
        inputs = self.job, _keys.eval_shape(np.int32(0)), None
        return program(Signature.of(inputs, self.plan, [*self.varies, True]))

    def block_size(self, runs: int) -> int:
        """Choose a power of two from the work alone, never from the number of workers."""
        if not self.job.env.batchable:
            return 1
        compiled = self.program
        if not on_cpu():
            most, budget, share = 2**16, 2**31, runs
        else:
            if compiled.steps_fuse:
                least, most = _LANES, runs_per_kernel(compiled.bytes_per_run)
            elif environments := self.job.agent.environments:
                # Each run has a batch of its own, so more of them would only leave the cache.
                least = most = max(1, _BUSY >> (environments - 1).bit_length())
            else:
                least, most = _BUSY, 256
            budget, share = 2**26, min(max(-(-runs // _BLOCKS), least), -(-runs // 2))
        fitting = max(1, budget // compiled.bytes_per_run)
        return min(most, 1 << fitting.bit_length() - 1, 1 << (share - 1).bit_length())

    def compile(self, size: int) -> None:
        """Compile now, so that no worker waits for that."""
        self.program.compiled(size if size > 1 else None)

    @property
    def kept_shapes(self) -> Any:
        """The tree that one run keeps, with the shape and dtype of each leaf."""
        compiled = self.program
        given = list(compiled.signature.leaves), compiled.shapes.run.learning.state
        return _kept.eval_shape(compiled.signature, self.keep, None, *given)


class Placed:
    """Some work on this thread's device. What its blocks share is copied there only once."""

    def __init__(self, work: Work) -> None:
        self._work, self._program = work, work.program
        self._leaves = jax.device_put(jax.tree.leaves(work.job))

    def run(self, inputs: Inputs, report: Callable[[float], None]) -> dict[str, np.ndarray]:
        """Return the records and flags of a block's runs. `report` is that of `Program.run`."""
        (varying, seeds), (_, varies, plan, keep) = inputs, self._work
        size = len(seeds) if len(seeds) > 1 else None
        own = iter(varying if size else [leaf[0] for leaf in varying])
        shared = zip(self._leaves, varies, strict=True)
        leaves = [next(own) if differs else leaf for leaf, differs in shared]
        leaves.append(_keys(seeds if size else seeds[0]))
        run, records, cursor = self._program.run(leaves, plan, size, report)
        release(run.learning.position.episode.state)
        if keep:
            kept = _kept(self._program.signature, keep, size, leaves, run.learning.state)
            records |= {f"{KEPT_LEAF}{n:06}": leaf for n, leaf in enumerate(jax.tree.leaves(kept))}
        flags, records = jax.device_get(((run.diverged, run.failed, cursor.point), records))
        diverged, failed, point = flags
        unfinished = ((point < len(plan.windows)) | failed) & ~diverged
        found = records | {"diverged": diverged, "unfinished": unfinished}
        return found if size else {name: np.asarray(row)[None] for name, row in found.items()}


class Group:
    """Every seed of some jobs that differ only in their numbers, and so share compiled code.

    Attributes:
        settings: The jobs' numbers in the sweep.
    """

    def __init__(self, jobs: list[Job], settings: list[int], plan: Plan, keep: str | None) -> None:
        self.settings = np.array(settings)
        # What all jobs share is passed once, so a large table is not copied for each run.
        columns = list(zip(*(jax.tree.leaves(jobs[n]) for n in settings), strict=True))
        varies = tuple(
            any(leaf is not first and _differ(leaf, first) for leaf in others)
            for first, *others in columns
        )
        self._columns = [column for column, wanted in zip(columns, varies, strict=True) if wanted]
        self.work = Work(jax.device_get(jobs[settings[0]]), varies, plan, keep)

    def blocks(self, done: np.ndarray, size: int) -> list[np.ndarray]:
        """Return the runs still to do, in blocks. Run r is seed r % seeds of job r // seeds."""
        missing = np.flatnonzero(~done[self.settings])
        return [missing[start : start + size] for start in range(0, len(missing), size)]

    def inputs(self, runs: np.ndarray, seeds: np.ndarray, size: int) -> Inputs:
        """Return what `Placed.run` needs for some runs."""
        # A short block is padded: rounding depends on the block's size, and results must not.
        jobs, places = np.divmod(np.resize(runs, size), len(seeds))
        varying = [np.array([column[job] for job in jobs]) for column in self._columns]
        return Inputs(varying, seeds[places].astype(np.int32))

    def finished(self, runs: np.ndarray, seeds: np.ndarray, records: dict[str, Any]) -> Block:
        """Return what `Placed.run` gave, without the padding."""
        jobs, places = np.divmod(runs, len(seeds))
        records = {name: rows[: len(runs)] for name, rows in records.items()}
        return Block(self.settings[jobs], places, records)


def _differ(leaf: Any, first: Any) -> bool:
    return leaf != first if isinstance(leaf, float) else not np.array_equal(leaf, first)


@jax.jit
def _keys(seeds: Any) -> Any:
    return jax.vmap(jax.random.key)(seeds) if seeds.ndim else jax.random.key(seeds)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _kept(signature: Signature, keep: str, size: int | None, leaves: list[Any], state: Any) -> Any:
    def of_run(leaves: list[Any], state: Any) -> Any:
        agent = signature.structure.unflatten(leaves)[0].agent
        return plain_leaves(agent.policy(state) if keep == "policy" else state)

    axes = [0 if varies else None for varies in signature.varies]
    return (jax.vmap(of_run, (axes, 0)) if size else of_run)(leaves, state)
