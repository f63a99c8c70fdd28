"""From one run to 30,000, on small and large problems. Name some rows to time only those."""

from newcomers import FirstAgent, FirstEnv
from rates import heading, plainly, row, sweeping, training

import jaxrl
from jaxrl import agents, envs, features

LEARNER = agents.QLearning()
PROBLEMS = {
    "Taxi": (LEARNER, envs.Taxi(), (1, 30, 1000, 30_000)),
    "own agent": (FirstAgent(), envs.Taxi(), (1, 30, 1000)),
    "own environment": (LEARNER, FirstEnv(), (1, 30, 1000)),
    "10⁵ states": (LEARNER, jaxrl.tabulate(envs.Garnet(10**5, 4, 3)), (1, 30)),
    "10⁶ states": (LEARNER, jaxrl.tabulate(envs.Garnet(10**6, 4, 3)), (1, 30)),
    "50 actions": (LEARNER, jaxrl.tabulate(envs.Garnet(100, 50, 3)), (1, 30, 1000)),
    "1,024 dense features": (
        agents.Sarsa(1e-4, features=features.Fourier(31)),
        envs.MountainCar(),
        (1, 30, 1000),
    ),
    "tiles": (agents.Sarsa(0.01, features=features.TileCoding()), envs.MountainCar(), (1, 30)),
    "Dyna-Q": (agents.DynaQ(), envs.Taxi(), (1, 30)),
}

heading("Runs and sizes")
for name, (agent, env, counts) in PROBLEMS.items():
    for runs in counts:
        ours = training(agent, env) if runs == 1 else sweeping(agent, env, runs)
        row(
            f"{name}, {'train' if runs == 1 else f'{runs:,} runs'}", ours, plainly(agent, env, runs)
        )

heading("What a metric costs: Taxi, 30 runs of 100,000 steps, 100 points")
for metric in ("return", "regret", "suboptimality"):

    def record(times: int, metric: str = metric) -> int:
        for _ in range(times):
            jaxrl.sweep(
                LEARNER, envs.Taxi(), seeds=30, steps=100_000, metrics=metric, progress=False
            )
        return times * 30 * 100_000

    row(f"metric {metric}", record)
