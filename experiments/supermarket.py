"""Exploring against exploiting: every agent starts out knowing the long way to the supermarket."""

from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs, schedules

ENV, DISCOUNT, LONG, SHORT = envs.Supermarket(), 0.95, 14, 12
KNOWING = agents.QLearning(1, DISCOUNT, initial_value=ENV.known_values(DISCOUNT))
RULES = {
    "never explores": jaxrl.EpsilonGreedy(0),
    "ε=0.1": jaxrl.EpsilonGreedy(0.1),
    "ε=0.8": jaxrl.EpsilonGreedy(0.8),
    "ε from 1 to 0": jaxrl.EpsilonGreedy(schedules.Linear(1, 0, 100_000)),
}

learners = {name: jaxrl.replace(KNOWING, {"exploration": rule}) for name, rule in RULES.items()}
results = jaxrl.sweep(
    learners, ENV, seeds=128, steps=150_000, points=30, metrics=("length", "suboptimality")
)
lengths = results["length"].isel(step=-1).median("seed")
for name, known in (("never explores", LONG), ("ε from 1 to 0", SHORT)):
    found = float(lengths.sel(agent=name))
    expect(f"The agent with {name!r} ends on a way of {known} steps", found == known, f"{found:g}")

figure, (left, right) = panels("The way to the supermarket, over 128 runs", 2)
jaxrl.plot.learning_curves(results, "length", ax=left).set(ylim=(10, 90), title="What it pays")
jaxrl.plot.learning_curves(results, "suboptimality", ax=right).set(
    ylim=(-0.003, 0.07), title="What it knows"
)
right.get_legend().remove()
finish(figure)
