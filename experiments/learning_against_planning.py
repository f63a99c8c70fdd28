"""On Taxi, how long Q-learning takes to find what value iteration works out from the model."""

import numpy as np
from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs

ENV, DISCOUNT, KNOWN = envs.Taxi(), 0.99, 6.32746431
MDP = jaxrl.tabulate(ENV)

best = jaxrl.value_iteration(MDP, DISCOUNT)
expect(
    "Value iteration",
    abs(best.start_value - KNOWN) < 1e-7,
    f"{best.start_value:.8f}, known {KNOWN}",
)
sweeps = np.arange(1, 21)
plans = jaxrl.solve(MDP, DISCOUNT, horizon=len(sweeps)).action_values[::-1].argmax(axis=2)
gaps = [best.start_value - jaxrl.expected_return(MDP, plan, DISCOUNT) for plan in plans]

shared = 1, DISCOUNT, jaxrl.EpsilonGreedy(0.5)
learners = {"Q-learning": agents.QLearning(*shared), "Dyna-Q": agents.DynaQ(*shared)}
results = jaxrl.sweep(learners, ENV, seeds=32, steps=400_000, points=50, metrics="suboptimality")
for name in learners:
    worst = float(results["suboptimality"].sel(agent=name)[:, -1].max())
    expect(
        f"{name} finds an optimal policy in every run", worst < 1e-4, f"{worst:.6f} short at worst"
    )

figure, [ax] = panels("Taxi: learning from steps, and planning from the model")
jaxrl.plot.learning_curves(results, "suboptimality", ax=ax)
[line] = ax.plot(sweeps * MDP.mask.sum(), gaps, ".-", color="C3")
ax.legend(
    [*ax.lines[:2], line], [*learners, "value iteration, a point for each sweep"], frameon=False
)
ax.set_yscale("symlog", linthresh=0.1)
ax.set(xlabel="steps, or backups of one action", ylim=(-0.02, 500))
finish(figure)
