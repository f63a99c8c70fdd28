"""The 2×2×2 cube."""

import functools
import itertools
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.settings import field
from jaxrl.core.spaces import Discrete
from jaxrl.core.vectors import lookup

_TURNS = ("R", "R'", "U", "U'", "F", "F'")
_TWISTS = 3**6  # The twist of the last free corner follows from the others'.
_STATES = 5040 * _TWISTS
# The corners by their right, up and front coordinates. The one at (−1, −1, −1) never moves.
_CORNERS = list(itertools.product((1, -1), repeat=3))[:-1]


class PocketCube(FiniteEnv):
    """Solve the 2×2×2 cube, at a cost of 1 for each quarter turn.

    One corner stays fixed, which leaves 3,674,160 states; 0 is the solved one. The actions turn
    the right, upper and front faces: R, R', U, U', F and F'.

    Attributes:
        scramble: Start after these turns, such as "R U' F2". By default, start anywhere.
    """

    scramble: str | None = field(None, static=True)
    time_limit: int | None = field(100, static=True)

    usual_discount: ClassVar[float] = 1.0
    observation_space = Discrete(_STATES)
    action_space = Discrete(len(_TURNS))
    action_labels = _TURNS

    def __check_init__(self) -> None:
        _scrambled(self.scramble or "")

    def starts(self) -> Starts:
        return Starts(
            jnp.arange(1, _STATES, dtype=jnp.int32)
            if self.scramble is None
            else [_scrambled(self.scramble)]
        )

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        (order, twist), (orders, twists) = jnp.divmod(state, _TWISTS), _tables()
        after = jnp.where(
            state == 0, 0, lookup(orders, order, action) * _TWISTS + lookup(twists, twist, action)
        )
        return Outcomes(1.0, after, jnp.where(state == 0, 0, -1), after == 0)


def _scrambled(scramble: str) -> int:
    (orders, twists), order, twist = _tables(), 0, 0
    for turn in str(scramble).replace("’", "'").split():
        name = turn.removesuffix("2")
        if name not in _TURNS:
            raise InputError(f'"{turn}" is no turn. Use {", ".join(_TURNS)}, R2, U2 and F2.')
        for _ in range(1 if name == turn else 2):
            order, twist = orders[order, _TURNS.index(name)], twists[twist, _TURNS.index(name)]
    return int(order * _TWISTS + twist)


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Return where each turn takes each order of the corners, and each set of twists."""
    orders = np.array(list(itertools.permutations(range(7))))
    twists = np.array([(*six, -sum(six) % 3) for six in itertools.product(range(3), repeat=6)])
    sevens, threes = 7 ** np.arange(7)[::-1], 3 ** np.arange(6)[::-1]
    columns = []
    for axis, sign in itertools.product(range(3), (1, -1)):
        source, added = _quarter_turn(axis, sign)
        order = np.searchsorted(orders @ sevens, orders[:, source] @ sevens)
        columns.append((order, (twists[:, source] + added)[:, :6] % 3 @ threes))
    first, second = (
        np.stack(column, axis=1).astype(np.int32) for column in zip(*columns, strict=True)
    )
    return first, second


def _quarter_turn(axis: int, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each corner comes from in a turn, and the twist that it gains."""
    source, added = np.arange(7), np.zeros(7, int)
    one, other = (axis + 1) % 3, (axis + 2) % 3
    for number, corner in enumerate(_CORNERS):
        if corner[axis] == 1:
            turned = list(corner)
            turned[one], turned[other] = sign * corner[other], -sign * corner[one]
            place = _CORNERS.index(tuple(turned))
            # A twist counts the sides, clockwise, from the upper or lower face to the one that
            # shows that colour. The turn swaps two axes, and so carries that face to `facing`.
            facing = {one: other, other: one}.get(1, 1)
            source[place], added[place] = number, (facing - 1) * np.prod(turned) % 3
    return source, added
