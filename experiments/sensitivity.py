"""How Q-learning on FrozenLake depends on α, ε and γ, scored by the exact chance of winning."""

from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs

ENV, BEST = envs.FrozenLake(), 14 / 17
AGENT = agents.QLearning(0.03, 0.99, jaxrl.EpsilonGreedy(0.3))
AXES = {
    "step_size": ("α", [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]),
    "exploration.epsilon": ("ε", [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]),
    "discount": ("γ", [0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1]),
}
SCORING = {"metrics": "suboptimality", "metric_discount": 1, "points": 1}

figure, axes = panels("Q-learning on FrozenLake after 300,000 steps, from α=0.03, ε=0.3, γ=0.99", 3)
for ax, (path, (label, values)) in zip(axes, AXES.items(), strict=True):
    results = jaxrl.sweep(AGENT, ENV, {path: values}, seeds=64, steps=300_000, **SCORING)
    wins = (
        BEST - jaxrl.stats.summary(results, "suboptimality")[["mean", "low", "high"]].sort_index()
    )
    agrees = abs(results["optimum"] - BEST).max() < 1e-6 and wins["mean"].max() > 0.95 * BEST
    expect(
        f"The best {label} comes within 5% of 14/17",
        agrees,
        f"{wins['mean'].max():.4f} at {wins['mean'].idxmax()}",
    )
    ax.plot(wins["mean"], ".-")
    ax.fill_between(wins.index, wins["low"], wins["high"], alpha=0.2, lw=0)
    ax.axhline(BEST, color="black", linestyle="--", linewidth=1)
    ax.set(xlabel=label, xscale="linear" if path == "discount" else "log", ylim=(0, 0.87))
axes[0].set_ylabel("the greedy policy's chance of winning")
finish(figure)
