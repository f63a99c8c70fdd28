"""Tile-coded SARSA on MountainCar beside plain JAX."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from timing import on_gpu, print_rates, race

import jaxrl
from jaxrl import agents, envs, features

TILINGS, TILES, STEP_SIZE, DISCOUNT, EPSILON, POINTS = 8, 8, 0.5 / 8, 0.99, 0.05, 10


@functools.partial(jax.jit, static_argnums=1)
@functools.partial(jax.vmap, in_axes=(0, None))
def plain_sarsa(key: Any, steps: int) -> Any:
    """Sparse, as jaxrl is: it reads and writes the active tiles alone."""
    low, high = jnp.array([-1.2, -0.07]), jnp.array([0.6, 0.07])
    shifts = jnp.arange(TILINGS)[:, None] * jnp.array([[1, 3]]) % TILINGS / TILINGS

    def active(state: Any) -> Any:
        row, column = ((state - low) / (high - low) * TILES + shifts).astype(int).T
        return (jnp.arange(TILINGS) * (TILES + 1) + row) * (TILES + 1) + column

    def choose(key: Any, weights: Any, state: Any) -> Any:
        values = weights[active(state)].sum(axis=0)
        best = values == values.max()
        return jax.random.choice(key, 3, p=EPSILON / 3 + (1 - EPSILON) * best / best.sum())

    def reset(key: Any) -> Any:
        return jnp.array([jax.random.uniform(key, minval=-0.6, maxval=-0.4), 0.0])

    def step(carry: Any, _: None) -> Any:
        (key, weights, state, action, age), (total, episodes) = carry
        key, next_key, reset_key, fresh_key = jax.random.split(key, 4)
        pull = (action - 1) * 0.001 - 0.0025 * jnp.cos(3 * state[0])
        speed = jnp.clip(state[1] + pull, -0.07, 0.07)
        place = jnp.clip(state[0] + speed, -1.2, 0.6)
        after = jnp.array([place, jnp.where((place <= -1.2) & (speed < 0), 0, speed)])
        arrived = (place >= 0.5) & (speed >= 0)
        following = choose(next_key, weights, after)
        target = -1 + DISCOUNT * jnp.where(arrived, 0, weights[active(after), following].sum())
        error = target - weights[active(state), action].sum()
        weights = weights.at[active(state), action].add(STEP_SIZE * error)
        done, start = arrived | (age + 1 == 200), reset(reset_key)
        action = jnp.where(done, choose(fresh_key, weights, start), following)
        run = key, weights, jnp.where(done, start, after), action, jnp.where(done, 0, age + 1)
        return (run, (total - done * (age + 1), episodes + done)), None

    def window(run: Any, _: None) -> Any:
        return jax.lax.scan(step, (run, (0, 0)), length=steps // POINTS)[0]

    key, reset_key, action_key = jax.random.split(key, 3)
    weights, state = jnp.zeros((TILINGS * (TILES + 1) ** 2, 3)), reset(reset_key)
    first = key, weights, state, choose(action_key, weights, state), 0
    return jax.lax.scan(window, first, length=POINTS)[1]


def compare_sarsa(runs: int, steps: int) -> None:
    tiles, keys = features.TileCoding(TILINGS, TILES), jax.random.split(jax.random.key(0), runs)
    agent = agents.Sarsa(STEP_SIZE, DISCOUNT, jaxrl.EpsilonGreedy(EPSILON), features=tiles)

    def with_jaxrl() -> Any:
        found = jaxrl.sweep(
            agent, envs.MountainCar(), seeds=runs, steps=steps, points=POINTS, progress=False
        )
        return (found["return"] * found["episodes"]).values, found["episodes"].values

    print(f"\nTile-coded SARSA on MountainCar, {runs:,} runs × {steps:,} steps")
    timings = race({"jaxrl.sweep": with_jaxrl, "plain JAX": lambda: plain_sarsa(keys, steps)}, 2)
    last = [t.result[0][:, -1].sum() / t.result[1][:, -1].sum() for t in timings.values()]
    print_rates(timings, runs * steps, "last return", last)


if __name__ == "__main__":
    for runs in (1024, 32_768) if on_gpu() else (128, 1024):
        compare_sarsa(runs, 20_000)
