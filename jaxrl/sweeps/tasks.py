"""Cutting a group of like jobs into blocks, each of them a task for one worker."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrl.core.kernels import on_cpu, runs_per_kernel
from jaxrl.training.blocks import Signature, program
from jaxrl.training.job import Job
from jaxrl.training.plan import Plan


def worker_count() -> int:
    """Return one worker for each core that this process may use, or one for an accelerator."""
    if not on_cpu():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Group:
    """Every seed of some jobs that differ only in their numbers, and so share compiled code."""

    def __init__(self, jobs: list[Job], seeds: np.ndarray, plan: Plan) -> None:
        self.plan, self.runs = plan, len(jobs) * len(seeds)
        # What all jobs share is passed once, so a large table is not copied for each run.
        self._columns = list(zip(*map(jax.tree.leaves, jobs), strict=True))
        self._varies = [
            any(leaf is not first and not np.array_equal(leaf, first) for leaf in others)
            for first, *others in self._columns
        ]
        self._seeds = seeds
        inputs = jobs[0], jax.eval_shape(jax.random.key, 0), None
        self.program = program(Signature.of(inputs, plan, [*self._varies, True]))
        self.size = self._block_size()

    def blocks(self) -> list[range]:
        """Return the runs of each block. Run r is seed r % seeds of job r // seeds."""
        return [range(n, min(n + self.size, self.runs)) for n in range(0, self.runs, self.size)]

    def compile(self) -> None:
        """Compile now, so that workers do not each do so."""
        self.program.compiled(self._axis)

    def run(self, block: range, report: Callable[[float], None]) -> dict[str, np.ndarray]:
        """Return the records and flags of a block's runs. `report` is that of `Program.run`."""
        # A short block is padded: rounding depends on the block's size, and results must not.
        padded = np.resize(block, self.size) if self._axis else np.array(block.start)
        jobs, seeds = np.divmod(padded, len(self._seeds))
        leaves: list[Any] = [
            np.reshape([column[job] for job in jobs.flat], jobs.shape + np.shape(column[0]))
            if varies
            else column[0]
            for column, varies in zip(self._columns, self._varies, strict=True)
        ]
        keys = _keys(np.asarray(self._seeds[seeds], np.int32))
        run, records, cursor = self.program.run([*leaves, keys], self.plan, self._axis, report)
        flags, records = jax.device_get(((run.diverged, run.failed, cursor.point), records))
        diverged, failed, point = flags
        unfinished = ((point < len(self.plan.windows)) | failed) & ~diverged
        found = records | {"diverged": diverged, "unfinished": unfinished}
        return {
            name: rows[: len(block)] if self._axis else rows[None] for name, rows in found.items()
        }

    @property
    def _axis(self) -> int | None:
        return self.size if self.size > 1 else None

    def _block_size(self) -> int:
        """Choose a power of two from the job alone, never from the number of workers."""
        if not on_cpu():
            most, budget, share = 2**16, 2**31, self.runs
        else:
            fused = self.program.steps_fuse
            most = runs_per_kernel(self.program.bytes_per_run) if fused else 256
            budget, share = 2**26, -(-self.runs // 2)
        fitting = max(1, budget // self.program.bytes_per_run)
        return min(most, 1 << fitting.bit_length() - 1, 1 << (share - 1).bit_length())


@jax.jit
def _keys(seeds: Any) -> Any:
    return jax.vmap(jax.random.key)(seeds) if seeds.ndim else jax.random.key(seeds)
