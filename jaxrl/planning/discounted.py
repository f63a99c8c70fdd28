"""Iterating to the fixed point for a discount below 1, with a bound on what remains."""

import functools
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import entr

from jaxrl.planning.dynamics import Dynamics, are_best, best_actions, best_policy, best_values
from jaxrl.planning.linear import MAX_ROUNDS, magnitude, solve_by_doubling, solve_linear
from jaxrl.planning.solution import Found

Method = Literal["value", "modified", "policy", "mixed"]
DEFAULT_TOLERANCE = 1e-9
_FEWEST_SWEEPS, _MOST_FIRST_SWEEPS, _MOST_SWEEPS = 4, 12, 32
_ROUNDS_BETWEEN_SOLVES, _ROUNDS_IN_A_SOLVE = 64, 3
_SAMPLED_STATES = 4096
_GOLDEN_RATIO = 0.6180339887  # Its multiples spread evenly over the unit interval.


class Bracket(NamedTuple):
    """The fixed point lies within `radius + rounding` of the backed-up values plus `shift`."""

    shift: Array
    radius: Array
    rounding: Array


class _Round(NamedTuple):
    values: Array  # backed up and, unless settled, evaluated further
    bracket: Bracket
    settled: Array
    number: Array
    sweeps: Array
    swept: Array  # the radius that the last sweep's change would give


def optimise(
    dynamics: Dynamics,
    temperature: Any,
    tolerance: Any,
    limit: Array,
    method: Method,
    sweeps: Any = None,
    first_policy: Any = None,
) -> Found:
    """Alternate a Bellman backup with none, some or all of the evaluation of its greedy policy.

    The bracket decides when to stop, never a comparison of policies, so ties cannot make it loop.

    The "mixed" method sweeps, and now and then solves for its policy's values outright, in case
    the discount is so near 1 that sweeps would crawl.
    """
    goal, mixed = DEFAULT_TOLERANCE if tolerance is None else tolerance, method == "mixed"
    solve_rounds = _ROUNDS_IN_A_SOLVE if mixed else MAX_ROUNDS

    def improve(method: Method, last: _Round) -> _Round:
        action_values = dynamics.action_values(last.values)
        values, count = best_values(action_values, temperature), last.number + 1
        now, before = _bracket(dynamics, last.values, values), last.bracket.radius
        stalled = (now.radius <= now.rounding) & (now.radius >= before)
        settled = (
            ~(now.radius + now.rounding > goal) | ~(now.radius > 0) | stalled | (count >= limit)
        )
        # At first, and while the bracket shrinks fast, the policy is about to change anyway.
        early = (count <= 3) | (now.radius < before / 2)
        # And if the backup finds far more than the last sweep did, more sweeps would not help.
        longer = jnp.where(early | (now.radius > 10 * last.swept), last.sweeps, 2 * last.sweeps)
        steps = jnp.minimum(longer, _MOST_SWEEPS) if sweeps is None else sweeps

        def follow(values: Array) -> tuple[Array, Array]:
            if temperature is None:
                policy = best_actions(action_values, _guess(action_values, count))
            else:
                policy = best_policy(action_values, temperature)
            chain = _following(dynamics, policy, temperature)
            if method == "policy":
                return _solve(chain, values, goal, solve_rounds)[0], last.swept
            values = lax.fori_loop(1, steps, lambda _, x: chain.action_values(x)[0], values)
            after = chain.action_values(values)[0]
            return after, _bracket(chain, values, after).radius

        swept = last.swept
        if method != "value":
            values, swept = lax.cond(settled, lambda values: (values, swept), follow, values)
        return _Round(values, now, settled, count, steps, swept)

    def stretch(first: _Round) -> _Round:
        def goes_on(now: _Round) -> Array:
            return ~now.settled & (now.number < first.number + _ROUNDS_BETWEEN_SOLVES)

        # Without chance, a sweep carries news no further than a backup does.
        usual = functools.partial(improve, "value" if dynamics.terms == 1 else "modified")
        last = lax.while_loop(goes_on, usual, first)
        return lax.cond(last.settled, lambda last: last, functools.partial(improve, "policy"), last)

    values = jnp.zeros_like(dynamics.reward[0])
    if first_policy is not None:
        values = _solve(_following(dynamics, first_policy, temperature), values, goal)[0]
    unknown = Bracket(*jnp.full(3, jnp.inf, values.dtype))
    count = jnp.int32(-1 if method == "policy" else 0)  # Its last backup improves nothing.
    # A backup costs as much as a sweep for each action.
    fewest = jnp.int32(min(max(_FEWEST_SWEEPS, len(dynamics.reward)), _MOST_FIRST_SWEEPS))
    first = _Round(values, unknown, jnp.asarray(False), count, fewest, unknown.radius)
    last = lax.while_loop(
        lambda now: ~now.settled, stretch if mixed else functools.partial(improve, method), first
    )
    return _found(last.values, last.bracket, tolerance, last.number)


def evaluate(chain: Dynamics, tolerance: Any, limit: Array) -> Found:
    """Return the values of a fixed policy."""
    goal = DEFAULT_TOLERANCE if tolerance is None else tolerance
    values, count = _solve(chain, chain.reward[0], goal, limit)
    backed_up = chain.action_values(values)[0]
    return _found(backed_up, _bracket(chain, values, backed_up), tolerance, count)


def _guess(action_values: Array, turn: Array) -> Array:
    """Return the action to take, this round, wherever no news has arrived and so all actions tie.

    One fixed choice could face away from the news for good, and waste its sweeps. So the actions
    take turns, about as often as they are the best in a sample of the states that do have news.
    """
    tied = are_best(action_values[:, :: action_values.shape[1] // _SAMPLED_STATES | 1])
    wins = jnp.sum(tied & ~tied.all(axis=0, keepdims=True), axis=1, dtype=jnp.int32)
    shares = jnp.cumsum(wins + 1)
    return jnp.sum(shares <= turn * _GOLDEN_RATIO % 1 * shares[-1], dtype=jnp.int32)


def _following(dynamics: Dynamics, policy: Array, temperature: Any) -> Dynamics:
    chain = dynamics.taking(policy) if policy.ndim == 1 else dynamics.under(policy)
    if temperature is None:
        return chain
    return chain.paying(chain.reward + temperature * entr(policy).sum(axis=0, keepdims=True))


def _solve(
    chain: Dynamics, guess: Array, tolerance: Any, limit: Any = MAX_ROUNDS
) -> tuple[Array, Array]:
    if chain.terms == 1:
        chance, after = chain.discount * chain.dense.chance[0, 0], chain.dense.state[0, 0]
        return solve_by_doubling(chance, after, chain.reward[0]), jnp.ones((), jnp.int32)
    residual = (1 - chain.discount) * tolerance / 2
    return solve_linear(lambda x: chain.expect(x)[0], chain.reward[0], guess, residual, limit)


def _bracket(dynamics: Dynamics, values: Array, backed_up: Array) -> Bracket:
    """Enclose the fixed point from the change that one backup made (MacQueen, 1966).

    Where no episode ends, a change that all states share carries on for ever and can be added up
    in advance, so only its spread is uncertain. The greedy policy's values obey the same bounds.
    """
    change, horizon = backed_up - values, 1 / (1 - dynamics.discount)
    low, high = change.min(), change.max()
    middle = jnp.where(dynamics.can_end, 0, (low + high) / 2)
    shift = dynamics.discount * horizon * middle
    radius = dynamics.discount * horizon * jnp.maximum(high - middle, middle - low)
    return Bracket(shift, radius, horizon * dynamics.rounding(magnitude(backed_up) + abs(shift)))


def _found(backed_up: Array, bracket: Bracket, tolerance: Any, count: Array) -> Found:
    bound = bracket.radius + bracket.rounding
    goal = jnp.maximum(DEFAULT_TOLERANCE, 2 * bracket.rounding) if tolerance is None else tolerance
    moving = jnp.ones(backed_up.shape, bool)
    return Found(
        backed_up + bracket.shift,
        bound,
        (bound <= goal) & jnp.isfinite(bound),
        count,
        jnp.zeros_like(moving, jnp.int32),
        moving,
    )
