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


def race(contenders: dict[str, Callable[[], Any]], rounds: int = 3) -> dict[str, Timing]:
    """Time some functions in turns, so that a busy moment on the machine hits them all."""
    print(f"JAX {jax.__version__}, {os.cpu_count()} cores, {platform.machine()}")
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(1 + rounds):
        for name, function in contenders.items():
            began = time.perf_counter()
            results[name] = jax.block_until_ready(function())
            seconds[name].append(time.perf_counter() - began)
    return {
        name: Timing(first, min(later), results[name]) for name, (first, *later) in seconds.items()
    }
