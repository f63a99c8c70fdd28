"""The contract of a game in which players take turns."""

import abc
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.spaces import Space


class Game(Env):
    """A game. `action_mask` gives the legal moves of the player to move.

    As an `Env` it shows what that player sees and pays what player 0 gets, so in `rollout` one
    policy plays every side. To learn, use `agents.SelfPlay` or `games.against`.

    Attributes:
        players: How many there are.
        replies: The most moves that the others can make in a row, or None if that is not known.
    """

    usual_discount = 1.0

    if TYPE_CHECKING:  # A subclass may give each as a class attribute, a field or a property.

        @property
        def players(self) -> int: ...
        @property
        def replies(self) -> int | None: ...

    else:
        players = 2
        replies = 1

    @abc.abstractmethod
    def move(self, key: Array, state: State, action: Array) -> State:
        """Draw the state after the player to move takes `action`."""

    @abc.abstractmethod
    def player(self, state: State) -> Array:
        """Return who is to move, counted from 0."""

    @abc.abstractmethod
    def view(self, state: State, player: Array) -> Array:
        """Return what a player sees of a state."""

    @abc.abstractmethod
    def rewards(self, state: State) -> Array:
        """Return what the move into this state paid each player: float[players]."""

    @abc.abstractmethod
    def is_over(self, state: State) -> Array:
        """Tell whether the game has ended."""

    def picture(self, observation: Any) -> str:
        """Return one concrete observation as text, for a person who is to move."""
        return str(observation)

    def step(self, key: Array, state: State, action: Array) -> Step:
        state = self.move(key, state, action)
        return Step(state, self.rewards(state)[0], self.is_over(state))

    def observe(self, state: State) -> Array:
        return self.view(state, self.player(state))


class FiniteGame(Game):
    """A game that lists its chances, so that it can be solved exactly."""

    @abc.abstractmethod
    def starts(self) -> Starts:
        """List the first states."""

    @abc.abstractmethod
    def moves(self, state: State, action: Array) -> tuple[Any, State]:
        """List what a move can lead to: the probabilities and the states of `Outcomes`."""

    def reset(self, key: Array) -> State:
        return Positions(self).reset(key)

    def move(self, key: Array, state: State, action: Array) -> State:
        return Positions(self).step(key, state, action).state


class Positions(FiniteEnv):
    """A finite game's positions and moves, whoever makes them, for `tabulate` to search."""

    game: Any

    @property
    def observation_space(self) -> Space:
        return self.game.observation_space

    @property
    def action_space(self) -> Space:
        return self.game.action_space

    def starts(self) -> Starts:
        return self.game.starts()

    def outcomes(self, state: State, action: Array) -> Outcomes:
        probability, after = self.game.moves(state, action)
        is_over = jax.vmap(self.game.is_over) if jnp.ndim(probability) else self.game.is_over
        return Outcomes(probability, after, 0.0, is_over(after))

    def observe(self, state: State) -> Array:
        return self.game.observe(state)

    def action_mask(self, state: State) -> Array:
        return self.game.action_mask(state)
