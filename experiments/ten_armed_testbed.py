"""Sutton and Barto's ten-armed testbed (figures 2.2 to 2.6), with Boltzmann and Thompson beside."""

from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import Boltzmann, Greedy, envs
from jaxrl.agents import UCB, ActionValueBandit, GradientBandit, ThompsonSampling

LEARNERS = {  # with the known mean reward over 1,000 steps
    "greedy": (ActionValueBandit(exploration=Greedy()), 1.023),
    "ε=0.1": (ActionValueBandit(), 1.306),
    "UCB, c=2": (UCB(2), 1.381),
    "UCB, c=1": (UCB(1), 1.489),
    "optimistic, Q=1, α=0.1": (ActionValueBandit(0.1, Greedy(), 1), 1.453),
    "gradient, α=0.25": (GradientBandit(0.25), 1.404),
    "Boltzmann, τ=0.2": (ActionValueBandit(exploration=Boltzmann(0.2)), None),
    "Thompson": (ThompsonSampling(), None),
}

agents = {name: agent for name, (agent, _) in LEARNERS.items()}
results = jaxrl.sweep(
    agents, envs.GaussianBandit(), seeds=4096, steps=1000, metrics=("reward", "regret")
)
for name, (_, known) in LEARNERS.items():
    if known is not None:
        expect_mean(name, results["reward"].sel(agent=name).mean("step"), known, 0.009)

figure, (left, right) = panels("The ten-armed testbed, with new arms in each of 4,096 runs", 2)
jaxrl.plot.learning_curves(results, "reward", ax=left)
jaxrl.plot.learning_curves(results, "regret", ax=right).get_legend().remove()
finish(figure)
