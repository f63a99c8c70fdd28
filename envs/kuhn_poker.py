"""The smallest poker that calls for bluffing."""

import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import Starts
from jaxrl.core.game import FiniteGame
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

HISTORIES = ("", "p", "b", "pb", "pp", "bp", "bb", "pbp", "pbb")  # of passes and bets
_GOING = 4  # The first four are not over.
_NEXT = np.array(
    [[HISTORIES.index(h + a if n < _GOING else h) for a in "pb"] for n, h in enumerate(HISTORIES)],
    np.int32,
)
_PLAYER = np.array([len(history) % 2 for history in HISTORIES], np.int32)
_FOLD = np.array([{"bp": 1, "pbp": -1}.get(history, 0) for history in HISTORIES], np.int32)
_STAKE = np.array([{"pp": 1, "bb": 2, "pbb": 2}.get(history, 0) for history in HISTORIES], np.int32)


class Deal(NamedTuple):
    first: Any  # player 0's card: 0 for the jack, 1 for the queen and 2 for the king
    second: Any
    history: Any  # a place in `HISTORIES`


class KuhnPoker(FiniteGame):
    """Each player stakes 1, gets one of three cards, and may bet 1 more (Kuhn, 1950).

    To pass after a bet is to fold, and to bet is to call. A player sees 9 × their card + the place
    of the moves so far in `HISTORIES`.
    """

    time_limit = 3
    observation_space = Discrete(3 * len(HISTORIES))
    action_space = Discrete(2)
    action_labels = ("pass", "bet")

    def starts(self) -> Starts:
        first, second = np.array(list(itertools.permutations(range(3), 2)), np.int32).T
        return Starts(Deal(first, second, 0 * first))

    def moves(self, state: Deal, action: Array) -> tuple[float, Deal]:
        return 1.0, state._replace(history=lookup(_NEXT, state.history, action))

    def player(self, state: Deal) -> Array:
        return lookup(_PLAYER, state.history)

    def view(self, state: Deal, player: Array) -> Array:
        return len(HISTORIES) * jnp.where(player == 0, state.first, state.second) + state.history

    def rewards(self, state: Deal) -> Array:
        shown_down = lookup(_STAKE, state.history) * jnp.sign(state.first - state.second)
        won = (lookup(_FOLD, state.history) + shown_down).astype(float)
        return jnp.stack([won, -won])

    def is_over(self, state: Deal) -> Array:
        return state.history >= _GOING

    def picture(self, observation: Any) -> str:
        card, history = divmod(int(observation), len(HISTORIES))
        moves = ", ".join(self.action_labels[move == "b"] for move in HISTORIES[history])
        return f"You hold the {('jack', 'queen', 'king')[card]}. Moves: {moves or 'none yet'}."
