"""Off-policy TD diverges on Baird's counterexample, and TDC does not (Baird, 1995)."""

from typing import Any

import jax
import numpy as np
from reporting import expect, expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs, features

ENV = envs.Baird()
SHARED = {
    "features": features.Lookup(ENV.feature_vectors),
    "initial_weights": ENV.initial_weights,
    "target_policy": ENV.target,
    "behaviour_policy": ENV.behaviour,
}
LEARNERS = {"TD(0)": agents.TD(0.01, **SHARED), "TDC": agents.TDC(0.005, **SHARED)}


def weights(agent: Any, state: Any) -> jax.Array:
    return agent.values(state).weights


def mean_td_weights(steps: int) -> np.ndarray:
    """Follow E[w; state] exactly, since each step's state depends on the action before."""
    x, parts = ENV.feature_vectors, np.tile(ENV.initial_weights / 7, (7, 1))
    for _ in range(steps):
        solid = parts + 0.01 * 7 * (parts * (0.99 * x[6] - x)).sum(axis=1, keepdims=True) * x
        parts = np.vstack([[parts.sum(axis=0) / 7] * 6, solid.sum(axis=0) / 7])
    return parts.sum(axis=0)


results = jaxrl.sweep(LEARNERS, ENV, seeds=1024, steps=1000, metrics=("value_error", weights))
last, known = results.isel(step=-1), mean_td_weights(1000)
for number in (0, 6, 7):
    expect_mean(
        f"TD's weight {number + 1}", last["weights"].sel(agent="TD(0)")[:, number], known[number], 0
    )
td, tdc = last["value_error"].max("seed").values
expect(
    "TDC stays bounded",
    tdc < 10 < last["value_error"][0].min(),
    f"errors up to {tdc:.1f}, and TD's to {td:.0f}",
)

figure, axes = panels("Baird's counterexample: the mean weights of 1,024 runs", 2)
for ax, name in zip(axes, LEARNERS, strict=True):
    means = results["weights"].sel(agent=name).mean("seed")
    for number, label in ((0, "w₁ to w₆"), (6, "w₇"), (7, "w₈")):
        ax.plot(results["step"], means[:, number], label=label)
    ax.set(title=name, xlabel="steps", ylabel="weight")
    ax.legend(frameon=False)
finish(figure)
