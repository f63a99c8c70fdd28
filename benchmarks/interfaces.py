"""The bridges, the readers, the other exact solvers and the command line."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np
import pandas
from rates import Work, heading, plainly, row, sweeping, training
from timing import race

import jaxrl
from jaxrl import agents, bridges, envs, features, games


def python_q_learning(env: gymnasium.Env) -> Work:
    """Return the loop that a tutorial would write."""

    def work(steps: int) -> int:
        values, generator = np.zeros((500, 6)), np.random.default_rng(0)
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            action = generator.integers(6) if generator.random() < 0.1 else values[state].argmax()
            after, reward, terminated, truncated, _ = env.step(action)
            target = reward + 0.99 * (not terminated) * values[after].max()
            values[state, action] += 0.1 * (target - values[state, action])
            state = env.reset()[0] if terminated or truncated else after
        return steps

    return work


def repeating(function: Callable[[], Any], units: int = 1) -> Work:
    return lambda times: len([function() is None for _ in range(times)]) * units


def through_bridges() -> None:
    heading("Bridges")
    learner, theirs = agents.QLearning(), python_q_learning(gymnasium.make("Taxi-v4"))
    row("Taxi, train", training(learner, envs.Taxi()), theirs, "Gymnasium")
    row(
        "from_gymnasium, train",
        training(learner, bridges.from_gymnasium("Taxi-v4")),
        theirs,
        "Gymnasium",
    )
    row("to_gymnasium", python_q_learning(bridges.to_gymnasium(envs.Taxi())), theirs, "Gymnasium")
    linear = agents.Sarsa(0.001, features=features.Identity())
    for name, agent, env in (
        ("from_gymnax, CartPole", linear, bridges.from_gymnax("CartPole-v1")),
        ("from_pgx, Connect Four", linear, games.against(bridges.from_pgx("connect_four"))),
    ):
        row(f"{name}, 30 runs", sweeping(agent, env, 30), plainly(agent, env, 30))


def through_readers(folder: Path) -> None:
    heading("Readers", "rows")
    env, path = envs.Taxi(), folder / "steps.csv"
    for rows in (10**4, 10**5):
        jaxrl.tabulate(envs.Garnet(rows // 10, 2, 5)).to_table().to_csv(
            table := folder / "table.csv"
        )
        steps = jaxrl.rollout(jaxrl.RandomPolicy(6), env, jax.random.key(0), steps=rows)
        shown = jaxrl.Demonstrations.of(steps)
        columns = {name: getattr(shown, name) for name in ("episode", "observation", "action")}
        pandas.DataFrame(columns).to_csv(path)
        for name, file, options in (
            ("transitions", table, {}),
            ("demonstrations", path, {"env": env}),
        ):
            ours = repeating(lambda file=file, options=options: jaxrl.read(file, **options), rows)
            row(
                f"read {rows:,} {name}",
                ours,
                repeating(lambda file=file: pandas.read_csv(file), rows),
                "pandas, parse",
            )
    (maze := folder / "maze.txt").write_text("\n".join(envs.Maze.generate(501, 501).layout))
    row(
        "read a maze; a row is a cell",
        repeating(lambda: jaxrl.read(maze), 1001**2),
    )


def exact_solvers() -> None:
    print("\nExact answers, in seconds: first call, and later. ", end="")
    tiger, lake = map(jaxrl.tabulate, (envs.Tiger(), envs.blurred(envs.FrozenLake(), 0.2)))
    solvers = {
        "solve_beliefs, Tiger": lambda: jaxrl.solve_beliefs(tiger, 0.95),
        "solve_beliefs, blurred FrozenLake": lambda: jaxrl.solve_beliefs(lake, 0.95),
        "minimax, TicTacToe": lambda: games.minimax(envs.TicTacToe()),
        "minimax, KuhnPoker": lambda: games.minimax(envs.KuhnPoker()),
    }
    for name, timing in race(solvers, 1).items():
        print(f"{name:<52}{timing.first:>10.2f}{timing.best:>12.3f}")


def command_line(folder: Path) -> None:
    print("\nCommands, in seconds: first time, and later. ", end="")
    lines = ["--help", "solve taxi", "sweep taxi q-learning --force"]
    commands = {"import jax, equinox": ["-c", "import jax, equinox"]}
    commands |= {f"jaxrl {line}": ["-m", "jaxrl", *line.split()] for line in lines}
    options: dict[str, Any] = {"cwd": folder, "check": True, "capture_output": True}
    timings = race(
        {
            name: lambda words=words: subprocess.run([sys.executable, *words], **options)
            for name, words in commands.items()
        }
    )
    for name, (first, best, _) in timings.items():
        share = best / timings["import jax, equinox"].best
        print(f"{name:<52}{first:>10.2f}{best:>12.2f}{share:>8.2f}× the import")


with tempfile.TemporaryDirectory() as name:
    through_bridges()
    through_readers(Path(name))
    if len(sys.argv) == 1 or "exact" in sys.argv:
        exact_solvers()
    if len(sys.argv) == 1 or "command" in sys.argv:
        command_line(Path(name))
