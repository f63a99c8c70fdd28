"""Which metrics there are, and the exact answers that some of them need."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, suggest
from jaxrl.core.finite import FiniteEnv
from jaxrl.core.game import Game
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced, library_for
from jaxrl.core.settings import Real, real
from jaxrl.core.tabulation import tabulate
from jaxrl.games.tree import game_tree
from jaxrl.planning.beliefs import hides_state
from jaxrl.planning.endless import Regime, regime_of
from jaxrl.planning.evaluation import evaluate_policy, reachable
from jaxrl.planning.planners import solve
from jaxrl.policies.base import Policy

EXACT = ("regret", "suboptimality", "value_error")
BUILT_IN = ("return", "length", "reward", *EXACT, "exploitability")
_RESERVED = {*BUILT_IN, "agent", "seed", "step", "episode", "iteration", "steps", "episodes"}
_RESERVED |= {"diverged", "unfinished", "optimum", "optimal_return", "metric_discount"}
_RESERVED |= {"env", "setting"}

Probe = Callable[[Any, Any], Any]
Metric = str | Probe | Mapping[str, Probe]
Metrics = tuple[tuple[str, Probe | None], ...]


def named_metrics(metrics: Metric | Iterable[Metric]) -> Metrics:
    """Return (name, callable) pairs, with None for the callable of a built-in metric."""
    named: dict[str, Probe | None] = {}
    for metric in [metrics] if _is_single(metrics) else metrics:  # type: ignore[union-attr]
        if isinstance(metric, str):
            if metric not in BUILT_IN:
                raise InputError(f'There is no metric "{metric}". {suggest(metric, BUILT_IN)}')
            named[metric] = None
            continue
        probes = (
            metric if isinstance(metric, Mapping) else {getattr(metric, "__name__", ""): metric}
        )
        for name, probe in probes.items():
            if not callable(probe) or not isinstance(name, str) or name in ("", "<lambda>"):
                raise InputError(
                    'A metric is a built-in name, a named function or {"name": function}, '
                    f"not {metric!r}."
                )
            if name in _RESERVED or name in named:
                raise InputError(f'The name "{name}" is taken. Give your metric another.')
            named[name] = probe
    return tuple(named.items())


def _is_single(metrics: Any) -> bool:
    return isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable)


class Truth(eqx.Module):
    """The exact answers that a run is scored against. What no metric needs is None."""

    model: MDP | None = None
    discount: Real = None
    optimum: Any = None  # float[]: the optimal start value
    gaps: Any = None  # float[states, actions]: V*(s) − Q*(s, a)
    values: Any = None  # float[states]: those of a predictor's policy
    shares: Any = None  # float[states]: equal over the states that it can be asked about
    game: Any = None  # a `GameTree`
    regime: Regime = eqx.field(static=True, default="unknown")


def metric_discount_of(
    agent: Agent, env: Env, metrics: Metrics, model: MDP | None, metric_discount: Real
) -> Real:
    """Return the discount of the exact metrics, or None if none is asked for."""
    names = dict(metrics).keys()
    if metric_discount is not None:
        metric_discount = real("metric_discount", metric_discount, 0, 1)
    if "exploitability" in names and not isinstance(env, Game):
        raise InputError(f'"exploitability" is for games, and {type(env).__name__} is none.')
    if model is not None:
        _require_model_of(env, model)
    own = {"regret"} if env.overrides("regret") and model is None else set()
    for name in sorted(names & {*EXACT} - own):
        if name == "value_error" and not hasattr(agent, "values"):
            raise InputError(
                f'"value_error" is for agents that predict state values, and '
                f"{type(agent).__name__} has no values(state)."
            )
        require_one_model(f'"{name}"', env, model)
        discount = getattr(agent, "discount", None) if metric_discount is None else metric_discount
        if discount is None:
            raise InputError(
                f'"{name}" needs metric_discount=, because {type(agent).__name__} has no discount.'
            )
        return discount
    return None


def find_truth(env: Env, metrics: Metrics, model: MDP | None, discount: Real) -> Truth:
    """Solve the model at the discount that `metric_discount_of` gave."""
    if discount is None:
        return Truth(model, game=game_tree(env) if "exploitability" in dict(metrics) else None)
    model, names = tabulate(env.task) if model is None else model, dict(metrics)
    if not names.keys() & {"regret", "suboptimality"}:
        return Truth(model, discount)
    best, gaps = solve(model, discount), None
    library = library_for(best)
    if library is np and not (best.converged and np.isfinite(best.start_value)):
        raise InputError(
            f"At discount {discount:g} this {type(env).__name__} has no finite optimum to score "
            "against. Give a metric_discount below 1."
        )
    if library is np and hides_state(model, best):
        raise InputError(
            f"{type(env).__name__} hides its state: states that look alike call for different "
            "actions. So no agent can reach the optimum that regret and suboptimality are measured "
            'from. Record "return"; jaxrl.solve_beliefs gives the best that can be done.'
        )
    if "regret" in names:
        # Where every action is worth −inf, none is to be regretted.
        values, lost = best.values[:, None], best.values[:, None] == -np.inf
        gaps = library.where(lost, 0, library.where(lost, 0, values) - best.action_values)
    optimum = library.where(best.converged, best.start_value, np.nan)[()]
    return Truth(model, discount, optimum, gaps, regime=regime_of(discount))


def evaluated_policies(agent: Agent, env: Env, metrics: Metrics) -> tuple[Policy, Policy] | None:
    """Return the policy whose values are predicted and the one that acts, if that is scored."""
    if "value_error" not in dict(metrics):
        return None
    target = getattr(agent, "target_policy", None)
    target = target or agent.policy(_first_state(agent, env))
    return target, getattr(agent, "behaviour_policy", None) or target


def with_true_values(truth: Truth, env: Env, policies: tuple[Policy, Policy] | None) -> Truth:
    """Add what "value_error" needs, for the policies that `evaluated_policies` gave."""
    if policies is None or truth.model is None:
        return truth
    paid = truth.model if env.task is env else tabulate(env, like=truth.model)  # With any shaping.
    values = evaluate_policy(paid, policies[0], truth.discount).values
    met = reachable(truth.model, policies[1])
    if not is_traced((values, met)) and not np.isfinite(values[met]).all():
        raise InputError(
            f"At discount {truth.discount:g} this policy's values are not all finite, so there is "
            "no error to measure. Use a discount below 1."
        )
    library = library_for((values, met))
    return dataclasses.replace(truth, values=library.where(met, values, 0), shares=met / met.sum())


@jax.jit
def _first_state(agent: Agent, env: Env) -> Any:
    return agent.init(jax.random.key(0), env)


def require_one_model(user: str, env: Env, model: MDP | None) -> None:
    """Refuse an environment that has no exact model, or has another in each run."""
    if isinstance(env, Game):
        raise InputError(
            f"{user} needs a fixed opponent, as in jaxrl.games.against. For self-play, the exact "
            'metric is "exploitability".'
        )
    if model is None and not isinstance(env, FiniteEnv):
        raise InputError(f"{user} needs a finite model, and {type(env).__name__} has none.")
    if env.overrides("instance"):
        raise InputError(
            f"{user} needs one model, but each run draws its own {type(env).__name__}."
        )


def _require_model_of(env: Env, model: Any) -> None:
    if not isinstance(model, MDP):
        raise InputError(f"model= must be an MDP, not {type(model).__name__}.")
    rows = getattr(env, "state_count", None) or model.state_count
    if model.action_space != env.action_space or model.state_count != rows:
        raise InputError(f"model= is {model}, which is not a model of this {type(env).__name__}.")
