"""A block of runs, compiled for the device and driven from the host in slices."""

import concurrent.futures
import dataclasses
import functools
import itertools
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrl.core import kernels
from jaxrl.core.errors import InputError
from jaxrl.runner import MAX_STEPS
from jaxrl.training.drivers import Progress, advance, is_running, open_records, record, run_slice
from jaxrl.training.job import Checkpoint, Job
from jaxrl.training.plan import Plan, Unit

_SLICE_SECONDS = 0.5
_FIRST_SLICE = 256


@dataclasses.dataclass(frozen=True)
class Signature:
    """All that the compiled code of a block depends on. New numbers leave it unchanged."""

    structure: Any  # of (job, key, resume)
    leaves: tuple[jax.ShapeDtypeStruct, ...]  # for one run
    varies: tuple[bool, ...]  # which leaves differ between the runs of a block
    points: int
    counted: Unit
    config: tuple[Any, ...]

    @classmethod
    def of(cls, inputs: tuple[Any, ...], plan: Plan, varies: Any = None) -> "Signature":
        """Describe the inputs of `Job.begin`: the job, a key and a checkpoint or None."""
        structure, leaves = kernels.abstracted(inputs)
        return cls(
            structure,
            leaves,
            tuple(varies or [False] * len(leaves)),
            len(plan.windows),
            plan.counted,
            kernels.configuration(),
        )


class Program:
    """The code that takes runs with one signature through a plan. Get one from `program`.

    Attributes:
        shapes: Those of one run's `Progress`.
    """

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        job = signature.structure.unflatten(signature.leaves)[0]
        self.shapes = jax.eval_shape(self._begin, list(signature.leaves))
        run = self.shapes.run
        self.steps_fuse = kernels.fits_one_kernel(_iterate, job, run)
        self._is_large = kernels.is_large(self.bytes_per_run, max(map(_bytes, signature.leaves)))
        # Measuring passes over whole tables, and such passes could split the kernel.
        self.all_fuses = self.steps_fuse and not self._is_large
        self.all_fuses = self.all_fuses and kernels.fits_one_kernel(Job.measure, job, run)
        self._in_lockstep = signature.counted == "iteration"
        if self._in_lockstep and self.steps_fuse and job.agent.steps_per_iteration == 1:
            self._in_lockstep = kernels.suits_lockstep(_iterate, job, run)
        self._compiled, self._compiling = functools.cache(self._compile), threading.Lock()

    def compiled(self, size: int | None) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """Return what begins a block and what takes it through a slice, compiled only once."""
        with self._compiling:
            return self._compiled(size)

    @property
    def bytes_of_inputs(self) -> int:
        """The size of the inputs that differ between the runs of a block, for one run."""
        return _bytes([*itertools.compress(self.signature.leaves, self.signature.varies)])

    @property
    def bytes_per_run(self) -> int:
        """The size of what each run of a block holds for itself."""
        return self.bytes_of_inputs + _bytes(self.shapes.run)

    def run(
        self,
        leaves: list[Any],
        plan: Plan,
        size: int | None = None,
        report: Callable[[float], None] = lambda fraction: None,
    ) -> Progress:
        """Take a block through its plan, in slices that leave room for Ctrl-C.

        Args:
            leaves: The inputs. Those that vary have a first axis of length `size`.
            plan: How long to run.
            size: The number of runs, or None for one run with no axis.
            report: Called with the finished fraction after each slice. It may raise, to stop.
        """
        begin, one_slice = self.compiled(size)
        leaves, ends, max_steps = jax.device_put((leaves, plan.ends, np.int32(plan.max_steps)))
        progress, running = begin(leaves), True
        budget = _FIRST_SLICE if plan.stride == 1 else 1
        first = np.array(progress.run.learning.position.steps)
        while running:
            began = time.perf_counter()
            progress, news, _ = one_slice(leaves, progress, (ends, max_steps, np.int32(budget)))
            running, fraction, overflowed = jax.device_get(news)
            if overflowed:
                raise InputError(f"A run may take {MAX_STEPS:,} steps at most. Give steps=.")
            growth = _SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
            budget = min(math.ceil(budget * min(growth, 64)), 2**30)
            report(float(fraction))
        if plan.unit == "step" and plan.stride:
            taken = np.asarray(progress.run.learning.position.steps) - first
            if np.any(taken != plan.max_steps):
                raise InputError(
                    f"The agent took {taken.max():,} steps, not {plan.max_steps:,}. Its "
                    "steps_per_iteration must say how many steps one call of iterate takes."
                )
        return progress

    def _begin(self, leaves: list[Any]) -> Progress:
        job, key, resume = self.signature.structure.unflatten(leaves)
        return open_records(job, job.begin(key, resume), self.signature.points)

    def _compile(self, size: int | None) -> tuple[Callable[..., Any], Callable[..., Any]]:
        signature, counted, in_lockstep = self.signature, self.signature.counted, self._in_lockstep
        axes = [0 if varies else None for varies in signature.varies]
        as_one_kernel = functools.partial(kernels.as_one_kernel, large=self._is_large)
        layout: Any = Progress(0, 0, None if in_lockstep else 0)  # type: ignore[arg-type]

        def for_block(step: Callable[..., Progress]) -> Callable[..., Progress]:
            def for_run(leaves: list[Any], progress: Progress, limits: Any) -> Progress:
                return step(signature.structure.unflatten(leaves)[0], progress, *limits)

            if size is None:
                return for_run
            if self.steps_fuse and not in_lockstep:
                return functools.partial(_one_by_one, for_run, signature.varies)
            return jax.vmap(for_run, (axes, layout, None), layout, axis_size=size)

        def one_slice(leaves: list[Any], progress: Progress, limits: Any) -> tuple[Any, ...]:
            whole = for_block(functools.partial(run_slice, counted=counted))
            if self.all_fuses:
                progress, witness = as_one_kernel(whole, leaves, progress, limits)
            elif self.steps_fuse:  # A metric needs tasks of its own, so slices end at points.
                steps = for_block(lambda *given: advance(*given, counted=counted)[0])
                progress, witness = as_one_kernel(steps, leaves, progress, limits)
                progress = for_block(record)(leaves, progress, limits[:1])
            else:
                progress, witness = kernels.as_tasks(whole, leaves, progress, limits)
            ends, max_steps, _ = limits
            running = is_running(progress, ends, max_steps, counted)
            done = jnp.where(running, jnp.minimum(progress.cursor.done / ends[-1], 1), 1)
            overflowed = (progress.run.learning.position.steps < 0).any()
            return progress, (running.any(), done.mean(), overflowed), witness

        leaves = [
            leaf.update(shape=(size, *leaf.shape)) if varies and size else leaf
            for leaf, varies in zip(signature.leaves, signature.varies, strict=True)
        ]
        count = jax.ShapeDtypeStruct((), np.int32)
        limits = count.update(shape=(signature.points,)), count, count
        begin = jax.vmap(self._begin, (axes,), layout, axis_size=size) if size else self._begin
        opening = jax.jit(begin).lower(leaves)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:  # XLA works while Python traces.
            opened = pool.submit(opening.compile)
            going = jax.jit(one_slice, donate_argnums=1).lower(leaves, opening.out_info, limits)
            gone = going.compile(kernels.compiler_options(self.steps_fuse))
        return opened.result(), gone


def _one_by_one(
    step: Callable[..., Progress],
    varies: tuple[bool, ...],
    leaves: list[Any],
    progress: Progress,
    limits: Any,
) -> Progress:
    """Take a block's runs in turn, so that none waits for another's episode or cache."""
    own, shared = eqx.partition(leaves, list(varies))
    return lax.map(lambda run: step(eqx.combine(run[0], shared), run[1], limits), (own, progress))


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


program = functools.lru_cache(maxsize=64)(Program)


def _iterate(job: Job, run: Checkpoint) -> Any:
    return job.iterate(job.runner(run), run.learning)
