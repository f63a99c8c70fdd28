"""A recurrent policy remembers a sign for ten steps. A policy without a memory has to guess."""

import jax
import numpy as np
from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs

ENV = envs.TMaze(length=10)
STEP_SIZE = jaxrl.schedules.Linear(0.01, 0.001, steps=250_000)
SETTINGS = {"discount": 0.98, "features": None, "rollout_steps": 32, "entropy_weight": 0.1}
LEARNERS = {
    "recurrent": agents.PPO(STEP_SIZE, actor=jaxrl.RecurrentPolicy(), **SETTINGS),
    "memoryless": agents.PPO(STEP_SIZE, **SETTINGS),
}


@jax.jit
def success(policy: jaxrl.Policy) -> jax.Array:
    steps = jaxrl.rollout(policy, ENV, jax.random.key(1), steps=20_000)
    return (steps.reward > 0).sum() / steps.done.sum()


results = jaxrl.sweep(LEARNERS, ENV, seeds=32, steps=250_000, points=50, keep="policy")
recurrent, memoryless = (np.array(list(map(success, row))) for row in results["policy"].values)
expect(
    "The recurrent policy turns the right way 95% of the time, with every seed",
    recurrent.min() >= 0.95,
    f"mean {recurrent.mean():.3f}, least {recurrent.min():.3f}",
)
expect(
    "Without a memory it stays at chance",
    abs(memoryless.mean() - 0.5) < 0.02,
    f"mean {memoryless.mean():.3f}, most {memoryless.max():.3f}",
)
figure, [ax] = panels("PPO in a T-maze of length 10, 32 seeds")
jaxrl.plot.learning_curves(results, optimum=4, ax=ax)
finish(figure)
