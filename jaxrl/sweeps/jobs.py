"""From settings to checked jobs with their exact answers, in groups that share compiled code."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Real
from jaxrl.core.tabulation import tabulate
from jaxrl.planning.planners import solve
from jaxrl.sweeps.grid import Grid, Setting
from jaxrl.training.job import Job, require_agent, require_values
from jaxrl.training.metrics import (
    Metrics,
    Truth,
    evaluated_policies,
    find_truth,
    metric_discount_of,
    require_one_model,
    with_true_values,
)

_QUICK_TO_PLAN = 10**7  # action values, over the whole horizon
_QUICK_WITHOUT_HORIZON = 10**5


def make_jobs(
    grid: Grid, settings: list[Setting], metrics: Metrics, model: MDP | None, discount: Real
) -> list[Job]:
    """Check each kind of setting, and solve once for each distinct environment and discount."""
    if model is not None and () not in grid.envs:
        raise InputError("model= is the model of one environment, so it cannot go with a dict.")
    models = {} if model is None else {id(grid.envs[()]): model}

    def model_of(env: Env) -> MDP:
        if id(env) not in models:
            models[id(env)] = tabulate(env.task, like=model)
        return models[id(env)]

    for first, *_ in group_alike(setting[:2] for setting in settings):
        agent, env, _ = settings[first]
        if agent.needs_model:
            require_one_model(type(agent).__name__, env, model)
        require_agent(agent, env, metrics, model_of(env) if agent.needs_model else model)
    discounts = []
    for agent, env, _ in settings:
        require_values(agent, env, model_of(env) if agent.needs_model else model and model_of(env))
        discounts.append(metric_discount_of(agent, env, metrics, model, discount))

    jobs, truths = [], dict[tuple[Any, ...], Truth]()
    for (agent, env, _), exact in zip(settings, discounts, strict=True):
        needed = model is not None or exact is not None or agent.needs_model
        identity: tuple[Any, ...] = id(env), needed, None if exact is None else float(exact)
        if identity not in truths:
            truths[identity] = find_truth(env, metrics, model_of(env) if needed else None, exact)
        truth = truths[identity]
        if (policies := evaluated_policies(agent, env, metrics)) is not None:
            leaves, structure = jax.tree.flatten(policies)
            identity += structure, *(np.asarray(leaf).tobytes() for leaf in leaves)
            if identity not in truths:
                truths[identity] = with_true_values(truth, env, policies)
        jobs.append(Job(agent, env, truths[identity], metrics))
    return jobs


def group_alike(trees: Iterable[Any]) -> list[list[int]]:
    """Return the numbers of the trees, in groups that differ only in the numbers that they hold."""
    groups: dict[Any, list[int]] = {}
    for number, tree in enumerate(trees):
        leaves, structure = jax.tree.flatten(tree)
        kinds = (getattr(leaf, "dtype", type(leaf)) for leaf in leaves)
        shapes = (getattr(leaf, "shape", ()) for leaf in leaves)
        groups.setdefault((structure, *kinds, *shapes), []).append(number)
    return list(groups.values())


def exact_answers(jobs: list[Job]) -> dict[str, list[float]]:
    """Return what the exact metrics were scored against, for each job. NaN is not known."""
    scored = {id(job.truth.model): job for job in jobs if job.truth.optimum is not None}
    best = functools.cache(
        lambda model: _optimal_return(scored[model]) if model in scored else None
    )
    answers = {
        "optimum": [job.truth.optimum for job in jobs],
        "optimal_return": [best(id(job.truth.model)) for job in jobs],
        "metric_discount": [job.truth.discount for job in jobs],
    }
    return {
        name: [np.nan if value is None else float(value) for value in values]
        for name, values in answers.items()
        if any(value is not None for value in values)
    }


def _optimal_return(job: Job) -> float | None:
    """Return the most that "return" can average, if that is recorded and is quick to find.

    Unlike the optimum, it is not discounted and heeds the time limit.
    """
    model, horizon = job.truth.model, job.env.time_limit
    assert model is not None
    size, most = model.state_count * model.action_count, _QUICK_WITHOUT_HORIZON
    if "return" not in dict(job.metrics) or size > (_QUICK_TO_PLAN / horizon if horizon else most):
        return None
    best = solve(model, 1, horizon=horizon)
    return best.start_value if best.converged and np.isfinite(best.start_value) else None
