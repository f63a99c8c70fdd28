"""Q-learning on Taxi: `jaxrl.sweep` beside plain JAX and Numba, and its memory.

Every contender breaks ties at random, truncates at 200 steps and records returns in 100 windows.
Each returns its pooled return over the last window, which shows that they do the same work.
"""

import functools
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numba
import numpy as np
from timing import print_rates, race

import jaxrl
from jaxrl import agents, envs

RUNS, STEPS, POINTS = 1024, 100_000, 100
STEP_SIZE, DISCOUNT, EPSILON, TIME_LIMIT = 0.5, 0.99, 0.1, 200


def taxi_tables() -> tuple[np.ndarray, ...]:
    source: Any = gymnasium.make("Taxi-v4").unwrapped
    rows = np.array([[source.P[s][a][0][1:] for a in range(6)] for s in range(500)], float)
    kinds = np.int32, np.float32, bool
    starts = np.flatnonzero(source.initial_state_distrib).astype(np.int32)
    return *(rows[..., column].astype(kind) for column, kind in enumerate(kinds)), starts


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, None, None, None, None))
def plain_jax(key: Any, next_states: Any, rewards: Any, ends: Any, starts: Any) -> Any:
    def step(carry: Any, _: None) -> Any:
        (key, q, state, age, paid), (total, episodes) = carry
        key, act_key, reset_key = jax.random.split(key, 3)
        best = q[state] == q[state].max()
        action = jax.random.choice(act_key, 6, p=EPSILON / 6 + (1 - EPSILON) * best / best.sum())
        after, reward, ended = (table[state, action] for table in (next_states, rewards, ends))
        target = reward + DISCOUNT * jnp.where(ended, 0, q[after].max())
        q = q.at[state, action].add(STEP_SIZE * (target - q[state, action]))
        done, paid = ended | (age + 1 == TIME_LIMIT), paid + reward
        state = jnp.where(done, jax.random.choice(reset_key, starts), after)
        run = key, q, state, jnp.where(done, 0, age + 1), jnp.where(done, 0.0, paid)
        return (run, (total + done * paid, episodes + done)), None

    def window(run: Any, _: None) -> Any:
        return jax.lax.scan(step, (run, (0.0, 0)), length=STEPS // POINTS)[0]

    key, reset_key = jax.random.split(key)
    first = key, jnp.zeros((500, 6)), jax.random.choice(reset_key, starts), 0, 0.0
    return jax.lax.scan(window, first, length=POINTS)[1]


@numba.njit(parallel=True)
def with_numba(next_states: Any, rewards: Any, ends: Any, starts: Any) -> Any:
    totals, episodes = np.zeros((RUNS, POINTS)), np.zeros((RUNS, POINTS))
    for run in numba.prange(RUNS):
        np.random.seed(run)
        q, ties = np.zeros((500, 6), np.float32), np.empty(6, np.int32)
        state, age, paid = starts[int(np.random.random() * len(starts))], 0, 0.0
        for step in range(STEPS):
            if np.random.random() < EPSILON:
                action = int(np.random.random() * 6)
            else:
                top, count, ties[0] = q[state, 0], 1, 0
                for other in range(1, 6):
                    if q[state, other] > top:
                        top, count, ties[0] = q[state, other], 1, other
                    elif q[state, other] == top:
                        ties[count] = other
                        count += 1
                action = ties[0] if count == 1 else ties[int(np.random.random() * count)]
            after, ended, ahead = next_states[state, action], ends[state, action], np.float32(0)
            if not ended:
                ahead = q[after, 0]
                for other in range(1, 6):
                    ahead = max(ahead, q[after, other])
            error = rewards[state, action] + np.float32(DISCOUNT) * ahead - q[state, action]
            q[state, action] += np.float32(STEP_SIZE) * error
            state, age, paid = after, age + 1, paid + rewards[state, action]
            if ended or age == TIME_LIMIT:
                totals[run, step // (STEPS // POINTS)] += paid
                episodes[run, step // (STEPS // POINTS)] += 1
                state, age, paid = starts[int(np.random.random() * len(starts))], 0, 0.0
    return totals, episodes


def with_jaxrl(agent: jaxrl.Agent) -> Any:
    results = jaxrl.sweep(agent, envs.Taxi(), seeds=RUNS, steps=STEPS, progress=False)
    return (results["return"] * results["episodes"]).values, results["episodes"].values


def agent_from_the_docs() -> Any:
    page = (Path(__file__).parent.parent / "docs" / "extending.md").read_text("utf-8")
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], namespace)
    return namespace["MyQLearning"]


def peak_mebibytes(steps: int) -> float:
    script = (
        "import jaxrl, resource;"
        f"jaxrl.sweep(jaxrl.agents.QLearning(), jaxrl.envs.Taxi(), seeds=128, steps={steps});"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return int(subprocess.check_output([sys.executable, "-c", script])) / unit


if __name__ == "__main__":
    # First, because a child process starts from its parent's peak.
    peaks = [f"{peak_mebibytes(steps):.0f} MiB at {steps:,} steps" for steps in (10**5, 10**7)]
    tables, keys = taxi_tables(), jax.random.split(jax.random.key(0), RUNS)
    built_in = agents.QLearning(STEP_SIZE, DISCOUNT, jaxrl.EpsilonGreedy(EPSILON))
    own = agent_from_the_docs()(STEP_SIZE, DISCOUNT, EPSILON)
    timings = race(
        {
            "jaxrl.sweep": lambda: with_jaxrl(built_in),
            "own agent": lambda: with_jaxrl(own),
            "Numba prange": lambda: with_numba(*tables),
            "plain JAX": lambda: plain_jax(keys, *tables),
        },
        rounds=2,
    )
    last = [t.result[0][:, -1].sum() / t.result[1][:, -1].sum() for t in timings.values()]
    print_rates(timings, RUNS * STEPS, "last return", last)
    print("Peak memory of 128 runs:", ", ".join(peaks))
