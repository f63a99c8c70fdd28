"""Tune Q-learning's step size by `jax.grad` through training, and compare with a grid search.

The agent acts at random, so its step size does not change what it sees, and the error of its values
is a smooth function of it. The error is measured against the exact action values.
"""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from reporting import expect, finish

import jaxrl
from jaxrl import agents, envs

ENV, DISCOUNT, STEPS = envs.Grid4x3(), 0.9, 100_000
KEYS = jax.random.split(jax.random.key(0), 8)
EXACT = jaxrl.solve(mdp := jaxrl.tabulate(ENV), DISCOUNT).action_values
VISITED = jaxrl.occupancy(mdp, jaxrl.TabularPolicy.uniform(ENV), DISCOUNT) > 0


def log_error(log_step_size: jax.Array) -> jax.Array:
    agent = agents.QLearning(jnp.exp(log_step_size), DISCOUNT, jaxrl.EpsilonGreedy(1))
    runs = jax.vmap(lambda key: jaxrl.train(agent, ENV, key, steps=STEPS, points=1))(KEYS)
    errors = runs.state.action_values.array[:, VISITED] - EXACT[VISITED][None]
    return 0.5 * jnp.log(jnp.mean(errors**2))


value_and_slope = jax.jit(jax.value_and_grad(log_error)).lower(jnp.float32(0)).compile()
optimiser, place = (
    optax.adam(optax.cosine_decay_schedule(0.5, 25), b1=0.5),
    jnp.log(jnp.float32(0.8)),
)
state, path = optimiser.init(place), []
for _ in range(25):
    value, slope = value_and_slope(place)
    path.append(np.exp([place, value]))
    change, state = optimiser.update(slope, state)
    place += change

grid = np.geomspace(0.002, 1, 32)
errors = np.exp(jax.jit(jax.vmap(log_error))(np.log(grid)))
(tuned, error), memory = path[-1], value_and_slope.memory_analysis().temp_size_in_bytes / 2**20
found = (
    f"{error:.4f} at {tuned:.4f}; the grid has {errors.min():.4f} at {grid[errors.argmin()]:.4f}"
)
expect("The tuned error is within 2% of the best of a grid", error < 1.02 * errors.min(), found)
print(f"Each gradient, through {len(KEYS)} runs of {STEPS:,} steps, works in {memory:.1f} MiB.")

figure, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
ax.loglog(grid, errors, color="grey", label="grid search")
ax.loglog(*np.transpose(path), "o", markersize=4, label="gradient descent, from 0.8")
ax.loglog(tuned, error, "*", markersize=14, label=f"its result, {tuned:.3f}")
ax.set(xlabel="step size", ylabel=f"RMS error of Q after {STEPS:,} steps")
ax.set_title("Q-learning's step size on the 4×3 grid, tuned through training")
ax.legend(frameon=False)
finish(figure)
