"""n-step TD and traces on the 19-state walk (Sutton and Barto, figures 7.2 and 12.8)."""

import warnings

import numpy as np
from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

STEP_SIZES = np.arange(1, 21) / 20
DECAYS = [0, 0.4, 0.8, 0.9, 0.95]
METHODS = [  # with a setting, its step size and its known error
    (agents.NStepTD, "n", [1, 2, 4, 8, 16], (4, 0.4, 0.2616)),
    (agents.TDLambda, "trace_decay", DECAYS, (0.8, 0.3, 0.2608)),
    (agents.TrueOnlineTD, "trace_decay", DECAYS, (0.8, 0.4, 0.2539)),
]

warnings.filterwarnings("ignore", ".* runs diverged")  # TD(λ) does, at large step sizes.
figure, axes = panels("The 19-state random walk, over 512 runs", 3)
for ax, (method, path, values, (value, step_size, known)) in zip(axes, METHODS, strict=True):
    grid, env = {path: values, "step_size": STEP_SIZES}, envs.RandomWalk(19, left_reward=-1)
    results = jaxrl.sweep(
        method(discount=1), env, grid, seeds=512, episodes=10, metrics="value_error"
    )
    errors = results["value_error"].mean("episode", skipna=False)
    expect_mean(method.__name__, errors.sel({path: value, "step_size": step_size}), known, 0.001)
    for each in values:
        curve = errors.sel({path: each}).mean("seed", skipna=False).clip(max=1)
        ax.plot(STEP_SIZES, curve, label=f"{'n' if path == 'n' else 'λ'}={each}")
    ax.set(title=method.__name__, xlabel="α", ylim=(0.2, 0.55))
    ax.legend(frameon=False, fontsize="small", loc="lower right", ncols=3)
axes[0].set_ylabel("RMS error over the first 10 episodes")
finish(figure)
