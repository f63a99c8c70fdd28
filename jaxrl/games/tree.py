"""Every position of a finite game, and what each player can know there."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.core.game import FiniteGame, Positions
from jaxrl.core.listing import Listing
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.signatures import require_env
from jaxrl.core.tabulation import tabulate
from jaxrl.planning.beliefs import first_chances


class GameTree(eqx.Module):
    """The positions of a game. Those that look alike to their mover form an information set.

    Attributes:
        positions: The moves, as a model that pays nothing.
        movers: int[positions], with −1 where the game is over.
        rewards: float[players, positions], for arriving there.
        sets: int[positions]: the information set.
        depth: The most moves in a game.
        is_open: Whether each position is a set of its own.
    """

    positions: MDP
    movers: Any
    rewards: Any
    sets: Any
    depth: int = eqx.field(static=True)
    is_open: bool = eqx.field(static=True)


class Histories(NamedTuple):
    """A move is numbered 1 + information set × actions + action, and 0 is none yet."""

    moves: Listing
    last: np.ndarray  # int[players, positions]: each player's last move on the way there
    last_after: np.ndarray  # int[players, moves]
    luck: np.ndarray  # float[positions]: the chance of getting there, if the players try to


def game_tree(game: Any) -> GameTree:
    """Search a finite game, and refuse one for which best responses would not be exact."""
    if not isinstance(game, FiniteGame):
        raise InputError(
            f"Exact answers need a jaxrl.FiniteGame, and {type(game).__name__} is none."
        )
    if is_traced(game) or game.overrides("instance"):
        raise InputError(f"Exact answers need one concrete {type(game).__name__}.")
    require_env(game)
    positions = tabulate(Positions(game))
    movers, rewards = exactly(_facts, game, positions.states)
    movers = np.where(positions.mask.any(axis=1), movers, -1)
    looks = np.where(
        movers < 0, -1, positions.observation_numbers.astype(int) * game.players + movers
    )
    distinct, sets = np.unique(looks, return_inverse=True)
    is_open = bool((distinct >= 0).sum() == (movers >= 0).sum())
    tree = GameTree(
        positions, movers, rewards.T, sets.astype(np.int32), _depth(game, positions), is_open
    )
    if not is_open:
        histories(tree)
    return tree


def histories(tree: GameTree) -> Histories:
    """Return how each position comes about, or refuse a game in which a player can forget that."""
    mdp, players = tree.positions, np.arange(len(tree.rewards))[:, None]
    moves, first = mdp._table.listing(mdp._mask), exactly(first_chances, mdp)
    numbers = 1 + tree.sets[moves.state].astype(int) * mdp.action_count + moves.action
    last, luck = np.zeros((len(players), mdp.state_count), int), first
    for _ in range(tree.depth + 1):
        after = np.where(tree.movers[moves.state] == players, numbers, last[:, moves.state])
        made = luck[moves.state] > 0
        last[:, moves.next_state[made]] = after[:, made]
        luck = first + np.bincount(
            moves.next_state, luck[moves.state] * moves.probability, len(luck)
        )
    going = np.flatnonzero((luck > 0) & (tree.movers >= 0))
    recalled = np.zeros(mdp.state_count, int)
    recalled[tree.sets[going]] = own = last[tree.movers[going], going]
    merges = (
        made
        & (tree.movers[moves.next_state] >= 0)
        & (last[:, moves.next_state] != after).any(axis=0)
    )
    for row in [*going[recalled[tree.sets[going]] != own], *moves.next_state[merges]][:1]:
        raise InputError(
            "With hidden information, exact answers need players who recall all that they saw and "
            f"did. But observation {mdp.observation_numbers[row]} can follow different histories."
        )
    return Histories(moves, last, after, luck)


@jax.jit
def _facts(game: FiniteGame, states: Any) -> Any:
    return jax.vmap(game.player)(states), jax.vmap(game.rewards)(states).astype(
        jnp.result_type(float)
    )


def _depth(game: FiniteGame, positions: MDP) -> int:
    moves = positions._table.listing(positions._mask)
    reached, depth = np.ones(positions.state_count, bool), 0
    while len(ahead := moves.next_state[reached[moves.state]]):
        before, reached, depth = reached, np.bincount(ahead, minlength=len(reached)) > 0, depth + 1
        if np.array_equal(before, reached):
            raise InputError(f"A game of {type(game).__name__} can go on for ever.")
    if depth > (game.time_limit or depth):
        raise InputError(f"A game of {type(game).__name__} can outlast its time limit.")
    return depth
