"""Where blocks run: on this machine's cores and GPUs, or through someone's executor."""

import concurrent.futures
import contextlib
import functools
import itertools
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import jax

from jaxrl.core.errors import InputError
from jaxrl.core.kernels import configuration, on_cpu
from jaxrl.sweeps.tasks import Group, Inputs, Placed, Work

_OPTIONS: Any = (jax.enable_x64, jax.default_matmul_precision, jax.default_prng_impl)
_QUEUED_BYTES = 2**28

Future = concurrent.futures.Future[Any]
Report = Callable[[float], None]


def core_count() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def platform() -> str:
    """Return what must be the same for runs to repeat bit for bit."""
    device = jax.device_put(0).device
    return f"JAX {jax.__version__} on {device.device_kind}"


class Local:
    """A thread for each core or GPU. Threads take the devices in turn."""

    def __init__(self) -> None:
        chosen, self._options = jax.default_device.value, _options()
        devices = (
            jax.local_devices() if chosen is None and jax.local_device_count() > 1 else [chosen]
        )
        threads = max(len(devices), core_count() if on_cpu() else 1)
        self._first, self._thread, turns = devices[0], threading.local(), itertools.cycle(devices)
        self._pool = concurrent.futures.ThreadPoolExecutor(
            threads, initializer=lambda: setattr(self._thread, "device", next(turns))
        )
        self._stopping, self._placing = threading.Event(), threading.Lock()
        self.platform = platform()

    def block_sizes(self, groups: list[Group], seeds: int) -> list[int]:
        """Return the size of each group's blocks."""
        return [group.work.block_size(len(group.settings) * seeds) for group in groups]

    def prepare(self, work: Work, size: int) -> int:
        """Get ready for a group's blocks, and return how many may wait at once."""
        with jax.default_device(self._first):  # Here, while earlier groups run.
            work.compile(size)
        self._placed = functools.cache(lambda device: Placed(work))
        return 1024

    def submit(self, inputs: Callable[[], Inputs], report: Report) -> Future:
        """Start a block of the group that was last prepared."""
        placed = self._placed

        def heed(fraction: float) -> None:
            if self._stopping.is_set():
                raise concurrent.futures.CancelledError
            report(fraction)

        def task() -> Any:
            with _configured(self._options), jax.default_device(self._thread.device):
                with self._placing:
                    work = placed(self._thread.device)
                return work.run(inputs(), heed)

        return self._pool.submit(task)

    def close(self) -> None:
        """Stop each running block at the end of its slice."""
        self._stopping.set()
        self._pool.shutdown(cancel_futures=True)


class Remote:
    """A `concurrent.futures.Executor`, or a Dask client, which stays open."""

    def __init__(self, executor: Any) -> None:
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, concurrent.futures.Executor):
            raise InputError(
                "executor must be a dask.distributed.Client or a concurrent.futures.Executor, not "
                f"{type(executor).__name__}."
            )
        self._executor, self._options, self._parcel = executor, _options(), b""
        self.platform = executor.submit(platform).result()
        if jax.__version__ not in self.platform.split():
            raise InputError(
                f"The workers have {self.platform}, but this is JAX {jax.__version__}."
            )

    def block_sizes(self, groups: list[Group], seeds: int) -> list[int]:
        """Ask the workers, whose device may not be this process's."""
        futures = [
            self._call(_block_size, cloudpickle.dumps(group.work), len(group.settings) * seeds)
            for group in groups
        ]
        return [future.result() for future in futures]

    def prepare(self, work: Work, size: int) -> int:
        """Get ready for a group's blocks, and return how many may wait at once."""
        self._parcel = cloudpickle.dumps(work)
        each = len(self._parcel) + size * work.program.bytes_of_inputs
        return min(max(_QUEUED_BYTES // each, 16), 4096)

    def submit(self, inputs: Callable[[], Inputs], report: Report) -> Future:
        """Start a block of the group that was last prepared."""
        return self._call(_run, self._parcel, inputs())

    def close(self) -> None:
        """Leave the executor to its owner."""

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._executor.submit(_on_worker, self.platform, self._options, function, *arguments)


def _on_worker(expected: str, options: Any, function: Any, *arguments: Any) -> Any:
    if (found := platform()) != expected:
        raise InputError(f"One worker has {expected} and another {found}. Their runs would differ.")
    with _configured(options):
        return function(*arguments)


def _block_size(parcel: bytes, runs: int) -> int:
    return _unpacked(parcel).block_size(runs)


def _run(parcel: bytes, inputs: Inputs) -> Any:
    return _placed(parcel, configuration()).run(inputs, lambda fraction: None)


@functools.lru_cache(maxsize=2)
def _placed(parcel: bytes, _: Any) -> Placed:
    return Placed(_unpacked(parcel))


# Each unpickling makes new functions of a user's lambdas, which would compile again.
_unpacked = functools.lru_cache(maxsize=16)(pickle.loads)


def _options() -> list[Any]:
    return [option.value for option in _OPTIONS]


@contextlib.contextmanager
def _configured(values: list[Any]) -> Iterator[None]:
    """Take on the caller's options of JAX, which are local to a thread."""
    with contextlib.ExitStack() as stack:
        for option, value in zip(_OPTIONS, values, strict=True):
            stack.enter_context(option(value))
        yield
