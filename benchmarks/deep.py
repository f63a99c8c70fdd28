"""Racing a deep learner on CartPole against its like in rejax."""

from typing import Any

import jax
import numpy as np
from timing import print_rates, race

import jaxrl
from jaxrl import agents, envs


def beside_rejax(agent: jaxrl.Agent, peer: Any, seeds: int, steps: int) -> None:
    jaxrl.sweep(agents.QLearning(), envs.Toy(), seeds=1, steps=1)  # Imports are not compile time.
    keys = jax.random.split(jax.random.key(0), seeds)
    quiet = peer.replace(eval_callback=lambda *_: (), total_timesteps=steps, eval_freq=steps)
    train = jax.jit(quiet.train if seeds == 1 else jax.vmap(quiet.train))

    points = min(10, steps // (agent.steps_per_iteration or 1))

    def with_jaxrl() -> Any:
        found = jaxrl.sweep(
            agent, envs.CartPole(), seeds=seeds, steps=steps, points=points, progress=False
        )
        return found["return"].values[:, -1]

    def score(state: Any) -> Any:
        return peer.eval_callback(peer, state, state.rng)[1].mean()

    print(f"\n{type(agent).__name__} on CartPole, {seeds:,} × {steps:,} steps")
    contenders = {
        "jaxrl.sweep": with_jaxrl,
        "rejax": lambda: train(keys[0] if seeds == 1 else keys)[0],
    }
    timings = race(contenders, 2 if seeds == 1 else 1)
    theirs = (score if seeds == 1 else jax.vmap(score))(timings["rejax"].result)
    scores = [np.nanmedian(timings["jaxrl.sweep"].result), np.median(theirs)]
    print_rates(timings, seeds * steps, "median return", scores)
