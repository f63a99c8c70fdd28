"""Planning in a maze, and in mazes that change (Sutton and Barto, figures 8.2, 8.4 and 8.5)."""

from reporting import expect, expect_mean, finish, panels

import jaxrl
from jaxrl import agents, envs

KNOWN = {0: (282, 12), 5: (21.9, 0.5), 50: (17.0, 0)}  # the steps in episode 5, and their error

figure, (first, *others) = panels("Dyna, over 512 runs of each", 3)
agent, grid = agents.DynaQ(0.1, 0.95), {"planning_steps": list(KNOWN)}
results = jaxrl.sweep(agent, envs.DynaMaze(), grid, seeds=512, episodes=30, metrics="length")
for steps, known in KNOWN.items():
    expect_mean(f"n={steps}", results["length"].sel(planning_steps=steps, episode=5), *known)
jaxrl.plot.learning_curves(results, "length", ax=first).set(yscale="log", title="DynaMaze")

learners = {
    name: agents.make(name, step_size=1, discount=0.95, planning_steps=20)
    for name in ("dyna-q", "dyna-q-plus")
}
for ax, env in zip(others, (envs.BlockingMaze(), envs.ShortcutMaze()), strict=True):
    results = jaxrl.sweep(
        learners, env, seeds=512, steps=3 * env.change_at, points=60, metrics="reward"
    )
    name, ranking = type(env).__name__, jaxrl.stats.summary(results, "reward")
    plus, plain = ranking.loc["dyna-q-plus"], ranking.loc["dyna-q"]
    found = f"{plus['mean']:.4f} a step against {plain['mean']:.4f}"
    expect(f"Dyna-Q+ ends ahead on {name}", plus["low"] > plain["high"], found)
    jaxrl.plot.learning_curves(results, "reward", ax=ax).set_title(name)
    ax.axvline(env.change_at, color="black", linestyle="--", linewidth=1)
finish(figure)
