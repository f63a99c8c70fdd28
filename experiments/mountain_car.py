"""Tile-coded SARSA on MountainCar with no time limit (Sutton and Barto, figures 10.3 and 10.4)."""

from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs, features

# The book's tiles span the places up to the goal, at 0.5, and not Gymnasium's bound of 0.6.
TILES = features.TileCoding(8, 8, high=[0.5, 0.07])
SHARED = {"discount": 1, "exploration": jaxrl.Greedy(), "features": TILES}
LEARNERS = {  # with the known mean length of the first 50 episodes, and its error
    "SARSA, α=0.5/8": (agents.Sarsa(0.5 / 8, **SHARED), 282.3, 0.7),
    "4-step SARSA, α=0.75/8": (agents.NStepSarsa(0.75 / 8, n=4, **SHARED), 224.0, 0.8),
}

learners, env = {name: row[0] for name, row in LEARNERS.items()}, envs.MountainCar(time_limit=None)
results = jaxrl.sweep(learners, env, seeds=256, episodes=200, points=200, metrics="length")
for name, (_, *known) in LEARNERS.items():
    expect_mean(name, results["length"].sel(agent=name, episode=slice(50)).mean("episode"), *known)

figure, [ax] = panels("MountainCar with 8 tilings of 8×8, over 256 runs")
jaxrl.plot.learning_curves(results, "length", ax=ax).set_yscale("log")
finish(figure)
