"""PPO on CartPole beside rejax, with the same networks and settings.

Each has an actor and a critic of 64 × 64 tanh units and Adam, and takes 4 epochs of 4 minibatches
on every 16 × 128 steps. Neither evaluates while it is timed; the final policies are scored after.
"""

from typing import Any

import jax
import numpy as np
import rejax
from timing import on_gpu, print_rates, race

import jaxrl
from jaxrl import agents, envs

STEPS = 100 * 16 * 128
AGENT = agents.PPO(
    step_size=3e-4,
    discount=0.99,
    environments=16,
    rollout_steps=128,
    epochs=4,
    minibatches=4,
    clip=0.2,
    trace_decay=0.95,
    entropy_weight=0.01,
    max_gradient_norm=0.5,
)
PEER = rejax.PPO.create(
    env="CartPole-v1",
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
    learning_rate=3e-4,
    gamma=0.99,
    num_envs=16,
    num_steps=128,
    num_epochs=4,
    num_minibatches=4,
    clip_eps=0.2,
    gae_lambda=0.95,
    ent_coef=0.01,
    max_grad_norm=0.5,
    total_timesteps=STEPS,
    eval_freq=STEPS,
    skip_initial_evaluation=True,
)


def compare(seeds: int) -> None:
    keys = jax.random.split(jax.random.key(0), seeds)
    quiet = PEER.replace(eval_callback=lambda *_: ())
    peer = jax.jit(quiet.train if seeds == 1 else jax.vmap(quiet.train))

    def with_jaxrl() -> Any:
        found = jaxrl.sweep(
            AGENT, envs.CartPole(), seeds=seeds, steps=STEPS, points=10, progress=False
        )
        return found["return"].values[:, -1]

    print(f"\nPPO on CartPole, {seeds:,} × {STEPS:,} steps")
    timings = race(
        {"jaxrl.sweep": with_jaxrl, "rejax": lambda: peer(keys[0] if seeds == 1 else keys)[0]}, 2
    )

    def score(state: Any) -> Any:
        return PEER.eval_callback(PEER, state, state.rng)[1].mean()

    theirs = (score if seeds == 1 else jax.vmap(score))(timings["rejax"].result)
    scores = [np.median(timings["jaxrl.sweep"].result), np.median(theirs)]
    print_rates(timings, seeds * STEPS, "median return", scores)


if __name__ == "__main__":
    jaxrl.sweep(agents.QLearning(), envs.Toy(), seeds=1, steps=1)  # Imports are not compile time.
    for seeds in (1, 1024) if on_gpu() else (1, 8):
        compare(seeds)
