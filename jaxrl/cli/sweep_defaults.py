"""From the options of `jaxrl sweep` to the arguments of `jaxrl.sweep`, with what was left out."""

import math
import re
from typing import Any

import jaxrl
from jaxrl.cli import problems
from jaxrl.core.errors import InputError

STEPS, ITERATIONS, POINTS, SEEDS, SAMPLES = 100_000, 200, 50, 32, 20
SMALL_MODEL = 2_000  # Up to this many states, evaluating every policy costs little.
_GRID = {"step_size": [0.1, 0.3, 0.9], "exploration.epsilon": [0.01, 0.1, 0.3]}
_RANGE = re.compile(r"(log[-_]uniform|uniform):(.*):(.*)")


def arguments_for(options: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `jaxrl.sweep`."""
    from jaxrl.training.metrics import EXACT

    fixed = dict(options.get("set", {}))
    of_env = {path: fixed.pop(path) for path in list(fixed) if path.startswith("env.")}
    places = {name: options.get(name) for name in ("start", "goal", "moves", "level")}
    env = problems.environment(options["env"], of_env, **places)
    discount = fixed.pop("discount", problems.discount_for(env, options.get("discount")))
    learners = _learners(options["agents"], fixed, discount)
    axes = dict(options.get("grid") or _usual_grid(learners, options))
    if "learner" in axes:
        axes["learner"] = [_changed(learner, {}, discount) for learner in axes["learner"]]
    if isinstance(env, jaxrl.FiniteEnv) and isinstance(env.observation_space, jaxrl.Box):
        env = problems.model(env, options.get("max_states"))  # Tables need the search's numbers.

    agents, metric_discount = list(learners.values()), options.get("metric_discount")
    metrics = options.get("metrics") or _metrics_for(env, agents, metric_discount or discount)
    if metric_discount is None and not all(hasattr(agent, "discount") for agent in agents):
        metric_discount = discount
    discounts = {float(agent.discount) for agent in agents if hasattr(agent, "discount")}
    if (
        metrics[0] in EXACT
        and metric_discount is None
        and ("discount" in axes or len(discounts) > 1)
    ):
        raise InputError(f"Ranking different discounts by {metrics[0]} needs --metric-discount.")
    return _length(options, [agent.steps_per_iteration for agent in agents]) | {
        "agent": learners if len(agents) > 1 else agents[0],
        "env": env,
        "grid": _grid_or_list(axes, options.get("samples")),
        "seeds": _seeds(options.get("seeds", SEEDS)),
        "metrics": metrics,
        "metric_discount": metric_discount,
        "keep": options.get("keep"),
    }


def _learners(given: Any, fixed: dict[str, Any], discount: float) -> dict[str, Any]:
    registry = jaxrl.agents.registry
    tables = given if isinstance(given, dict) else {registry.name(n): (n, {}) for n in given}
    return {
        label: _changed(registry.make(name), fixed | own, own.get("discount", discount))
        for label, (name, own) in tables.items()
    }


def _changed(agent: Any, changes: dict[str, Any], discount: float) -> Any:
    from jaxrl.core.settings import settings

    changes = dict(changes)
    if "discount" not in dict(settings(agent)):  # It may be that of a learner inside.
        changes.pop("discount", None)
    agent = jaxrl.replace(agent, changes)
    paths = dict(settings(agent)).keys() - changes.keys()
    return jaxrl.replace(agent, {p: discount for p in paths if p.split(".")[-1] == "discount"})


def _usual_grid(learners: dict[str, Any], options: dict[str, Any]) -> dict[str, list[float]]:
    from jaxrl.core.settings import settings

    agents = learners.values()
    is_tabular = all(isinstance(a, jaxrl.agents.TDAgent) and a.features is None for a in agents)
    if not is_tabular or isinstance(options["agents"], dict):
        return {}
    shared = set.intersection(*(set(dict(settings(agent))) for agent in agents))
    return {
        path: axis for path, axis in _GRID.items() if path in shared - {*options.get("set", ())}
    }


def _grid_or_list(axes: dict[str, list[Any]], samples: Any) -> Any:
    """Return the grid or, if there is a range to draw from or a number of samples, a list."""
    ranges: dict[str, Any] = {}
    for path, values in axes.items():
        if len(values) == 1 and (found := _RANGE.fullmatch(str(values[0]))):
            try:
                ends = float(found[2]), float(found[3])
            except ValueError:
                raise InputError(f'Expected a range, as uniform:0:1, not "{values[0]}".') from None
            ranges[path] = (jaxrl.uniform if found[1] == "uniform" else jaxrl.log_uniform)(*ends)
    if not ranges and samples is None:
        return axes or None
    return jaxrl.random_settings(axes | ranges, SAMPLES if samples is None else samples)


def _seeds(given: int | str) -> int | range:
    if not (found := re.fullmatch(r"\s*(\d+)\s*(?::\s*(\d+)\s*)?", str(given))):
        raise InputError(f'seeds must be a count, or a range such as 100:200, not "{given}".')
    return range(int(found[1]), int(found[2])) if found[2] else int(found[1])


def _length(options: dict[str, Any], strides: list[int | None]) -> dict[str, Any]:
    length = {
        name: options[name] for name in ("steps", "episodes", "iterations") if name in options
    }
    length = length or ({"iterations": ITERATIONS} if 0 in strides else {"steps": STEPS})
    count = min(length.values()) / (max(n or 1 for n in strides) if "steps" in length else 1)
    points = options.get("points", math.ceil(count) if 0 < count < POINTS else POINTS)
    return length | {"points": points, "max_steps": options.get("max_steps")}


def _metrics_for(env: Any, learners: list[Any], discount: float) -> list[str]:
    from jaxrl.planning.beliefs import hides_state

    if isinstance(env, jaxrl.FiniteGame):
        return ["exploitability"]
    if isinstance(env, jaxrl.envs.Bandit):
        return ["regret", "reward"]
    if not isinstance(env, jaxrl.FiniteEnv):
        return ["return"] if env.time_limit else ["reward", "return"]
    if all(isinstance(agent, jaxrl.agents.Predictor) for agent in learners):
        return ["value_error"]
    if any(agent.steps_per_iteration == 0 for agent in learners):
        return ["suboptimality"]
    if discount < 1 and env.state_count:
        return _for_discounted(env.state_count)
    mdp = jaxrl.tabulate(env)
    best = jaxrl.solve(mdp, discount)
    if hides_state(mdp, best):
        return ["return"]
    if discount < 1:
        return _for_discounted(mdp.state_count)
    # A policy that may never end is worth −inf, and so is a step into a dead end.
    hopeful = mdp.mask & (best.values > -math.inf)[:, None]
    finite = (
        best.converged
        and best.start_value > -math.inf
        and (best.action_values[hopeful] > -math.inf).all()
    )
    return ["regret"] * bool(finite) + ["return"]


def _for_discounted(states: int) -> list[str]:
    return ["regret", "return"] + ["suboptimality"] * (states <= SMALL_MODEL)
