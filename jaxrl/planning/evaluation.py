"""What a given policy earns, and where it goes.

A policy here is a `Policy`, an action for each row, or probabilities over [row, action].
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly
from jaxrl.core.settings import Real
from jaxrl.planning import arguments, endless
from jaxrl.planning import horizon as backward
from jaxrl.planning.dynamics import Dynamics, Model
from jaxrl.planning.solution import Evaluation

_MAX_ITERATIONS = 10_000


def evaluate_policy(
    mdp: MDP,
    policy: Any,
    discount: Real,
    *,
    horizon: int | None = None,
    tolerance: Real = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> Evaluation:
    """Return the values of a policy. The other arguments are those of `solve`."""
    discount, tolerance = arguments.discount_of(discount), arguments.number("tolerance", tolerance)
    if horizon is None:
        limit = arguments.count("max_iterations", max_iterations)
        return evaluate_in(endless.regime_of(discount), mdp, policy, discount, tolerance, limit)
    model, horizon = arguments.model_of(mdp), arguments.horizon_of(mdp, horizon)
    table = arguments.policy_table(mdp, policy, horizon)
    evaluate = functools.partial(backward.evaluate, horizon=horizon)
    return Evaluation(*exactly(evaluate, model, table, discount, tolerance))


def evaluate_in(
    regime: endless.Regime,
    mdp: MDP,
    policy: Any,
    discount: Real,
    tolerance: Real = None,
    limit: Any = _MAX_ITERATIONS,
) -> Evaluation:
    """Evaluate a policy for a caller who knew more of the discount before it was traced."""
    given = arguments.model_of(mdp), arguments.policy_table(mdp, policy), discount, tolerance, limit
    return Evaluation(*exactly(functools.partial(endless.evaluate, regime=regime), *given))


def expected_return(mdp: MDP, policy: Any, discount: Real, *, horizon: int | None = None) -> Any:
    """Return a policy's exact start value. Its `jax.grad` is the exact policy gradient."""
    return evaluate_policy(mdp, policy, discount, horizon=horizon).start_value


def occupancy(mdp: MDP, policy: Any, discount: Real, *, horizon: int | None = None) -> Any:
    """Return the expected discounted number of visits to each pair: float[states, actions].

    It is not normalised, so its sum of products with the expected rewards is the expected return.
    At discount 1, a pair that is visited for ever has inf.
    """
    model, discount = arguments.model_of(mdp), arguments.discount_of(discount)
    if horizon is None:
        count = functools.partial(endless.occupancy, regime=endless.regime_of(discount))
    else:
        horizon = arguments.horizon_of(mdp, horizon)
        count = functools.partial(backward.occupancy, horizon=horizon)
    return exactly(count, model, arguments.policy_table(mdp, policy, horizon), discount)


def reachable(mdp: MDP, policy: Any) -> Any:
    """Return the states in which a policy can come to act: bool[states]."""
    return exactly(_reachable, arguments.model_of(mdp), arguments.policy_table(mdp, policy))


@jax.jit
def _reachable(model: Model, policy: Array) -> Array:
    chain, zeros = Dynamics.of(model, jnp.ones(())).under(policy), jnp.zeros(policy.shape[-1])
    chain = lax.stop_gradient(chain)
    forwards = jax.vjp(lambda values: chain.expect(values)[0], zeros)[1]

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return carry[0] | (forwards(carry[0].astype(float))[0] > 0), carry[0]

    first = jax.grad(lax.stop_gradient(model).start_value)(zeros) > 0
    met = lax.while_loop(lambda now: (now[0] != now[1]).any(), spread, (first, zeros > 0))[0]
    return met & (policy.sum(axis=0) > 0)
