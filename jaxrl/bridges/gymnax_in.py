"""A gymnax environment as a jaxrl one."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.errors import InputError
from jaxrl.core.precision import strongly_typed
from jaxrl.core.settings import field, real
from jaxrl.core.spaces import Box, Discrete, Space

_LIMIT = "max_steps_in_episode"


def from_gymnax(env: Any, params: Any = None, **options: Any) -> "GymnaxEnv":
    """Return a gymnax environment, compiled and batched as jaxrl's own are.

    Its parameters can be swept, as "env.params.gravity". Its time limit truncates, so learners
    bootstrap there.

    Args:
        env: A name for `gymnax.make`, or an environment.
        params: Its parameters. By default, its own.
        **options: For `gymnax.make`.
    """
    if isinstance(env, str):
        import gymnax

        try:
            env, usual = gymnax.make(env, **options)
        except ValueError as error:
            raise InputError(f"gymnax cannot make {env}: {error}") from error
        params = usual if params is None else params
    if not hasattr(env, "step_env"):
        raise InputError(f"Expected a gymnax environment or its name, not {type(env).__name__}.")
    params = env.default_params if params is None else params
    values = {
        declared.name: getattr(params, declared.name) for declared in dataclasses.fields(params)
    }
    limit = values.pop(_LIMIT)
    return GymnaxEnv(_Source(env, type(params), isinstance(limit, float)), values, int(limit))


class _Source(NamedTuple):
    env: Any
    params_class: type
    has_real_limit: bool  # gymnax does not mix integers with floats.

    def __repr__(self) -> str:
        return self.env.name


class GymnaxState(NamedTuple):
    """gymnax's state, and the observation that came with it, which may have been drawn."""

    inner: Any
    observation: Array


def _params(given: dict[str, Any]) -> dict[str, Any]:
    return {name: real(name, x) if isinstance(x, float) else x for name, x in given.items()}


class GymnaxEnv(Env):
    """An environment of gymnax's. Get one from `from_gymnax`."""

    source: _Source = field(static=True)
    params: dict[str, Any] = field(converter=_params)
    time_limit: int | None = field(static=True)

    @property
    def observation_space(self) -> Space:
        space = self.source.env.observation_space(self._with_limit(self.time_limit))
        # Some of gymnax's spaces misstate their shape.
        return _space(space, jax.eval_shape(self._reset, jax.random.key(0))[0].shape)

    @property
    def action_space(self) -> Space:
        space = self.source.env.action_space(self._with_limit(self.time_limit))
        return _space(space, space.shape)

    def reset(self, key: Array) -> GymnaxState:
        observation, inner = self._reset(key)
        action = jnp.zeros(self.action_space.shape, self.action_space.dtype)
        # gymnax starts some counts as integers that its steps then make real.
        later = jax.eval_shape(self._step, key, inner, action)[1]
        inner = jax.tree.map(
            lambda x, y: jnp.broadcast_to(x, y.shape).astype(y.dtype), inner, later
        )
        return GymnaxState(inner, observation.astype(self.observation_space.dtype))

    def step(self, key: Array, state: GymnaxState, action: Array) -> Step:
        observation, inner, reward, done, _ = self._step(key, state.inner, action)
        # Before gymnax 1, `done` includes the time limit. What it is without one is termination.
        ended = self.source.env.step_env(key, state.inner, action, self._with_limit(None))[3]
        after = jax.tree.map(
            lambda new, old: jnp.asarray(new).astype(old.dtype),
            GymnaxState(inner, observation),
            state,
        )
        return Step(
            after,
            jnp.reshape(reward, ()).astype(float),
            jnp.reshape(jnp.logical_and(done, ended), ()),
        )

    def observe(self, state: GymnaxState) -> Array:
        return state.observation

    def _reset(self, key: Array) -> Any:
        return strongly_typed(self.source.env.reset_env(key, self._with_limit(self.time_limit)))

    def _step(self, key: Array, inner: Any, action: Array) -> Any:
        return self.source.env.step_env(key, inner, action, self._with_limit(self.time_limit))

    def _with_limit(self, limit: int | None) -> Any:
        kind = float if self.source.has_real_limit else int
        return self.source.params_class(**self.params, **{_LIMIT: kind(limit or 2**31 - 1)})


def _space(space: Any, shape: tuple[int, ...]) -> Space:
    if hasattr(space, "n"):
        return Discrete(space.n) if shape == () else Box(0, space.n, shape)
    if not hasattr(space, "low"):
        raise InputError(
            f"Observations and actions are single arrays, not {type(space).__name__}s."
        )
    with jax.ensure_compile_time_eval():
        fits = all(np.shape(bound) in ((), shape) for bound in (space.low, space.high))
        return Box(space.low, space.high, shape) if fits else Box(-np.inf, np.inf, shape)
