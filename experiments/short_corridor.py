"""REINFORCE where the best policy is a random one (Sutton and Barto, figures 13.1 and 13.2)."""

import numpy as np
import optax
from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

START = jaxrl.BoltzmannPolicy(np.log([[0.95, 0.05]]))
SHARED = {"discount": 1, "optimiser": optax.sgd, "actor": START, "environments": 1}
LEARNERS = {
    "α=2⁻¹³": agents.Reinforce(2**-13, baseline=False, **SHARED),
    "α=2⁻¹⁴": agents.Reinforce(2**-14, baseline=False, **SHARED),
}

results = jaxrl.sweep(LEARNERS, envs.ShortCorridor(), seeds=256, episodes=1000)
late = results["return"].sel(agent="α=2⁻¹³", episode=slice(901, None))
expect_mean("Episodes 901 to 1,000", late.mean("episode"), -12.35, 0.1)

figure, [ax] = panels("REINFORCE in the short corridor, over 256 runs")
jaxrl.plot.learning_curves(results, "return", ax=ax).set_ylim(-90, -5)
ax.axhline(best := -6 - 4 * 2**0.5, color="black", linestyle="--", linewidth=1)
ax.annotate("the best stochastic policy", (0, best + 1.5), fontsize="small")
finish(figure)
