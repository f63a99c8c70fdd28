"""What environments that are made from another share."""

from collections.abc import Sequence
from typing import Any, Self

import equinox as eqx
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError
from jaxrl.core.game import Game
from jaxrl.core.spaces import Space


class Wrapper(Env):
    """Does as `env` does, on the same states, wherever a subclass does not say otherwise."""

    env: Any

    def __check_init__(self) -> None:
        if isinstance(self.env, Game):
            raise InputError("A wrapper is for one player. Wrap jaxrl.games.against(game).")

    @property
    def observation_space(self) -> Space:
        return self.env.observation_space

    @property
    def action_space(self) -> Space:
        return self.env.action_space

    @property
    def time_limit(self) -> int | None:
        return self.env.time_limit

    @property
    def action_labels(self) -> Sequence[Any]:
        return self.env.action_labels

    @property
    def batchable(self) -> bool:
        return self.env.batchable

    def overrides(self, method: str) -> bool:
        return self.env.overrides(method)

    def require_discount(self, discount: Any) -> None:
        self.env.require_discount(discount)

    def require_identity(self) -> None:
        self.env.require_identity()

    def instance(self, key: Array) -> Self:
        return eqx.tree_at(lambda wrapper: wrapper.env, self, self.env.instance(key))

    def reset(self, key: Array) -> State:
        return self.env.reset(key)

    def reset_if(self, done: Array, key: Array, state: State) -> State:
        return self.env.reset_if(done, key, state)

    def step(self, key: Array, state: State, action: Array) -> Step:
        return self.scored_step(key, state, action)[0]

    def scored_step(
        self, key: Array, state: State, action: Array, last: Any = False
    ) -> tuple[Step, Array]:
        return self.env.scored_step(key, state, action, last)

    def observe(self, state: State) -> Array:
        return self.env.observe(state)

    def action_mask(self, state: State) -> Array | None:
        return self.env.action_mask(state)

    def truncates(self, state: State) -> Any:
        return self.env.truncates(state)

    def regret(self, state: State, action: Array) -> Array:
        return self.env.regret(state, action)
