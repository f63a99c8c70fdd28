"""A game with the other players' policy fixed, which makes it an ordinary environment."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts, listed_outcomes, listed_starts
from jaxrl.core.game import FiniteGame, Game, Positions
from jaxrl.core.keys import branches
from jaxrl.core.precision import strongly_typed
from jaxrl.core.sampling import uniform_index
from jaxrl.core.settings import field
from jaxrl.core.signatures import require_env, require_instance
from jaxrl.core.spaces import Space
from jaxrl.core.vectors import pick, select
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import require_fit
from jaxrl.policies.tabular import RandomPolicy


def against(game: Game, opponent: Policy | None = None, *, player: int | None = None) -> "Against":
    """Return the environment that one player faces. If the game is finite, so is that.

    A step is the player's move and the others' replies, and pays all that the player got from them.

    Args:
        game: The game.
        opponent: The policy of every other player. By default, they move at random.
        player: Whose side to take, counted from 0. By default, each episode draws one.
    """
    require_env(require_instance(game, Game))
    opponent = RandomPolicy().build(jax.random.key(0), game) if opponent is None else opponent
    require_opponent(opponent, game)
    is_finite = isinstance(game, FiniteGame) and game.replies is not None
    return (FiniteAgainst if is_finite else Against)(game, opponent, player)


def require_opponent(policy: Policy, game: Env) -> None:
    """Refuse a policy that cannot take every side of a game."""
    require_fit(policy, game)
    if policy.has_memory:
        raise InputError(f"A {type(policy).__name__} has a memory, so it cannot take other sides.")


class Seat(NamedTuple):
    """A game at one player's turn, or at its end."""

    game: State
    player: Array  # int[]
    owed: Array  # float[]: what the player was paid before their first move


class Against(Env):
    """One side of a game. Get one from `against`."""

    game: Any
    opponent: Any
    player: int | None = field(None, static=True)

    usual_discount = 1.0

    def __check_init__(self) -> None:
        if self.player is not None:
            whole_number("player", self.player, minimum=0, maximum=self.game.players - 1)

    @property
    def observation_space(self) -> Space:
        return self.game.observation_space

    @property
    def action_space(self) -> Space:
        return self.game.action_space

    @property
    def action_labels(self) -> Sequence[Any]:
        return self.game.action_labels

    @property
    def time_limit(self) -> int | None:
        return self.game.time_limit

    def overrides(self, method: str) -> bool:
        return self.game.overrides(method) if method == "instance" else super().overrides(method)

    def instance(self, key: Array) -> Self:
        return eqx.tree_at(lambda side: side.game, self, self.game.instance(key))

    def reset(self, key: Array) -> Seat:
        seat_key, game_key, reply_key = branches(key, 3)
        player = uniform_index(seat_key, self.game.players) if self.player is None else self.player
        seat = strongly_typed(Seat(self.game.reset(game_key), jnp.int32(player), jnp.zeros(())))
        return self._replied(reply_key, seat)

    def step(self, key: Array, state: Seat, action: Array) -> Step:
        move_key, reply_key = branches(key, 2)
        after = self.game.move(move_key, state.game, action)
        moved = select(self.game.is_over(state.game), state, self._paid(state, after))
        return self._settled(self._replied(reply_key, moved))

    def observe(self, state: Seat) -> Array:
        return self.game.view(state.game, state.player)

    def action_mask(self, state: Seat) -> Array:
        # A game that ends before the player's first move takes one step, of any action, to pay.
        return self.game.action_mask(state.game) | self.game.is_over(state.game)

    def _paid(self, seat: Seat, after: State) -> Seat:
        return Seat(after, seat.player, seat.owed + pick(self.game.rewards(after), seat.player))

    def _settled(self, seat: Seat) -> Step:
        return Step(
            seat._replace(owed=jnp.zeros_like(seat.owed)), seat.owed, self.game.is_over(seat.game)
        )

    def _waits(self, seat: Seat) -> Array:
        return ~self.game.is_over(seat.game) & (self.game.player(seat.game) != seat.player)

    def _choice(self, seat: Seat) -> Any:
        return self.opponent(self.game.observe(seat.game), self.game.action_mask(seat.game))

    def _replied(self, key: Array, seat: Seat) -> Seat:
        def reply(carry: tuple[Array, Seat]) -> tuple[Array, Seat]:
            key, seat = carry
            choice_key, move_key, key = branches(key, 3)
            after = self.game.move(move_key, seat.game, self._choice(seat).sample(choice_key))
            return key, select(self._waits(seat), self._paid(seat, after), seat)

        if self.game.replies is None:
            return lax.while_loop(lambda carry: self._waits(carry[1]), reply, (key, seat))[1]
        for _ in range(self.game.replies):
            key, seat = reply((key, seat))
        # Otherwise the player would move for another, and nothing would show it.
        return seat._replace(owed=jnp.where(self._waits(seat), jnp.nan, seat.owed))


class FiniteAgainst(Against, FiniteEnv):
    """One side of a finite game, with its exact model."""

    def starts(self) -> Starts:
        states, chances = listed_starts(Positions(self.game))
        count = len(jax.tree.leaves(states)[0])
        players = jnp.arange(self.game.players) if self.player is None else jnp.array([self.player])
        seats = Seat(
            jax.tree.map(lambda leaf: leaf.repeat(len(players), axis=0), states),
            jnp.tile(players, count).astype(jnp.int32),
            jnp.zeros(count * len(players)),
        )
        chances = jnp.ones(count) / count if chances is None else chances
        chances, seats = self._every_reply(chances.repeat(len(players)) / len(players), seats)
        return Starts(seats, chances)

    def outcomes(self, state: Seat, action: Array) -> Outcomes:
        chances, seats = self._every_reply(
            *self._every_move(state, action, ~self.game.is_over(state.game))
        )
        return Outcomes(chances, *jax.vmap(self._settled)(seats))

    def _every_move(self, seat: Seat, action: Array, happens: Array) -> tuple[Array, Seat]:
        chances, after, *_ = listed_outcomes(Positions(self.game), seat.game, action)
        return chances, jax.vmap(lambda one: select(happens, self._paid(seat, one), seat))(after)

    def _every_reply(self, chances: Array, seats: Seat) -> tuple[Array, Seat]:
        def replies(seat: Seat) -> tuple[Array, Seat]:
            # The search follows outcomes of probability 0 too, so those must be legal ones.
            mask = self.game.action_mask(seat.game)
            actions = jnp.where(mask, jnp.arange(len(mask)), mask.argmax()).astype(jnp.int32)
            each, after = jax.vmap(self._every_move, (None, 0, None))(
                seat, actions, self._waits(seat)
            )
            return self._choice(seat).probabilities[:, None] * each, after

        for _ in range(self.game.replies):
            each, seats = jax.vmap(replies)(seats)
            chances = (chances[:, None, None] * each).ravel()
            seats = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 3), seats)
        return jnp.where(jax.vmap(self._waits)(seats) & (chances > 0), jnp.nan, chances), seats
