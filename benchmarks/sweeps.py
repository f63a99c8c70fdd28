"""How a sweep's rate and memory hold up with its size, and what a store costs."""

import resource
import tempfile
from collections.abc import Callable
from typing import Any

from timing import race

import jaxrl
from jaxrl import agents, envs

STEPS, FEW, MANY = 100_000, 1024, 100_000


def sweeping(runs: int, *, listed: bool = False, stored: bool = False) -> Callable[[], Any]:
    grid = jaxrl.random_settings({"step_size": jaxrl.uniform(0.1, 0.9)}, runs) if listed else None

    def sweep() -> int:
        with tempfile.TemporaryDirectory() as folder:
            options = {"seeds": 1 if listed else runs, "store": folder if stored else None}
            return jaxrl.sweep(agents.QLearning(), envs.Taxi(), grid, steps=STEPS, **options).nbytes

    return sweep


def report(sizes: dict[str, int], timings: dict[str, Any]) -> None:
    rates = {name: runs * STEPS / timings[name].best / 1e6 for name, runs in sizes.items()}
    for name, rate in rates.items():
        print(f"{name:<32}{rate:>6.0f} M steps/s{rate / next(iter(rates.values())):>7.3f}×")


for runs, rounds in ((FEW, 8), (8 * FEW, 3)):
    contenders = {f"{runs:,} seeds": sweeping(runs), "with a store": sweeping(runs, stored=True)}
    report(dict.fromkeys(contenders, runs), race(contenders, rounds))


def few_in_turn(sweep: Callable[[], Any] = sweeping(FEW)) -> None:  # noqa: B008
    """Take as long as the large sweeps do, so that a quiet moment favours neither."""
    for _ in range(MANY // FEW):
        sweep()


contenders = {
    f"{FEW:,} seeds, again and again": few_in_turn,
    f"{MANY:,} seeds": sweeping(MANY),
    f"{MANY:,} settings": sweeping(MANY, listed=True),
}
timings = race(contenders, rounds=0)
report(dict(zip(contenders, (MANY // FEW * FEW, MANY, MANY), strict=True)), timings)
peak, results = (
    resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10,
    timings[f"{MANY:,} seeds"].result / 2**20,
)
print(f"The process peaked at {peak:,.0f} MiB, with {results:,.0f} MiB of results.")
