"""Best responses, exploitability and minimax. Rewards are not discounted."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.game import FiniteGame
from jaxrl.core.precision import exactly, is_traced
from jaxrl.games.opponents import require_opponent
from jaxrl.games.sequences import equilibrium
from jaxrl.games.tree import GameTree, game_tree
from jaxrl.planning.arguments import policy_table
from jaxrl.planning.beliefs import first_chances
from jaxrl.policies.base import Policy
from jaxrl.policies.tabular import TabularPolicy

_TIE = 1e-9


class Strategy(NamedTuple):
    """An exact way to play.

    Attributes:
        start_value: What it earns: for the player who responds, or in `minimax` for player 0.
        policy: Shares its probability equally among the best moves, unless it has to bluff.
        action_values: float[observations, actions], for the player to move. It is −inf for an
            illegal move, and NaN where the observation does not come about.
    """

    start_value: float
    policy: TabularPolicy
    action_values: np.ndarray


def minimax(game: FiniteGame) -> Strategy:
    """Solve a zero-sum game of two players, for both of them.

    If all is in view, this is backward induction. With hidden information it is the linear
    programme of the sequence form (Koller, Megiddo and von Stengel, 1994).
    """
    tree = game_tree(game)
    if game.players != 2 or abs(tree.rewards.sum(axis=0)).max() > _TIE:
        raise InputError(
            f"Minimax is for two players whose rewards sum to 0, unlike {type(game).__name__}."
        )
    if tree.is_open:
        value, worth = exactly(_induce, tree)
        return _strategy(tree, tree.movers >= 0, value, worth)
    table = equilibrium(tree)
    (value, first), (_, second) = (exactly(_respond, tree, table, player) for player in (0, 1))
    return _strategy(
        tree, tree.movers >= 0, value, np.where(tree.movers == 0, first, second), table
    )


def best_response(game: FiniteGame, opponent: Policy, *, player: int) -> Strategy:
    """Return the best that one player can do, on what they see, against the others' policy."""
    tree = game_tree(game)
    player = whole_number("player", player, minimum=0, maximum=game.players - 1)
    require_opponent(opponent, game)
    if is_traced(opponent):
        raise InputError("best_response needs a concrete policy. exploitability can be traced.")
    value, worth = exactly(_respond, tree, policy_table(tree.positions, opponent), player)
    return _strategy(tree, tree.movers == player, value, worth)


def exploitability(game: FiniteGame, policy: Policy) -> Any:
    """Return the mean over players of what a best response gains, if `policy` plays all sides.

    It is 0 just at an equilibrium. `jit`, `vmap` and `grad` apply to the policy.
    """
    tree = game_tree(game)
    require_opponent(policy, game)
    return exploitability_in(tree, policy)


def exploitability_in(tree: GameTree, policy: Policy) -> Any:
    """Do as `exploitability`, in a game that has been searched."""
    return exactly(_exploitability, tree, policy_table(tree.positions, policy))


@jax.jit
def _exploitability(tree: GameTree, table: Array) -> Array:
    def gain(player: Array) -> Array:
        as_it_is = _backed_up(tree, player, lambda worth: (table * worth).sum(axis=0))[0]
        return jnp.maximum(_respond(tree, table, player)[0] - as_it_is, 0)

    return lax.map(gain, jnp.arange(len(tree.rewards))).mean()


@jax.jit
def _respond(tree: GameTree, table: Array, player: Any) -> tuple[Array, Array]:
    """Return a best response's value, and what each move is worth to one who knows only the set."""
    own, legal = tree.movers == player, tree.positions._mask
    weights = None if tree.is_open else _reach(tree, jnp.where(own[None], legal, table))

    def pooled(worth: Array) -> Array:
        if weights is None:
            return worth
        add = functools.partial(jax.ops.segment_sum, segment_ids=tree.sets, num_segments=len(own))
        whole = add(weights)[tree.sets]
        return add((worth * weights[None]).T)[tree.sets].T / jnp.where(whole > 0, whole, 1)[None]

    def value_of(worth: Array) -> Array:
        choice = jnp.where(legal, pooled(worth), -jnp.inf).argmax(axis=0)
        return jnp.where(
            own, jnp.take_along_axis(worth, choice[None], 0)[0], (table * worth).sum(axis=0)
        )

    value, worth = _backed_up(tree, player, value_of)
    known = True if weights is None else pooled(jnp.ones_like(worth)) > 0
    return value, jnp.where(known, pooled(worth), jnp.nan)


@jax.jit
def _induce(tree: GameTree) -> tuple[Array, Array]:
    sign = jnp.where(tree.movers == 0, 1, -1)[None]

    def value_of(worth: Array) -> Array:
        return sign[0] * jnp.where(tree.positions._mask, sign * worth, -jnp.inf).max(axis=0)

    value, worth = _backed_up(tree, 0, value_of)
    return value, sign * worth


def _backed_up(tree: GameTree, player: Any, value_of: Any) -> tuple[Array, Array]:
    """Return a player's start value and float[actions, positions], by a rule for each position."""
    chances, after, *_ = tree.positions._table.dense
    paid = jnp.asarray(tree.rewards)[player]

    def worth_given(values: Array) -> Array:
        return (chances * (paid + values)[after]).sum(axis=1)

    def backup(_: Array, values: Array) -> Array:
        return jnp.where(tree.movers < 0, 0, value_of(worth_given(values)))

    values = lax.fori_loop(0, tree.depth, backup, jnp.zeros_like(paid))
    return (first_chances(tree.positions) * values).sum(), worth_given(values)


def _reach(tree: GameTree, table: Array) -> Array:
    chances, after, *_ = tree.positions._table.dense
    first, flows = first_chances(tree.positions), table[:, None] * chances
    return lax.fori_loop(
        0, tree.depth, lambda _, reach: first.at[after].add(flows * reach[None, None]), first
    )


def _strategy(
    tree: GameTree, rows: np.ndarray, value: Any, worth: Any, table: Any = None
) -> Strategy:
    """Arrange by observation what is known for some positions."""
    mdp, space = tree.positions, tree.positions.observation_space
    worth, seen = np.where(mdp.mask, worth.T, -np.inf)[rows], mdp.observation_numbers[rows]
    if table is None:
        best = np.nan_to_num(worth, neginf=-np.inf)
        table = best >= best.max(axis=1, keepdims=True) - _TIE
    else:
        table = table.T[rows]
    probabilities = np.full((space.n, mdp.action_count), 1 / mdp.action_count)
    probabilities[seen] = table = table / table.sum(axis=1, keepdims=True)
    for number in seen[abs(probabilities[seen] - table).max(axis=1) > _TIE][:1]:
        raise InputError(
            f"Both players can see observation {number}, and should move differently there. Make "
            "the player part of the observation."
        )
    action_values = np.full(probabilities.shape, np.nan)
    action_values[seen] = worth
    return Strategy(float(value), TabularPolicy(probabilities, space), action_values)
