"""From agents, an environment and a grid to one checked job for each setting."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Real, replace, settings
from jaxrl.core.tabulation import tabulate
from jaxrl.training.job import Job, require_agent
from jaxrl.training.metrics import (
    Metrics,
    Truth,
    evaluated_policies,
    find_truth,
    metric_discount_of,
    with_true_values,
)

MAX_SETTINGS = 1_000_000
MAX_SEEDS = 10_000_000
_ENV = "env."

Axes = dict[str, list[Any]]


class Setting(NamedTuple):
    """One cell of a grid."""

    agent: Agent
    env: Env
    metric_discount: Real


def grid_axes(agents: Agent | Mapping[str, Agent], grid: Mapping[str, Any] | None) -> Axes:
    """Return the values along each axis of a sweep, with any agents' names first."""
    if not isinstance(grid, Mapping | None):
        raise InputError(f'The grid must be a dict, as {{"step_size": [0.1, 0.5]}}, not {grid!r}.')
    if grid is not None and not grid:
        raise InputError("The grid is empty. Leave it out to sweep over seeds alone.")
    axes: Axes = {}
    named = {"agent": list(map(str, agents))} if isinstance(agents, Mapping) else {}
    for path, values in [*named.items(), *(grid or {}).items()]:
        listed = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        if not listed or getattr(values, "ndim", 1) == 0:
            raise InputError(f'The grid must give a list of values for "{path}", not {values!r}.')
        axes[path] = [_plain(value) for value in values]
        if not axes[path]:
            raise InputError(f'There are no values for "{path}", so the grid is empty.')
    whole_number("The number of settings", math.prod(map(len, axes.values())), maximum=MAX_SETTINGS)
    return axes


def seed_numbers(seeds: int | Iterable[int]) -> np.ndarray:
    """Return the seeds that a count or a range stands for."""
    if not isinstance(seeds, Iterable):
        return np.arange(whole_number("seeds", seeds, maximum=MAX_SEEDS))
    listed = list(itertools.islice(seeds, MAX_SEEDS + 1))
    whole_number("The number of seeds", len(listed), maximum=MAX_SEEDS)
    numbers = np.array([whole_number("A seed", seed, minimum=0) for seed in listed])
    if len(np.unique(numbers)) < len(numbers):
        raise InputError("A seed is listed twice, which would count one run as two.")
    return numbers


def expand(
    agents: Agent | Mapping[str, Agent],
    env: Env,
    axes: Axes,
    metrics: Metrics,
    model: MDP | None,
    metric_discount: Real,
) -> list[Setting]:
    """Return every setting, the last axis changing fastest. Nothing is compiled."""
    named = isinstance(agents, Mapping)
    bases = list(agents.values()) if isinstance(agents, Mapping) else [agents]
    for base in bases:
        require_agent(base, env, metrics, model)
    paths = list(axes)[named:]
    envs: dict[tuple[int, ...], Env] = {}  # Settings that share an environment share the object.
    expanded = []
    for base, *values in itertools.product(bases, *(axes[path] for path in paths)):
        changes = dict(zip(paths, values, strict=True))
        of_env = {p[len(_ENV) :]: changes.pop(p) for p in paths if str(p).startswith(_ENV)}
        if (identity := tuple(map(id, of_env.values()))) not in envs:
            envs[identity] = replace(env, of_env)
        _point_to_env(base, env, changes)
        agent, varied = replace(base, changes), envs[identity]
        require_agent(agent, varied, metrics, model)
        discount = metric_discount_of(agent, varied, metrics, model, metric_discount)
        expanded.append(Setting(agent, varied, discount))
    return expanded


def make_jobs(expanded: list[Setting], env: Env, metrics: Metrics, model: MDP | None) -> list[Job]:
    """Attach the exact answers, solving once for each distinct environment and discount."""
    models: dict[int, MDP | None] = {id(env): model} if model else {}
    truths: dict[tuple[Any, ...], Truth] = {}
    jobs, wanted = [], any(setting.agent.needs_model for setting in expanded)
    for agent, varied, discount in expanded:
        if id(varied) not in models:
            needed = model is not None or discount is not None or wanted
            models[id(varied)] = tabulate(varied.task, like=model) if needed else None
        identity = id(varied), None if discount is None else float(discount)
        if identity not in truths:
            truths[identity] = find_truth(varied, metrics, models[id(varied)], discount)
        truth = truths[identity]
        if (policies := evaluated_policies(agent, varied, metrics)) is not None:
            leaves, structure = jax.tree.flatten(policies)
            content = identity, structure, *(np.asarray(leaf).tobytes() for leaf in leaves)
            if content not in truths:
                truths[content] = with_true_values(truth, varied, policies)
            truth = truths[content]
        jobs.append(Job(agent, varied, truth, metrics))
    return jobs


def group_alike(jobs: list[Job], lengths: list[Any]) -> list[list[int]]:
    """Return the numbers of the jobs that can share a block: those that differ only in numbers."""
    groups: dict[Any, list[int]] = {}
    for number, (job, length) in enumerate(zip(jobs, lengths, strict=True)):
        leaves, structure = jax.tree.flatten(job)
        groups.setdefault((structure, length, *map(jax.typeof, leaves)), []).append(number)
    return list(groups.values())


def _plain(value: Any) -> Any:
    """Return a NumPy or JAX scalar as a Python one, which also suits a static field."""
    return value.item() if eqx.is_array(value) and value.ndim == 0 else value


def _point_to_env(agent: Agent, env: Env, changes: Mapping[str, Any]) -> None:
    for path in changes:
        if not hasattr(agent, str(path).split(".")[0]) and path in dict(settings(env)):
            name = type(agent).__name__
            raise InputError(f'{name} has no setting "{path}". Did you mean "{_ENV}{path}"?')
