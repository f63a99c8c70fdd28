"""Q-learning overestimates, and Double Q-learning does not (Sutton and Barto, example 6.7)."""

from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

KNOWN = {"q-learning": 0.128, "double-q-learning": 0.065}  # the share that go left in episode 300

learners = {name: agents.make(name, step_size=0.1, discount=1) for name in KNOWN}
results = jaxrl.sweep(
    learners, envs.MaximisationBias(), seeds=10_000, episodes=300, points=300, metrics="length"
)
results["left"] = results["length"] - 1  # Going left takes a second step.
for name, known in KNOWN.items():
    # The known shares come with no error. This is what the book's 10,000 runs would give them.
    error = (known * (1 - known) / 10_000) ** 0.5
    expect_mean(name, results["left"].sel(agent=name, episode=300), known, error)

figure, [ax] = panels("Maximisation bias, over 10,000 runs")
jaxrl.plot.learning_curves(results, "left", ax=ax).set_ylabel("share of episodes that go left")
ax.axhline(0.05, color="black", linestyle="--", linewidth=1)
ax.annotate("the best at ε=0.1", (10, 0.015), fontsize="small")
ax.set_ylim(0, 1)
finish(figure)
