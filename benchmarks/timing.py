"""Timing that the benchmarks share."""

import os
import platform
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Timing(NamedTuple):
    first: float  # seconds, compilation included
    best: float  # seconds, of the later calls
    result: Any


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def machine() -> str:
    device = jax.devices()[0].device_kind if on_gpu() else f"{os.cpu_count()} cores"
    return f"JAX {jax.__version__}, {device}, {platform.machine()}"


def race(contenders: dict[str, Callable[[], Any]], rounds: int = 3) -> dict[str, Timing]:
    """Time some functions in turns, so that a busy moment on the machine hits them all."""
    print(machine())
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(1 + rounds):
        for name, function in contenders.items():
            began = time.perf_counter()
            results[name] = jax.block_until_ready(function())
            seconds[name].append(time.perf_counter() - began)
    return {
        name: Timing(first, min(later or [first]), results[name])
        for name, (first, *later) in seconds.items()
    }


def print_rates(timings: dict[str, Timing], steps: int, label: str, scores: list[Any]) -> None:
    """Print each contender beside the first, with a score that shows they did the same work."""
    ours = next(iter(timings.values())).best
    print(f"{'':<14}{'compile s':>10}{'M steps/s':>11}{'jaxrl is':>10}{label:>15}")
    for (name, (first, best, _)), score in zip(timings.items(), scores, strict=True):
        print(
            f"{name:<14}{max(first - best, 0):>10.1f}{steps / best / 1e6:>11.4g}"
            f"{best / ours:>9.2f}×{score:>15.2f}",
            flush=True,
        )
