"""Blackjack against a dealer, from an endless deck."""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import field, flag_field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_CHANCES = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # An ace is 1.
_BUST, _NATURAL = 0, 22  # Beside the totals that a dealer can end on.


class Hand(NamedTuple):
    total: Any
    dealer: Any  # the card that the dealer shows
    usable_ace: Any  # whether an ace counts as 11
    natural: Any = False  # whether it is 21 from two cards, which the player is not shown


class Blackjack(FiniteEnv):
    """Get nearer to 21 than the dealer does, without going over: Gymnasium's Blackjack-v1.

    The observation numbers Gymnasium's tuple; `number` and `hand` translate.

    Attributes:
        sab: As in Sutton and Barto, a natural beats a dealer's 21 from three cards or more.
        natural: Otherwise, a win with a natural pays 1.5.
    """

    sab: bool = flag_field(True)
    natural: bool = flag_field(False)
    time_limit: int | None = field(32, static=True)  # More steps than a hand can take.

    usual_discount = 1.0
    observation_space = Discrete(32 * 11 * 2)
    action_space = Discrete(2)
    action_labels = ("stick", "hit")

    @staticmethod
    def number(total: Any, dealer: Any, usable_ace: Any) -> Any:
        """Return the observation of a hand."""
        return (total * 11 + dealer) * 2 + usable_ace

    @staticmethod
    def hand(observation: Any) -> Hand:
        """Return the hand of an observation."""
        return Hand(observation // 22, observation // 2 % 11, observation % 2 == 1)

    def observe(self, state: Hand) -> Array:
        return self.number(*state[:3])

    def starts(self) -> Starts:
        chances: dict[Hand, float] = {}
        for first, second, dealer in itertools.product(_CHANCES, repeat=3):
            total, usable = _add(*_add(0, False, first), second)
            hand = Hand(total, dealer, usable, total == 21)
            chance = _CHANCES[first] * _CHANCES[second] * _CHANCES[dealer]
            chances[hand] = chances.get(hand, 0) + chance
        totals, dealers, *flags = map(np.array, zip(*chances, strict=True))
        hands = Hand(totals.astype(np.int32), dealers.astype(np.int32), *flags)
        return Starts(hands, np.array(list(chances.values())))

    def outcomes(self, state: Hand, action: Array) -> Outcomes:
        cards = np.array(list(_CHANCES), np.int32)
        total, usable = _add(state.total, state.usable_ace, cards)
        hand = Hand(jnp.minimum(total, 31), state.dealer, usable, False)
        hit = Outcomes(np.array(list(_CHANCES.values())), hand, -1.0 * (total > 21), total > 21)
        return jax.tree.map(
            lambda a, b: jnp.broadcast_to(jnp.where(action == 1, a, b), cards.shape),
            hit,
            self._stick(state),
        )

    def _stick(self, state: Hand) -> Outcomes:
        """List the dealer's endings, padded to as many as there are cards."""
        endings = np.array([_BUST, *range(17, 22), _NATURAL, -1, -1, -1], np.int32)
        shown = [_endings(*_add(0, False, card), True) for card in _CHANCES]
        chances = np.array([[row.get(ending, 0.0) for ending in endings] for row in shown])
        reward = jnp.sign(state.total - np.minimum(endings, 21)).astype(float)
        if self.sab:
            reward = jnp.where(state.natural & (endings != _NATURAL), 1, reward)
        elif self.natural:
            reward = jnp.where(state.natural & (reward > 0), 1.5, reward)
        return Outcomes(lookup(chances, state.dealer - 1), state, reward, True)


def _add(total: Any, usable_ace: Any, card: Any) -> tuple[Any, Any]:
    """Return the total and whether an ace is usable, after one more card."""
    least = total - 10 * usable_ace + card
    usable = (usable_ace | (card == 1)) & (least <= 11)
    return least + 10 * usable, usable


@functools.cache
def _endings(total: int, usable_ace: bool, one_card: bool = False) -> dict[int, float]:
    """Return the chance of each way in which a dealer, who draws up to 17, can end."""
    if total >= 17:
        return {total if total <= 21 else _BUST: 1.0}
    chances: dict[int, float] = {}
    for card, chance in _CHANCES.items():
        hand = _add(total, usable_ace, card)
        later = {_NATURAL: 1.0} if one_card and hand[0] == 21 else _endings(*hand)
        for ending, share in later.items():
            chances[ending] = chances.get(ending, 0) + chance * share
    return chances
