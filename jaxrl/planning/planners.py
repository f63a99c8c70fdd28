"""Optimal values and policies.

On concrete inputs every planner answers in float64, as NumPy arrays. Under `jit`, `vmap` or `grad`
it keeps the caller's precision, and `error_bound` covers that rounding.
"""

import functools
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.settings import Real
from jaxrl.planning import arguments, endless
from jaxrl.planning import horizon as backward
from jaxrl.planning.discounted import Method
from jaxrl.planning.solution import Solution

_MAX_ITERATIONS = 10_000_000


def solve(
    mdp: MDP,
    discount: Real,
    *,
    horizon: int | None = None,
    temperature: Real = None,
    tolerance: Real = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> Solution:
    """Return the optimal values and policy, by a mixture of methods that suits most models.

    The methods differ only for a discount below 1 and no horizon. With a horizon, all use backward
    induction. At discount 1, all use a policy iteration that knows which policies end.

    Args:
        mdp: The model. Its time limit is ignored; pass it as `horizon` if it should count.
        discount: γ, from 0 to 1.
        horizon: Plan for this many steps. Values and policy then depend on the step.
        temperature: Add this much for each nat of the policy's entropy, which gives soft values
            and a Boltzmann policy.
        tolerance: The largest error allowed in any value. By default 10⁻⁹, or as little as the
            precision allows.
        max_iterations: Stop after this many rounds, converged or not.
    """
    return _plan("mixed", mdp, discount, horizon, temperature, tolerance, max_iterations)


def value_iteration(
    mdp: MDP,
    discount: Real,
    *,
    horizon: int | None = None,
    temperature: Real = None,
    tolerance: Real = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> Solution:
    """Repeat the Bellman backup. The arguments are those of `solve`."""
    return _plan("value", mdp, discount, horizon, temperature, tolerance, max_iterations)


def policy_iteration(
    mdp: MDP,
    discount: Real,
    *,
    initial_policy: Any = None,
    horizon: int | None = None,
    temperature: Real = None,
    tolerance: Real = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> Solution:
    """Evaluate a policy exactly and improve it, in turns. `iterations` counts the improvements.

    Below discount 1, it begins from `initial_policy`. The other arguments are those of `solve`.
    """
    arguments.model_of(mdp)
    first = None if initial_policy is None else arguments.policy_table(mdp, initial_policy)
    return _plan(
        "policy", mdp, discount, horizon, temperature, tolerance, max_iterations, first_policy=first
    )


def modified_policy_iteration(
    mdp: MDP,
    discount: Real,
    *,
    sweeps: int | None = None,
    horizon: int | None = None,
    temperature: Real = None,
    tolerance: Real = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> Solution:
    """Follow each backup with cheaper sweeps of its greedy policy (Puterman and Shin, 1978).

    By default the number of `sweeps` grows as the policy settles. The other arguments are those of
    `solve`.
    """
    return _plan(
        "modified",
        mdp,
        discount,
        horizon,
        temperature,
        tolerance,
        max_iterations,
        sweeps=arguments.count("sweeps", sweeps),
    )


def _plan(
    method: Method,
    mdp: MDP,
    discount: Real,
    horizon: int | None,
    temperature: Real,
    tolerance: Real,
    max_iterations: int,
    *,
    sweeps: Any = None,
    first_policy: Any = None,
) -> Solution:
    model, discount = arguments.model_of(mdp), arguments.discount_of(discount)
    temperature = arguments.number("temperature", temperature)
    if not is_traced(temperature) and not temperature:
        temperature = None
    given = model, discount, temperature, arguments.number("tolerance", tolerance)
    limit, regime = arguments.count("max_iterations", max_iterations), endless.regime_of(discount)
    if horizon is not None:
        steps = arguments.horizon_of(mdp, horizon)
        fields = exactly(functools.partial(backward.optimise, horizon=steps), *given)
    elif regime == "1" and temperature is not None:
        raise InputError("Soft values need a discount below 1, or a horizon.")
    else:
        optimise = functools.partial(endless.optimise, method=method, regime=regime)
        fields = exactly(optimise, *given, limit, sweeps, first_policy)
    return Solution(*fields, _observed=mdp._observed, _space=mdp.observation_space)  # type: ignore[misc]
