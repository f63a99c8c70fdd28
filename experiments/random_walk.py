"""TD(0) against Monte Carlo on the five-state walk (Sutton and Barto, example 6.2)."""

from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

LEARNERS = {  # with the known error after 100 episodes
    "TD, α=0.05": (agents.TD(0.05, 1, initial_value=0.5), 0.0350),
    "TD, α=0.1": (agents.TD(0.1, 1, initial_value=0.5), 0.0556),
    "Monte Carlo, α=0.02": (
        agents.MonteCarlo(0.02, 1, initial_value=0.5, max_episode_steps=500),
        0.0820,
    ),
}

learners = {name: agent for name, (agent, _) in LEARNERS.items()}
results = jaxrl.sweep(learners, envs.RandomWalk(), seeds=2048, episodes=100, metrics="value_error")
for name, (_, known) in LEARNERS.items():
    expect_mean(name, results["value_error"].sel(agent=name, episode=100), known, 0.001)

figure, [ax] = panels("The five-state random walk, over 2,048 runs")
jaxrl.plot.learning_curves(results, "value_error", ax=ax)
finish(figure)
