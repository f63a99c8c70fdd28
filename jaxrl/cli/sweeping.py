"""`jaxrl sweep`."""

import math
import time
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli import problems
from jaxrl.cli.options import Force, assignments, output_path, single_values
from jaxrl.cli.tables import print_ranking
from jaxrl.core.errors import InputError

_DEFAULT_GRID = {"step_size": [0.1, 0.3, 0.9], "exploration.epsilon": [0.01, 0.1, 0.3]}
_DEFAULT_STEPS, _DEFAULT_ITERATIONS, _DEFAULT_POINTS = 100_000, 200, 50
_SMALL_MODEL = 2_000  # Up to this many states, evaluating every policy costs little.
_ROWS = 10


def sweep(
    source: problems.Source,
    agents: Annotated[list[str], typer.Argument(help="One or more agents from `jaxrl list`.")],
    grid: Annotated[
        list[str] | None,
        typer.Option(
            "--grid",
            "-g",
            help="Values to try, as step_size=0.1,0.5 or env.slip=0,0.2. Repeat it for more axes. "
            "By default, three step sizes and three epsilons for a table, else just seeds.",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", help="Fix a setting, as step_size=0.5 or features=tile-coding."),
    ] = None,
    discount: problems.Discount = None,
    start: problems.Start = None,
    goal: problems.Goal = None,
    moves: problems.Moves = None,
    level: problems.Level = None,
    max_states: problems.MaxStates = None,
    seeds: Annotated[int, typer.Option(help="Runs for each setting.")] = 32,
    steps: Annotated[
        int | None, typer.Option(help=f"Steps in a run.  [default: {_DEFAULT_STEPS}]")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="Episodes in a run, instead.")] = None,
    iterations: Annotated[int | None, typer.Option(help="Iterations in a run, instead.")] = None,
    points: Annotated[
        int | None, typer.Option(help=f"Points on each curve.  [default: {_DEFAULT_POINTS}]")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            help="What to record; the first ranks the settings. By default regret where that is "
            f"finite, return and, up to {_SMALL_MODEL} states and below discount 1, suboptimality.",
        ),
    ] = None,
    metric_discount: Annotated[
        float | None, typer.Option(help="The discount of regret and suboptimality.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The NetCDF file to write.")
    ] = None,
    force: Force = False,
) -> None:
    """Train agents over a grid of settings and seeds, rank the settings and save the results."""
    from jaxrl.core.settings import settings

    fixed, axes = single_values(changes), assignments(grid)
    of_env = {p: fixed.pop(p) for p in list(fixed) if p.startswith("env.")}
    world = problems.environment(source, of_env, start=start, goal=goal, moves=moves, level=level)
    discount = fixed.pop("discount", problems.discount_for(world, discount))
    names = [jaxrl.agents.registry.name(name) for name in agents]
    learners = {name: _changed(jaxrl.agents.make(name), fixed, discount) for name in names}
    if not grid and all(map(_is_tabular, learners.values())):
        shared = set.intersection(*(set(dict(settings(agent))) for agent in learners.values()))
        axes = {path: axis for path, axis in _DEFAULT_GRID.items() if path in shared - set(fixed)}
    if "learner" in axes:
        axes["learner"] = [_changed(learner, {}, discount) for learner in axes["learner"]]
    if isinstance(world, jaxrl.FiniteEnv) and isinstance(world.observation_space, jaxrl.Box):
        world = problems.model(world, max_states)  # Tables need the numbers that a search gives.
    strides = [agent.steps_per_iteration for agent in learners.values()]
    metrics = [name for text in metrics or () for name in text.split(",")]
    metrics = metrics or _metrics_for(world, list(learners.values()), metric_discount or discount)
    if metric_discount is None and not all(
        hasattr(agent, "discount") for agent in learners.values()
    ):
        metric_discount = discount
    if (
        metrics[0] in ("regret", "suboptimality", "value_error")
        and "discount" in axes
        and metric_discount is None
    ):
        raise InputError(f"Ranking different discounts by {metrics[0]} needs --metric-discount.")
    if (steps, episodes, iterations) == (None, None, None):
        steps, iterations = (None, _DEFAULT_ITERATIONS) if 0 in strides else (_DEFAULT_STEPS, None)
    if points is None:
        longest = max(stride or 1 for stride in strides)
        points = min(
            _DEFAULT_POINTS, -(-steps // longest) if steps else episodes or iterations or 1
        )
    output = output_path(output, Path("-".join([Path(source).stem, *learners]) + ".nc"), force)

    began = time.perf_counter()
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", RuntimeWarning)
        results = jaxrl.sweep(
            learners if len(learners) > 1 else learners[names[0]],
            world,
            axes or None,
            seeds=seeds,
            steps=steps,
            episodes=episodes,
            iterations=iterations,
            points=points,
            metrics=metrics,
            metric_discount=metric_discount,
        )
    jaxrl.save(results, output)
    ranking = jaxrl.stats.summary(results, metrics[0])
    typer.echo(f"{results['diverged'].size:,} runs in {time.perf_counter() - began:.1f} s.")
    for note in notes:
        typer.echo(str(note.message).partition(";")[0] + ".", err=True)
    some = f"The best {_ROWS} of {len(ranking)}" if len(ranking) > _ROWS else "The"
    typer.echo(f"{some} settings by {metrics[0]}, with means and 95% intervals:")
    print_ranking(results, ranking.head(_ROWS))
    typer.echo(f"Saved {output}. Draw it with `jaxrl plot`.")


def _is_tabular(agent: Any) -> bool:
    return isinstance(agent, jaxrl.agents.TDAgent) and agent.features is None


def _changed(agent: Any, changes: dict[str, Any], discount: float) -> Any:
    from jaxrl.core.settings import settings

    agent = jaxrl.replace(agent, changes)
    paths = dict(settings(agent)).keys() - changes.keys()
    return jaxrl.replace(agent, {p: discount for p in paths if p.split(".")[-1] == "discount"})


def _metrics_for(env: Any, learners: list[Any], discount: float) -> list[str]:
    if isinstance(env, jaxrl.envs.Bandit):
        return ["regret", "reward"]
    if not isinstance(env, jaxrl.FiniteEnv):
        return ["return"] if env.time_limit else ["reward", "return"]
    if all(isinstance(agent, jaxrl.agents.Predictor) for agent in learners):
        return ["value_error"]
    if any(agent.steps_per_iteration == 0 for agent in learners):
        return ["suboptimality"]
    if discount < 1:
        return ["regret", "return"] + ["suboptimality"] * ((env.state_count or 0) <= _SMALL_MODEL)
    # A policy that may never end is worth −inf, and so is a step into a dead end.
    mdp = jaxrl.tabulate(env)
    best = jaxrl.solve(mdp, discount)
    hopeful = mdp.mask & (best.values > -math.inf)[:, None]
    finite = (
        best.converged
        and best.start_value > -math.inf
        and (best.action_values[hopeful] > -math.inf).all()
    )
    return ["regret"] * bool(finite) + ["return"]
