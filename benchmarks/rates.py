"""Rows of compile time, rate and memory, for work whose amount is chosen to take a short while."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import psutil
from timing import machine

import jaxrl
from jaxrl.core.keys import seed_from
from jaxrl.core.precision import strongly_typed

SECONDS = 0.3

Work = Callable[[int], Any]
"""Does some amount of work, such as iterations, and returns the units done, such as steps."""


class Measure(NamedTuple):
    compiling: float  # seconds
    rate: float  # units a second
    memory: float  # MiB that the process grew by, at its peak


def heading(title: str, unit: str = "steps") -> None:
    print(f"\n{title}. {machine()}")
    ours = f"{'compile s':>10}{f'M {unit}/s':>12}{'MiB':>6}"
    print(f"{'':<52}{ours}  {'peer':<14}{ours}{'jaxrl is':>10}")


def row(label: str, ours: Work, peer: Work | None = None, name: str = "plain JAX") -> float | None:
    """Print a row, if the command line names no rows or a part of this one's label."""
    if sys.argv[1:] and not any(word in label for word in sys.argv[1:]):
        return None
    own, *other = _measure([ours] if peer is None else [ours, peer])
    cells = [f"{m.compiling:>10.1f}{m.rate / 1e6:>12.4g}{m.memory:>6.0f}" for m in (own, *other)]
    beside = "".join(f"  {name:<14}{cells[1]}{own.rate / m.rate:>9.2f}×" for m in other)
    print(f"{label:<52}{cells[0]}{beside}", flush=True)
    return own.rate


def sweeping(agent: jaxrl.Agent, env: jaxrl.Env, runs: int, **options: Any) -> Work:
    """Return a sweep of some iterations. One that takes no steps counts those instead."""
    options = {"seeds": runs, "points": 1, "progress": False} | options

    def work(iterations: int) -> int:
        results = jaxrl.sweep(agent, env, iterations=iterations * options["points"], **options)
        return int(results["steps"].sum()) or runs * iterations * options["points"]

    return work


def training(agent: jaxrl.Agent, env: jaxrl.Env) -> Work:
    key = jax.random.key(0)
    return lambda count: (
        int(jaxrl.train(agent, env, key, iterations=count, points=1).steps) or count
    )


def plainly(agent: jaxrl.Agent, env: jaxrl.Env, runs: int) -> Work:
    """Return the same agent in `jit(vmap(loop))`, with a key that is split at each iteration.

    It keeps the agent's own arithmetic and the runner, so it is faster than most hand-written JAX.
    """
    model = jaxrl.tabulate(env) if agent.needs_model else None

    def learn(key: jax.Array, changes: Any, iterations: jax.Array) -> Any:
        own_agent = jaxrl.replace(agent, changes)

        def iterate(_: jax.Array, carry: Any) -> Any:
            key, own = jax.random.split(carry[0])
            state, moved = own_agent.iterate(
                own, carry[1], dataclasses.replace(runner, position=carry[2])
            )
            return key, state, moved.position

        runner = jaxrl.Runner.start(agent.arena(env), seed_from(key), agent.environments)
        runner = dataclasses.replace(runner, model=model)
        first = key, strongly_typed(agent.init(key, runner.env)), runner.position
        return jax.lax.fori_loop(0, iterations, iterate, first)

    keys = jax.random.split(jax.random.key(0), runs)
    # One that takes no steps may draw nothing, and then `vmap` would work out one run for all.
    exact = agent.steps_per_iteration == 0
    changes = {"step_size": jax.numpy.full(runs, agent.step_size)} if exact else {}
    compiled = jax.jit(jax.vmap(learn, (0, 0, None)) if runs > 1 else learn)
    given = keys if runs > 1 else keys[0], changes
    return lambda count: int(jax.device_get(compiled(*given, count)[2].steps).sum()) or runs * count


def _measure(works: list[Work]) -> list[Measure]:
    """Time each at an amount that takes a while, and then again in turns."""
    found = []
    for work in works:
        with _peak() as memory:
            first, amount = _timed(work, 1)[0], 1
            least, units = seconds, _ = _timed(work, 1)
            # Long enough that what a call costs to start is a small part, unless that is long too.
            enough = max(SECONDS, min(10 * least, least + 5 * SECONDS))
            while seconds < enough:
                growth = 1.2 * (enough - least) / max(seconds - least, 1e-9)
                amount = int(amount * min(growth, 16)) + 1
                seconds, units = _timed(work, amount)
        found.append((amount, Measure(max(first - least, 0), units / seconds, max(memory))))
    measures = []
    for work, (amount, measure) in zip(works, found, strict=True):
        seconds, units = _timed(work, amount)
        measures.append(measure._replace(rate=max(measure.rate, units / seconds)))
    return measures


def _timed(work: Work, amount: int) -> tuple[float, int]:
    began = time.perf_counter()
    units = work(amount)
    return time.perf_counter() - began, units


@contextlib.contextmanager
def _peak() -> Iterator[list[float]]:
    process, done = psutil.Process(), threading.Event()
    before, growth = process.memory_info().rss, [0.0]

    def watch() -> None:
        while not done.wait(0.02):
            growth.append((process.memory_info().rss - before) / 2**20)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield growth
    finally:
        done.set()
