"""Solve Taxi exactly, then tune three learners on it and score them against that optimum."""

from pathlib import Path

import matplotlib.pyplot as plt

import jaxrl
from jaxrl import agents, envs

DISCOUNT = 0.99
FOLDER = Path("results")

env = envs.Taxi()
best = jaxrl.value_iteration(jaxrl.tabulate(env), DISCOUNT)
print(
    f"Taxi's optimal start value at γ={DISCOUNT}: {best.start_value:.8f} ± {best.error_bound:.0e}"
)

results = jaxrl.sweep(
    {
        "Q-learning": agents.QLearning(discount=DISCOUNT),
        "SARSA": agents.Sarsa(discount=DISCOUNT),
        "Expected SARSA": agents.ExpectedSarsa(discount=DISCOUNT),
    },
    env,
    {"step_size": [0.1, 0.3, 0.6, 0.9], "exploration.epsilon": [0.01, 0.03, 0.1]},
    seeds=32,
    steps=150_000,
    points=30,
    metrics=("return", "regret", "suboptimality"),
    progress=True,
)
jaxrl.save(results, FOLDER / "demo.nc")

winners = jaxrl.stats.summary(results, "suboptimality").groupby("agent").head(1)
regrets = jaxrl.stats.summary(results, "regret")
print(f"\nThe best settings of {results['diverged'].size:,} runs, with 95% intervals.")
print("Value is the exact start value of the final policy; both SARSAs' policies still explore.\n")
print(f"{'agent':<16}{'α':>4}{'ε':>6}{'value':>18}{'optimum':>9}{'regret':>17}{'failed':>8}")
for (name, step_size, epsilon), row in winners.iterrows():
    value = f"{best.start_value - row['mean']:.3f} ± {row['high'] - row['mean']:.3f}"
    lost = regrets.loc[name, step_size, epsilon]
    regret = f"{lost['mean']:,.0f} ± {lost['high'] - lost['mean']:,.0f}"
    print(
        f"{name:<16}{step_size:>4}{epsilon:>6}{value:>18}{best.start_value:>9.3f}{regret:>17}"
        f"{row['failed']:>8.0f}"
    )

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
jaxrl.plot.learning_curves(results, "return", settings=winners, ax=left)
jaxrl.plot.learning_curves(results, "suboptimality", settings=winners, ax=right)
right.set_yscale("symlog", linthresh=0.1)
right.set_ylim(bottom=-0.02)
right.get_legend().remove()
figure.suptitle("Taxi: each learner at its best setting (mean of 32 seeds, 95% band)")
figure.savefig(FOLDER / "demo.png", dpi=150)
print(f"\nSaved {FOLDER / 'demo.nc'} and {FOLDER / 'demo.png'}.")
