"""CartPole rollouts beside gymnax."""

import functools
from typing import Any

import gymnax
import jax
import numpy as np
from timing import on_gpu, print_rates, race

import jaxrl
from jaxrl import envs

WEIGHTS = np.array([[0, 0.1], [0, 0.5], [0, 5], [0, 1]], np.float32)


@functools.partial(jax.jit, static_argnums=(2, 3))
def gymnax_rollouts(weights: Any, key: Any, environments: int, steps: int) -> Any:
    env, parameters = gymnax.make("CartPole-v1")

    def advance(carry: Any, _: None) -> Any:
        key, observation, state = carry
        key, action_key, step_key = jax.random.split(key, 3)
        action = jax.random.categorical(action_key, observation @ weights)
        after, state, reward, done, _ = env.step(step_key, state, action, parameters)
        return (key, after, state), (observation, action, reward, after, done)

    def one(key: Any) -> Any:
        key, reset_key = jax.random.split(key)
        return jax.lax.scan(advance, (key, *env.reset(reset_key, parameters)), length=steps)[1]

    return jax.vmap(one, out_axes=1)(jax.random.split(key, environments))


def compare_rollouts(environments: int, steps: int) -> None:
    """Both follow one linear Boltzmann policy, and return every transition."""
    policy, env, key = jaxrl.BoltzmannPolicy(WEIGHTS), envs.CartPole(), jax.random.key(0)
    print(f"\nCartPole, {environments:,} environments × {steps:,} steps")
    timings = race(
        {
            "jaxrl.rollout": lambda: jaxrl.rollout(
                policy, env, key, steps=steps, environments=environments
            ),
            "gymnax": lambda: gymnax_rollouts(WEIGHTS, key, environments, steps),
        },
        rounds=5,
    )
    ends = timings["jaxrl.rollout"].result.done, timings["gymnax"].result[-1]
    print_rates(timings, environments * steps, "steps an end", [1 / np.mean(e) for e in ends])


if __name__ == "__main__":
    on_cpu = (16, 50_000), (1024, 1000), (16_384, 100)
    for environments, steps in ((1024, 500), (65_536, 500)) if on_gpu() else on_cpu:
        compare_rollouts(environments, steps)
