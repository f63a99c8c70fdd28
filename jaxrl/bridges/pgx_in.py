"""A game of pgx's as a jaxrl one."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from jax import Array

from jaxrl.core.errors import InputError, suggest
from jaxrl.core.game import Game
from jaxrl.core.precision import strongly_typed
from jaxrl.core.settings import field
from jaxrl.core.spaces import Box, Discrete


def from_pgx(name: str, *, time_limit: int | None = None) -> "PgxGame":
    """Return a game such as "chess", "go_9x9", "connect_four" or "leduc_holdem".

    Player 0 is whoever moves first.

    Args:
        name: One of `pgx.available_envs()`.
        time_limit: A most number of moves, for learners that take whole episodes.
    """
    return PgxGame(name, time_limit)


def _name(given: str) -> str:
    if given not in (known := pgx.available_envs()):
        raise InputError(f'pgx has no game "{given}". {suggest(str(given), known)}')
    return given


@functools.cache
def _rules(name: Any) -> tuple[Any, Any]:
    """Return pgx's environment, and the shapes of its state."""
    with jax.core.eval_context():  # A game's module makes arrays as it is imported.
        rules = pgx.make(name)
    return rules, jax.eval_shape(lambda: rules.init(jax.random.key(0)))


class PgxState(NamedTuple):
    """pgx's state without its observation, and pgx's number for player 0, which it draws."""

    inner: Any
    first: Array


class PgxGame(Game):
    """A game of pgx's. Get one from `from_pgx`."""

    name: str = field(static=True, converter=_name)
    time_limit: int | None = field(None, static=True)

    replies = None

    @property
    def players(self) -> int:
        return _rules(self.name)[0].num_players

    @property
    def observation_space(self) -> Box:
        shown = _rules(self.name)[1].observation
        if shown.dtype == bool:
            return Box(0, 1, shown.shape, np.int8)
        return Box(-np.inf, np.inf, shown.shape)

    @property
    def action_space(self) -> Discrete:
        return Discrete(_rules(self.name)[1].legal_action_mask.size)

    def reset(self, key: Array) -> PgxState:
        inner = strongly_typed(_rules(self.name)[0].init(key))
        return PgxState(inner.replace(observation=None), inner.current_player)

    def move(self, key: Array, state: PgxState, action: Array) -> PgxState:
        rules, shapes = _rules(self.name)
        inner = rules.step(
            state.inner.replace(observation=jnp.zeros_like(shapes.observation)), action, key
        )
        return state._replace(inner=strongly_typed(inner.replace(observation=None)))

    def player(self, state: PgxState) -> Array:
        return (state.inner.current_player - state.first) % self.players

    def view(self, state: PgxState, player: Array) -> Array:
        # pgx's public method warns when it is asked for a player's view.
        seen = _rules(self.name)[0]._observe(state.inner, (player + state.first) % self.players)
        return seen.astype(self.observation_space.dtype)

    def rewards(self, state: PgxState) -> Array:
        return state.inner.rewards[(jnp.arange(self.players) + state.first) % self.players].astype(
            float
        )

    def is_over(self, state: PgxState) -> Array:
        return state.inner.terminated | state.inner.truncated

    def action_mask(self, state: PgxState) -> Array:
        return state.inner.legal_action_mask
