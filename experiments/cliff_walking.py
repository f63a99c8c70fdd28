"""Learning on and off the policy, beside a cliff (Sutton and Barto, example 6.6)."""

from reporting import expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

KNOWN = {"sarsa": -71.2, "q-learning": -80.2, "expected-sarsa": -56.2}  # the first 100 episodes

learners = {name: agents.make(name, step_size=0.5, discount=1) for name in KNOWN}
results = jaxrl.sweep(learners, envs.CliffWalking(), seeds=1024, episodes=500)
for name, known in KNOWN.items():
    early = results["return"].sel(agent=name, episode=slice(100))
    expect_mean(name, early.mean("episode"), known, 0.4)

figure, [ax] = panels("Cliff walking at ε=0.1 and α=0.5, over 1,024 runs")
jaxrl.plot.learning_curves(results, "return", ax=ax).set_ylim(-100, -10)
finish(figure)
