"""From an environment's rules to its exact model."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts, listed_outcomes, listed_starts
from jaxrl.core.game import Game
from jaxrl.core.listing import SUM_TOLERANCE
from jaxrl.core.mdp import MDP, Labels
from jaxrl.core.numbering import Numbering
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.search import search, too_many_states
from jaxrl.core.spaces import Discrete, Enumerated, FiniteSpace
from jaxrl.core.table import OutcomeTable
from jaxrl.core.vectors import lookup

MAX_STATES = 10_000_000


def tabulate(env: Env, *, like: MDP | None = None, max_states: int = MAX_STATES) -> MDP:
    """Return the exact model of a finite environment.

    Where the states are the integers below n, row i is state i. Other states are found by search
    from the starts; `mdp.states` and `mdp.index` translate. A concrete environment is checked and
    gives float64 NumPy tables.

    Args:
        env: A `FiniteEnv`.
        like: A model of the same environment with other parameters, whose states are reused. No
            search is needed then, so `jit`, `vmap` and `grad` apply.
        max_states: Give up beyond this many states.
    """
    if isinstance(env, MDP):
        return env
    if isinstance(env, Game):
        raise InputError(
            f"{type(env).__name__} is a game, whose model depends on the opponent. Use "
            "jaxrl.games.against(game, opponent), or jaxrl.games.minimax(game)."
        )
    if not isinstance(env, FiniteEnv) or not isinstance(env.action_space, Discrete):
        raise InputError(
            f"{type(env).__name__} has no finite model: only a FiniteEnv with Discrete actions "
            "can be tabulated."
        )
    max_states = whole_number("max_states", max_states)
    numbering, live = None, None
    if env.state_count is not None:
        if env.state_count > max_states:
            raise too_many_states(env, max_states)
    elif like is None:
        _require_concrete(env)
        numbering, live = search(env, max_states)
    elif like._numbering is not None:
        numbering, live = like._numbering, like._mask.any(axis=0)
    count = env.state_count if numbering is None else len(numbering)
    if like is not None and (like.state_count, like.action_count) != (count, env.action_space.n):
        raise InputError(f"like= is {like}, which is not a model of this {type(env).__name__}.")

    words = None if numbering is None else numbering.words
    fill = functools.partial(_fill, numbering=numbering)
    dense, starts, mask, faults = exactly(fill, env, words, live)
    space, observed = (like._space, like._observed) if like else _observations(env, numbering)
    labels = Labels(range(dense.state.shape[-1]), env.action_labels)
    mdp = MDP(OutcomeTable(dense), starts, mask, labels, env.time_limit, numbering, space, observed)
    if not is_traced(faults):
        _report(env, mdp, *faults)
    return mdp


def _require_concrete(env: Env) -> None:
    if is_traced(env):
        raise InputError(
            f"The states of a traced {type(env).__name__} cannot be searched. Tabulate a concrete "
            "one first, and pass that model as like=."
        )


def _states(env: Any, numbering: Numbering | None, words: Any) -> Any:
    if numbering is None:
        return jnp.arange(env.state_count, dtype=jnp.int32)
    return numbering.unpack(words)


@functools.partial(jax.jit, static_argnames="numbering")
def _fill(env: Any, words: Any, live: Any, *, numbering: Numbering | None) -> tuple[Any, ...]:
    """Evaluate every row. One that is at fault gets NaN probabilities, which no planner hides."""
    states = _states(env, numbering, words)
    count = len(jax.tree.leaves(states)[0])

    def rows_of(states: Any) -> Array:
        return jnp.int32(states) if numbering is None else jax.vmap(numbering.find)(states)

    def one(number: Array, state: Any, action: Array) -> tuple[Outcomes, Array, Array]:
        row = listed_outcomes(env, state, action)
        allowed = env.action_mask(state)[action] & (live is None or lookup(live, number))
        probability, row_numbers, sound = _normalise(row.probability, rows_of(row.state), count)
        finite = jnp.isfinite(row.reward)
        sound &= jnp.all(finite | (row.probability == 0))
        outcomes = Outcomes(
            jnp.where(sound, probability, jnp.nan),
            row_numbers,
            jnp.where(finite, row.reward, 0),
            row.terminated,
        )
        inert = Outcomes(jnp.arange(len(probability)) == 0, number, 0, True)
        kept = jax.tree.map(functools.partial(jnp.where, allowed), outcomes, inert)
        return kept, allowed, allowed & ~sound

    each_state = jax.vmap(one, (0, 0, None), -1)
    dense, mask, faulty = jax.vmap(each_state, (None, None, 0))(
        jnp.arange(count, dtype=jnp.int32), states, jnp.arange(env.action_space.n, dtype=jnp.int32)
    )
    first, chances = listed_starts(env)
    first = rows_of(first)
    even = jnp.ones(len(first)) / len(first)
    probability, first, sound = _normalise(even if chances is None else chances, first, count)
    starts = Starts(first, None if chances is None else jnp.where(sound, probability, jnp.nan))
    masked = live is not None or env.overrides("action_mask")
    return dense, starts, mask if masked else None, (faulty, ~sound)


def _normalise(probability: Array, rows: Array, count: int) -> tuple[Array, Array, Array]:
    known, whole = (rows >= 0) & (rows < count), probability.sum()
    sound = jnp.all((probability > 0) & known | (probability == 0))
    return probability / whole, jnp.where(known, rows, 0), sound & (abs(whole - 1) < SUM_TOLERANCE)


def _observations(env: FiniteEnv, numbering: Numbering | None) -> tuple[FiniteSpace, Any]:
    """Return the model's observation space, and which member of it each row shows."""
    space = env.observation_space
    if not env.overrides("observe") and isinstance(space, Discrete) == (numbering is None):
        return space if numbering is None else Enumerated(numbering), None  # type: ignore[return-value]
    with jax.core.eval_context():
        _require_concrete(env)
        words = None if numbering is None else numbering.words
        shown = jax.vmap(env.observe)(_states(env, numbering, words))
        if isinstance(space, Discrete):
            return space, np.asarray(shown, np.int32)
        distinct = Numbering(shown[0])
        observed = distinct.add(np.asarray(jax.vmap(distinct.pack)(shown)))
        return Enumerated(distinct), observed


def _report(env: FiniteEnv, mdp: MDP, faulty: np.ndarray, faulty_starts: bool) -> None:
    """Raise an error that names the first row at fault, if there is one."""
    name = type(env).__name__
    if faulty_starts:
        raise InputError(f"{name}.starts: {_cause(exactly(listed_starts, env))}.")
    for row, action in np.argwhere(faulty.T)[:1]:
        state = jax.tree.map(lambda leaf: leaf[row], mdp.states)  # noqa: B023
        cause = _cause(exactly(listed_outcomes, env, state, action))
        label = jax.tree.map(lambda leaf: leaf.tolist(), state)
        raise InputError(f"{name}, state {label}, action {action}: {cause}.")


def _cause(row: Any) -> str:
    if row.probability is not None:
        if not np.all(row.probability >= 0):
            return f"a probability is {row.probability.min()}"
        if not abs(row.probability.sum() - 1) < SUM_TOLERANCE:
            return f"the probabilities sum to {row.probability.sum():.6g}, not 1"
    if isinstance(row, Outcomes) and not np.isfinite(row.reward[row.probability > 0]).all():
        return f"the rewards are {row.reward}, which is not finite"
    return f"the model has no row for one of the states {row.state}"
