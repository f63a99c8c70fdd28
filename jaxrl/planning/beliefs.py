"""The exact belief about a finite model's state, from its observations and the actions taken."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced, library_for
from jaxrl.core.settings import real
from jaxrl.core.signatures import require_member
from jaxrl.planning import arguments
from jaxrl.planning.solution import Solution
from jaxrl.policies.belief import conditioned


class Belief(NamedTuple):
    """What is known of the state, given that the episode goes on.

    A concrete observation of probability 0 is refused. Under a trace, `likelihood` reports it, and
    the belief is even over the states that show it.
    """

    probabilities: Any  # float[states], by the rows of the model
    likelihood: Any  # float[]: the chance that the last observation had


def update_belief(mdp: MDP, belief: Any, action: Any, observation: Any) -> Belief:
    """Return b′(s′) ∝ [s′ shows the observation] Σ b(s) p(s′ | s, a).

    Args:
        mdp: The model, from `tabulate`.
        belief: A `Belief`, or a probability for each row.
        action: The action that was taken.
        observation: What was shown next.
    """
    arguments.model_of(mdp)
    before = real("A belief", getattr(belief, "probabilities", belief), 0, 1)
    if before.shape != (mdp.state_count,) or not (
        is_traced(before) or abs(before.sum() - 1) < 1e-4
    ):
        raise InputError(f"A belief is {mdp.state_count:,} probabilities that sum to 1.")
    require_member("The action", action, mdp.action_space)
    require_member("The observation", observation, mdp.observation_space)
    after = exactly(_updated, mdp, before, action, observation)
    if not is_traced(after) and after.likelihood == 0:
        raise InputError(_impossible(observation, action))
    return after


def track_beliefs(mdp: MDP, observations: Any, actions: Any = ()) -> Belief:
    """Return the belief after each of an episode's observations, stacked along a first axis.

    Args:
        mdp: The model, from `tabulate`.
        observations: From the first of the episode on.
        actions: The one that followed each. The last may be left out.
    """
    arguments.model_of(mdp)
    library = library_for((observations, actions))
    seen, taken = library.asarray(observations), library.asarray(actions)
    if not seen.ndim or not len(seen) or taken.shape not in ((len(seen),), (len(seen) - 1,)):
        raise InputError("Expected a list of observations, and of the action that followed each.")
    require_member("Each observation", seen[0], mdp.observation_space)
    if len(taken):
        require_member("Each action", taken[0], mdp.action_space)
    taken = library.resize(library.concatenate([taken, np.zeros(1)]), len(seen)).astype(np.int32)
    beliefs = exactly(_tracked, mdp, seen, taken, np.arange(len(seen)) == 0)[0]
    for step in () if is_traced(beliefs) else np.flatnonzero(beliefs.likelihood == 0)[:1]:
        raise InputError(
            f"Step {step}: {_impossible(seen[step], taken[step - 1] if step else None)}"
        )
    return beliefs


def hides_state(mdp: MDP, best: Solution) -> bool:
    """Tell whether some states that look alike have no optimal action in common."""
    if mdp.shows_rows:
        return False
    if best.values.ndim > 1:  # With a horizon, it is the first step that is asked about.
        best = dataclasses.replace(best, values=best.values[0], action_values=best.action_values[0])
    slack = 2 * best.error_bound + 1e-9 * abs(best.values)
    optimal = (best.action_values >= (best.values - slack)[:, None]) | ~mdp.mask.any(axis=1)[
        :, None
    ]
    shared = np.ones((mdp.observation_space.n, mdp.action_count), bool)
    np.logical_and.at(shared, mdp.observation_numbers, optimal | ~np.isfinite(best.values)[:, None])
    return not shared.any(axis=1).all()


def first_chances(mdp: MDP) -> Any:
    """Return the chance that an episode begins in each row."""
    rows, chances = mdp.starts()
    return jnp.zeros(mdp.state_count).at[rows].add(1 / len(rows) if chances is None else chances)


def _impossible(observation: Any, action: Any) -> str:
    place = "at the start of an episode" if action is None else f"after action {action}"
    return f"The observation {observation} has probability 0 {place}, under this belief and model."


def _shows(mdp: MDP, observation: Array) -> Array:
    space = mdp.observation_space
    return (mdp.observation_numbers == space.index(observation)) & space.contains(observation)


def _predicted(mdp: MDP, belief: Array, action: Array) -> Array:
    rows, known = jnp.arange(mdp.state_count, dtype=jnp.int32), mdp.action_space.contains(action)
    chances, after, _, ends = jax.vmap(mdp.outcomes, (0, None))(rows, jnp.where(known, action, 0))
    return (
        jnp.zeros_like(belief).at[after].add(jnp.where(ends | ~known, 0, belief[:, None] * chances))
    )


@jax.jit
def _updated(mdp: MDP, belief: Array, action: Array, observation: Array) -> Belief:
    return Belief(*conditioned(_predicted(mdp, belief, action), _shows(mdp, observation)))


@jax.jit
def _tracked(mdp: MDP, observations: Array, actions: Array, begins: Array) -> tuple[Belief, Array]:
    """Return the beliefs along some episodes, and whether each action could have been allowed."""

    def step(predicted: Array, given: tuple[Array, ...]) -> tuple[Array, tuple[Belief, Array]]:
        observation, action, is_first = given
        belief = Belief(
            *conditioned(jnp.where(is_first, first, predicted), _shows(mdp, observation))
        )
        allowed = (jnp.asarray(mdp.mask)[:, action] & (belief.probabilities > 0)).any()
        return _predicted(mdp, belief.probabilities, action), (belief, allowed)

    first = first_chances(mdp)
    return lax.scan(step, first, (observations, actions, begins))[1]


@jax.jit
def possible_steps(
    mdp: MDP, observations: Array, actions: Array, begins: Array
) -> tuple[Array, Array]:
    """Tell whether a model can show each observation of some episodes, and allow each action."""
    if not mdp.shows_rows:
        beliefs, allowed = _tracked(mdp, observations, actions, begins)
        return beliefs.likelihood > 0, allowed
    rows = jax.vmap(mdp.observation_space.index)(observations)  # A belief would cost every row.
    chances, after, _, ends = jax.vmap(mdp.outcomes)(jnp.roll(rows, 1), jnp.roll(actions, 1))
    follows = ((chances > 0) & ~ends & (after == rows[:, None])).any(axis=1)
    shown = jnp.where(begins, first_chances(mdp)[rows] > 0, follows) & (rows >= 0)
    return shown, jnp.asarray(mdp.mask)[rows, actions]
