"""First-visit Monte Carlo has no bias. TD has one that fades, and at first less variance."""

from typing import Any

import jax
from reporting import expect, expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

TRUE_VALUE = 0.5  # of the middle state, where every episode starts
LEARNERS = {
    "Monte Carlo, first visit": agents.MonteCarlo(
        discount=1, first_visit=True, max_episode_steps=500
    ),
    "Monte Carlo, every visit": agents.MonteCarlo(discount=1, max_episode_steps=500),
    "TD(0), α=0.05": agents.TD(0.05, 1),
}


def estimate(agent: Any, state: Any) -> jax.Array:
    return agent.values(state)(3)


values = jaxrl.sweep(
    LEARNERS, envs.RandomWalk(), seeds=4096, episodes=200, points=200, metrics=estimate
)["estimate"]
first, _, td = values.sel(episode=20)
expect_mean("Monte Carlo's estimate after 20 episodes", first, TRUE_VALUE, 0)
expect_mean("Its variance, that of a mean of 20 coins", (first - TRUE_VALUE) ** 2, 0.25 / 20, 0)
found = f"bias {td.mean() - TRUE_VALUE:.3f}, variance {td.var():.4f}"
expect("TD is biased, with less variance", td.mean() < 0.4 and td.var() < first.var(), found)

figure, (left, right) = panels("The value of the middle of a five-state walk, starting from 0", 2)
for name in LEARNERS:
    left.plot(values["episode"], values.sel(agent=name).mean("seed") - TRUE_VALUE, label=name)
    right.plot(values["episode"], values.sel(agent=name).var("seed"))
left.set(xlabel="episodes", ylabel="bias over 4,096 runs")
right.set(xlabel="episodes", ylabel="variance", yscale="log", ylim=(1e-4, 0.3))
left.legend(frameon=False)
finish(figure)
