"""A jaxrl environment as a Gymnasium one."""

import warnings
from typing import Any

import gymnasium
import jax
import numpy as np
from jax import Array

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.keys import Seed
from jaxrl.core.signatures import require_env
from jaxrl.core.spaces import Box, Discrete, FiniteSpace, Space
from jaxrl.runner import Runner


def to_gymnasium(env: Env) -> gymnasium.Env[Any, Any]:
    """Return `env` with Gymnasium's interface. `info["action_mask"]` has the allowed actions.

    Gymnasium lets a learner ignore the mask, so a masked action is replaced by a random allowed
    one, with a warning. What a run would draw once, such as a bandit's arms, is drawn at each
    `reset` that has a seed.
    """
    require_env(env)
    if not env.batchable:
        raise InputError("This environment runs on the host, so it is Gymnasium's already.")
    return _Gymnasium(env)


class _Gymnasium(gymnasium.Env[Any, Any]):
    def __init__(self, env: Env) -> None:
        self.observation_space, self.action_space = map(
            _space, (env.observation_space, env.action_space)
        )
        self._env = env
        self._runner: Any = None
        self._mask: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        words = tuple(self.np_random.integers(2**32, size=2, dtype=np.uint32))
        if seed is not None or self._runner is None:
            self._first = words
        self._runner, *shown = _reset(self._env, self._first, words)
        return self._shown(*shown)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._runner is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        space, action = self._env.action_space, np.asarray(action)
        if action.shape != space.shape or (
            isinstance(space, Discrete) and action not in self.action_space
        ):
            raise InputError(f"The action {action} is not in {self.action_space}.")
        if self._mask is not None and self._mask.any() and not self._mask[action]:
            warnings.warn("A masked action was replaced by a random allowed one.", stacklevel=2)
            action = self.np_random.choice(np.flatnonzero(self._mask))
        self._runner, *moved = _step(self._runner, action.astype(space.dtype))
        observation, mask, reward, terminated, truncated = map(_on_host, moved)
        observation, info = self._shown(observation, mask)
        return observation, float(reward), bool(terminated), bool(truncated), info

    def _shown(self, observation: Any, mask: Any) -> tuple[Any, dict[str, Any]]:
        self._mask = _on_host(mask)
        info = {} if mask is None else {"action_mask": self._mask.astype(np.int8)}
        return np.array(observation, self.observation_space.dtype)[()], info


def _on_host(array: Any) -> Any:
    return None if array is None else np.asarray(array)


def _space(space: Space) -> Any:
    if isinstance(space, FiniteSpace):
        return gymnasium.spaces.Discrete(space.n)
    if not isinstance(space, Box):
        raise InputError(f"Gymnasium has nothing like {type(space).__name__}.")
    low, high = (np.asarray(bound).astype(space.dtype) for bound in (space.low, space.high))
    return gymnasium.spaces.Box(low, high, space.shape, space.dtype.type)


def _numbered(space: Space, observation: Array) -> Array:
    return space.index(observation) if isinstance(space, FiniteSpace) else observation


@jax.jit
def _reset(env: Env, first: Seed, seed: Seed) -> tuple[Any, ...]:
    runner = Runner.start(env, seed, instance_seed=first)
    return runner, _numbered(env.observation_space, runner.observation), runner.mask


@jax.jit
def _step(runner: Runner, action: Array) -> tuple[Any, ...]:
    runner, step = runner.step(action)
    observation = _numbered(runner.env.observation_space, step.next_observation)
    return runner, observation, step.next_mask, step.reward, step.terminated, step.truncated
