"""Planning for an agent that sees only observations, at a finite set of beliefs.

States that look alike form a class. A belief always lies within one class, so arrays are laid out
by [class, state within it], which divides the work by the number of classes.
"""

import collections
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.settings import Real
from jaxrl.planning import arguments
from jaxrl.planning.beliefs import first_chances
from jaxrl.planning.planners import solve
from jaxrl.policies.belief import BeliefPolicy

MAX_ENTRIES = 10**8
_MAX_ITERATIONS = 100_000
_DECIMALS = 10  # Beliefs that agree this far are one.
_WANDERING = 0.3  # How often a walk for more beliefs takes a random action.


class BeliefSolution(NamedTuple):
    """The best that can be done without seeing the state.

    Attributes:
        start_value: A value that some policy of the history earns.
        error_bound: No such policy earns more than this beyond it.
        converged: Whether `error_bound` meets the tolerance. If not, more beliefs may help.
        iterations: How many backups it took.
        beliefs: How many beliefs were planned for.
        policy: Follows the best of the plans that were found.
    """

    start_value: float
    error_bound: float
    converged: bool
    iterations: int
    beliefs: int
    policy: BeliefPolicy


class _Classes(NamedTuple):
    transitions: Any  # float[classes, states, actions, classes, states]
    rewards: Any  # float[classes, states, actions]
    allowed: Any  # bool[classes, actions]
    prior: Any  # float[classes, states]
    members: Any  # float[classes, states]
    seeing_values: Any  # float[classes, states]: the optimum with the state in view
    seeing_actions: Any  # int[classes, states]


def solve_beliefs(
    mdp: MDP, discount: Real, *, tolerance: Real = 1e-6, max_beliefs: int = 600
) -> BeliefSolution:
    """Plan on beliefs by point-based value iteration (Pineau, Gordon and Thrun, 2003).

    An upper bound is found at the same beliefs (Hauskrecht, 2000), so the error is known. Where few
    beliefs can be reached, as in Tiger, the answer is exact. Rewards are not taken for evidence.

    Args:
        mdp: The model, from `tabulate`. It must be concrete.
        discount: γ, below 1.
        tolerance: The error at which to stop.
        max_beliefs: How many beliefs to plan for. Each backup takes time in its square.
    """
    arguments.model_of(mdp)
    discount, tolerance = (
        arguments.discount_of(discount),
        arguments.number("tolerance", tolerance, optional=False),
    )
    if is_traced((mdp, discount, tolerance)):
        raise InputError("solve_beliefs searches for beliefs on the host, so it cannot be traced.")
    if discount == 1:
        raise InputError("Planning on beliefs needs a discount below 1.")
    model, classes = _classes(mdp, discount)
    count, width, actions = model.rewards.shape
    each = max(1, whole_number("max_beliefs", max_beliefs) // count)
    if (count * each) ** 2 * actions > MAX_ENTRIES:
        raise InputError(f"{count * each:,} beliefs are too many for {actions} actions.")
    found = _reachable(model, each)
    longest = max(map(len, found))
    beliefs = np.stack([np.resize(list(some.values()), (longest, width)) for some in found])
    plans, choices, lower, upper, iterations = exactly(
        _optimise, model, beliefs, discount, tolerance
    )
    parts = np.eye(actions)[choices], model.transitions, model.prior, model.members, classes
    error = max(float(upper - lower), 0)
    policy = BeliefPolicy(plans, *parts, mdp.observation_space)
    return BeliefSolution(
        float(lower), error, bool(error <= tolerance), int(iterations), sum(map(len, found)), policy
    )


def _classes(mdp: MDP, discount: Real) -> tuple[_Classes, np.ndarray]:
    """Lay the model out by class. Also return the class of each observation."""
    rows = np.flatnonzero(mdp.mask.any(axis=1))
    seen, first, group, sizes = np.unique(
        mdp.observation_numbers[rows], return_index=True, return_inverse=True, return_counts=True
    )
    shape = len(seen), int(sizes.max(initial=0))
    if not 0 < (shape[0] * shape[1]) ** 2 * mdp.action_count <= MAX_ENTRIES:
        raise InputError(
            f"{mdp} has {shape[0]:,} observations of up to {shape[1]:,} states each, which is "
            "outside what planning on beliefs takes."
        )
    allowed = mdp.mask[rows[first]]
    for row in rows[(mdp.mask[rows] != allowed[group]).any(axis=1)][:1]:
        raise InputError(
            f"Row {row} allows other actions than a state that looks like it. An agent sees the "
            "mask, so make that part of the observation."
        )
    places = np.full(mdp.state_count, -1)
    within = np.argsort(np.argsort(group, kind="stable")) - (np.cumsum(sizes) - sizes)[group]
    places[rows] = group * shape[1] + within

    def laid_out(values: Any) -> np.ndarray:
        table = np.zeros((shape[0] * shape[1], *values.shape[1:]), values.dtype)
        table[places[rows]] = values[rows]
        return table.reshape(shape + values.shape[1:])

    listing = mdp._table.listing(mdp._mask)
    going = listing.select(np.flatnonzero(~listing.terminated & (places[listing.next_state] >= 0)))
    transitions = np.zeros((shape[0] * shape[1], mdp.action_count, shape[0] * shape[1]))
    np.add.at(
        transitions,
        (places[going.state], going.action, places[going.next_state]),
        going.probability,
    )
    seeing, classes = solve(mdp, discount), np.zeros(mdp.observation_space.n)
    classes[seen] = np.arange(len(seen))
    return _Classes(
        transitions.reshape(*shape, -1, *shape),
        laid_out(mdp._table.mean_reward.T),
        allowed,
        laid_out(exactly(first_chances, mdp)),
        laid_out(np.ones(mdp.state_count)),
        laid_out(seeing.values + seeing.error_bound),
        laid_out(seeing.actions),
    ), classes


def _reachable(model: _Classes, each: int) -> list[dict[bytes, np.ndarray]]:
    """Return up to `each` beliefs of each class: the nearest, and then those that walks meet."""
    found: list[dict[bytes, np.ndarray]] = [{} for _ in model.prior]

    def keep(seen: int, weights: np.ndarray, room: int) -> bool:
        belief = weights / weights.sum()
        name = belief.round(_DECIMALS).tobytes()
        if is_new := len(found[seen]) < room and name not in found[seen]:
            found[seen][name] = belief
        return is_new

    def ahead(seen: int, weights: np.ndarray, action: Any) -> np.ndarray:
        return np.tensordot(weights / weights.sum(), model.transitions[seen, :, action], 1)

    queue, room = collections.deque([model.prior]), -(-each // 2)
    while queue:
        predicted = queue.popleft()
        for seen in np.flatnonzero(predicted.any(axis=1)).tolist():
            if keep(seen, predicted[seen], room):
                queue.extend(
                    ahead(seen, predicted[seen], a) for a in np.flatnonzero(model.allowed[seen])
                )
    # A breadth-first search stays near the start, and a walk by the true state goes on to the goal.
    generator, predicted = np.random.default_rng(0), model.prior
    for _ in range(20 * each * len(found) * (max(map(len, found)) == room)):
        if generator.random() >= predicted.sum() * 0.99:
            predicted = model.prior
        drawn = generator.choice(predicted.size, p=predicted.ravel() / predicted.sum())
        seen, state = divmod(int(drawn), predicted.shape[1])
        keep(seen, predicted[seen], each)
        random = generator.choice(np.flatnonzero(model.allowed[seen]))
        action = random if generator.random() < _WANDERING else model.seeing_actions[seen, state]
        predicted = ahead(seen, predicted[seen], action)
    for seen, members in enumerate(model.members):
        keep(seen, members, 1)
    return found


@jax.jit
def _optimise(model: _Classes, beliefs: Array, discount: Array, tolerance: Array) -> Any:
    """Back up a plan and an upper bound at each belief. In the subscripts, capitals come later."""
    allowed, later_classes = model.allowed[:, None], jnp.arange(len(beliefs))[None, None]
    ahead = jnp.einsum("cks,csaCS->ckaCS", beliefs, model.transitions)
    paid = jnp.einsum("cks,csa->cka", beliefs, model.rewards)

    def best_of(rewards: Array, later: Array) -> Array:
        return jnp.where(allowed, rewards + discount * later, -jnp.inf)

    def improved(plans: Array, choices: Array) -> tuple[Array, Array, Array]:
        values = jnp.einsum("ckaCS,CKS->ckaCK", ahead, plans)
        best = best_of(paid, values.max(axis=-1).sum(axis=-1)).argmax(axis=-1)
        followed = jnp.take_along_axis(values, best[..., None, None, None], 2)[:, :, 0].argmax(-1)
        later = jnp.einsum("csaCS,ckCS->cksa", model.transitions, plans[later_classes, followed])
        each = model.rewards[:, None] + discount * later
        new = jnp.take_along_axis(each, best[..., None, None], 3)[..., 0]
        gain = ((new - plans) * beliefs).sum(axis=-1)
        return (
            jnp.where(gain[..., None] >= 0, new, plans),
            jnp.where(gain >= 0, best, choices),
            gain,
        )

    # The upper bound is kept at each belief, and at each state that is known for certain.
    bounded = [
        (paid, _upper_bound(ahead, beliefs)),
        (model.rewards, _upper_bound(model.transitions, beliefs)),
    ]

    def backup(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        plans, choices, bounds, _, count = carry
        plans, choices, gain = improved(plans, choices)
        lowered = [
            jnp.minimum(old, best_of(rewards, later(*bounds)).max(axis=-1))
            for old, (rewards, later) in zip(bounds, bounded, strict=True)
        ]
        falls = ((old - new).max() for old, new in zip(bounds, lowered, strict=True))
        return plans, choices, lowered, jnp.stack([gain.max(), *falls]).max(), count + 1

    def goes_on(carry: tuple[Any, ...]) -> Array:
        unsettled = carry[3] * discount > tolerance * (1 - discount) / 4
        return (carry[4] == 0) | unsettled & (carry[4] < _MAX_ITERATIONS)

    plans = jnp.full_like(beliefs, jnp.minimum(model.rewards.min(), 0) / (1 - discount))
    bounds = [jnp.einsum("cks,cs->ck", beliefs, model.seeing_values), model.seeing_values]
    first = plans, jnp.zeros(beliefs.shape[:2], int), bounds, 0.0, 0
    plans, choices, bounds, _, count = lax.while_loop(goes_on, backup, first)
    lower = jnp.einsum("cks,cs->ck", plans, model.prior).max(axis=1).sum()
    return plans, choices, lower, _upper_bound(model.prior, beliefs)(*bounds), count


def _upper_bound(weights: Array, beliefs: Array) -> Callable[[Array, Array], Array]:
    """Return what bounds Σ V(weights) over classes, given bounds at the beliefs and at the states.

    The weights hold some share of each belief, and V is convex.
    """
    leading = (1,) * (weights.ndim - 2)
    known = beliefs.reshape(leading + beliefs.shape)
    shares = jnp.where(known > 0, weights[..., None, :] / known, jnp.inf).min(axis=-1)

    def bound(at_beliefs: Array, at_states: Array) -> Array:
        below = jnp.minimum(at_beliefs - jnp.einsum("cks,cs->ck", beliefs, at_states), 0)
        dips = (shares * below.reshape(leading + below.shape)).min(axis=-1).sum(axis=-1)
        return jnp.einsum("...CS,CS->...", weights, at_states) + dips

    return bound
