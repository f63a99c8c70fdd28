"""Describing a call of `sweep`: for the reader of its results, and for a store to recognise."""

import contextlib
import functools
import importlib.metadata
import json
from typing import Any

import jax
import jax.numpy as jnp

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.storage import FORMAT_VERSION, kept
from jaxrl.storage.results import Layout
from jaxrl.storage.store import Call
from jaxrl.sweeps.design import Design
from jaxrl.sweeps.grid import ENV
from jaxrl.sweeps.identity import code_digest, describe, digest, fixed_settings
from jaxrl.sweeps.jobs import exact_answers
from jaxrl.training.job import Job, require_agent, without_truth

_LIBRARIES = ("jaxrl", "jax", "jaxlib", "equinox", "optax", "numpy")


def layout_of(design: Design, platform: str) -> Layout:
    """Return the shape of the results, with all that they say of how they were made."""
    grid = design.request.grid
    attributes = {
        "format_version": FORMAT_VERSION,
        "env": "; ".join(map(describe, grid.envs.values())),
        "agents": "; ".join(map(describe, grid.agents.values())),
        "settings": json.dumps(_fixed(design)),
        "platform": platform,
        **_versions(),
    }
    shape = grid.axes, grid.listed, design.labels, design.request.seeds
    records = design.unit, design.positions, design.variables
    return Layout(*shape, *records, exact_answers(design.jobs), attributes)


def call_of(design: Design, layout: Layout, block_sizes: list[int]) -> Call:
    """Return what a store needs in order to tell which of its runs are this call's."""
    keep = design.request.keep
    recipes = [kept.recipe_of(group.work.kept_shapes) for group in design.groups if keep]
    code, identities = _code(design), _identities(design)
    return Call(layout, code, identities, design.group_of.tolist(), block_sizes, keep, recipes)


def _fixed(design: Design) -> dict[str, dict[str, str]]:
    """Return all that is not swept: of the sweep itself, of each environment and of each agent."""
    grid, _, length, metrics, model, discount, keep = design.request
    arguments = {name: count and int(count) for name, count in length._asdict().items()} | {
        "points": f"{len(design.positions)} #{digest([design.positions])[:8]}",
        "the grid": grid.axes,
        "the list": grid.listed,
        "metrics": sorted(dict(metrics)),
        "metric_discount": None if discount is None else float(discount),
        "model": model,
        "keep": keep,
        "the precision": jnp.result_type(float).name,
    }
    fixed = {"the sweep": {name: describe(value) for name, value in arguments.items()}}
    of_env = {path.removeprefix(ENV) for path in grid.paths if path.startswith(ENV)}
    for name, env in grid.envs.items():
        fixed[_owner("environment", name)] = fixed_settings(env, of_env)
    for name, agent in grid.agents.items():
        fixed[_owner("agent", name)] = fixed_settings(agent, set(grid.paths))
    return fixed


def _code(design: Design) -> dict[str, str]:
    """Return digests of the code as it was given, which new grid values are checked by too."""
    grid, _, _, metrics, model, *_ = design.request
    code = {}
    for place, env in grid.envs.items():
        env.require_identity()
        code[_owner("environment", place)] = code_digest(_simulate, env)
        for name, agent in grid.agents.items():
            owner = _owner("agent", name) + f" in {_owner('environment', place)}" * bool(place)
            with contextlib.suppress(InputError):  # It may need the grid to make it complete.
                job = without_truth(agent, env, metrics, require_agent(agent, env, metrics, model))
                code[owner] = code_digest(_learn, job)
                code[f"the metrics of {owner}"] = code_digest(_measure, job)
    return code


def _identities(design: Design) -> list[str]:
    """Return a digest of all that the runs of each setting depend on, but for their seed."""
    codes, identities, tables = [], [], dict[int, str]()
    for group in design.groups:
        agent, env, truth = group.work.job.agent, group.work.job.env, group.work.job.truth
        job = without_truth(agent, env, design.request.metrics, truth.model)
        parts = code_digest(_simulate, env), code_digest(_learn, job), code_digest(_measure, job)
        codes.append(digest([*parts, group.work.plan.windows]))
    for job, labels, number in zip(design.jobs, design.labels, design.group_of, strict=True):
        if id(job.env) not in tables:
            tables[id(job.env)] = digest(jax.tree.leaves(job.env))
        named = json.dumps([x if isinstance(x, str | None) else float(x) for x in labels])
        parts = named, codes[number], tables[id(job.env)]
        identities.append(digest([*parts, *jax.tree.leaves(job.agent)]))
    return identities


def _owner(kind: str, name: tuple[str, ...]) -> str:
    return f'the {kind} "{name[0]}"' if name else f"the {kind}"


@functools.cache
def _versions() -> dict[str, str]:
    return {f"{name}_version": importlib.metadata.version(name) for name in _LIBRARIES}


def _simulate(env: Env) -> Any:
    key = jax.random.key(0)
    env = env.instance(key)
    state = jax.tree.map(jnp.asarray, env.reset(key))
    action = jnp.zeros(env.action_space.shape, env.action_space.dtype)
    regret = env.regret(state, action) if env.overrides("regret") else None
    return env.observe(state), env.action_mask(state), env.scored_step(key, state, action), regret


def _learn(job: Job) -> Any:
    run, shown = job.begin(jax.random.key(0)), job.env.observation_space
    policy, seen = job.agent.policy(run.learning.state), jnp.zeros(shown.shape, shown.dtype)
    choice = policy.recall(policy.initial_memory(), seen)
    return job.iterate(job.runner(run), run.learning), choice


def _measure(job: Job) -> Any:
    run, shown = job.begin(jax.random.key(0)), job.env.observation_space
    values = getattr(job.agent, "values", lambda state: None)(run.learning.state)
    seen = jnp.zeros(shown.shape, shown.dtype)
    return job.measure(run)[1], values(seen) if callable(values) else values
