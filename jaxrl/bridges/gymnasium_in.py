"""A Gymnasium environment, which runs on the host, as a jaxrl one."""

import functools
import threading
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import gymnasium
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.bridges.gymnasium_spaces import codec_of, is_continuous
from jaxrl.core import leases
from jaxrl.core.env import Env, Step
from jaxrl.core.errors import InputError
from jaxrl.core.host import act_on_host
from jaxrl.core.keys import random_word
from jaxrl.core.settings import field
from jaxrl.core.spaces import Box, Space

_starting = threading.Lock()  # Two games that start at once, such as ViZDoom's, can clash on disk.


def from_gymnasium(
    env: str | Callable[[], Any], *, version: str | None = None, **options: Any
) -> "HostEnv":
    """Return a Gymnasium environment for `train`, `sweep` and `rollout`.

    Each run makes instances of its own, seeded from its key. `jit` applies; `vmap` and `grad` do
    not. Spaces made of integers are numbered, so tables apply, and other composite ones flattened.

    Args:
        env: An id for `gymnasium.make`, or a function that returns a new environment each time.
        version: Any text that you change whenever the environment does. A sweep's store needs it,
            since it cannot see into the environment's code.
        **options: For `gymnasium.make`, or for the function.
    """
    if not isinstance(env, str) and not callable(env):
        raise InputError(
            "Each run needs an instance of its own, so give an id or a function that makes one, "
            f"such as lambda: gymnasium.make(…), not {env}."
        )
    make = functools.partial(gymnasium.make, env) if isinstance(env, str) else env
    name = env if isinstance(env, str) else getattr(env, "__name__", "a function")
    source = _Source(functools.partial(make, **options), f"{name} {options or ''}".strip())
    return HostEnv(source, version, source.time_limit)


class _Source:
    """What makes the instances and steps them, in plain Python, and what they have in common."""

    def __init__(self, make: Callable[[], Any], name: str) -> None:
        self.make, self._name = make, name
        try:
            sample = make()
        except gymnasium.error.Error as error:
            raise InputError(f"Gymnasium cannot make {name}: {error}") from error
        if not isinstance(sample, gymnasium.Env):
            raise InputError(f"Expected one gymnasium.Env, not {type(sample).__name__}.")
        with sample:
            self.observations, self.actions = map(
                codec_of, (sample.observation_space, sample.action_space)
            )
            self.time_limit = getattr(sample.spec, "max_episode_steps", None)
            if isinstance(self.actions.space, Box) and not is_continuous(sample.action_space):
                raise InputError(
                    f"The actions {sample.action_space} are neither few enough to number nor all "
                    "continuous. Wrap the environment so that they are."
                )

    def __repr__(self) -> str:
        return self._name

    def begin(self, seed: Any) -> list[Any]:
        with _starting:
            instance = self.make()
            return self._report(leases.lease(instance), instance.reset(seed=int(seed))[0])

    def reset(self, claim: Any) -> list[Any]:
        # With no new seed: an instance keeps its generator, and Atari would reload its game.
        instance, claim = leases.use(leases.Lease(*claim.tolist()))
        return self._report(claim, instance.reset()[0])

    def step(self, claim: Any, action: Any) -> list[Any]:
        instance, claim = leases.use(leases.Lease(*claim.tolist()))
        return self._report(claim, *instance.step(self.actions.decode(action))[:4])

    def _report(
        self,
        claim: Any,
        seen: Any,
        reward: Any = 0,
        terminated: Any = False,
        truncated: Any = False,
    ) -> list[Any]:
        space: Any = self.observations.space
        seen = np.asarray(self.observations.encode(seen))
        if seen.shape != space.shape or not (isinstance(space, Box) or 0 <= seen.item() < space.n):
            raise InputError(f"{self} showed {seen}, which is outside its space.")
        words = np.array([*claim, terminated, truncated], np.int32)
        return [words, seen, np.asarray(reward).item()]


class HostState(NamedTuple):
    """What compiled code knows of an instance."""

    lease: leases.Lease
    observation: Array
    truncated: Array  # bool[]


class HostEnv(Env):
    """An environment that Python steps, once for each call. Get one from `from_gymnasium`."""

    source: _Source = field(static=True)
    version: str | None = field(None, static=True)
    time_limit: int | None = field(None, static=True)

    batchable: ClassVar[bool] = False

    @property
    def observation_space(self) -> Space:
        return self.source.observations.space

    @property
    def action_space(self) -> Space:
        return self.source.actions.space

    def require_identity(self) -> None:
        if self.version is None:
            raise InputError(
                f"A store cannot see whether the code of {self.source} has changed. Give "
                'from_gymnasium a version=, such as "1", and change it whenever that code does.'
            )

    def reset(self, key: Array) -> HostState:
        return self._call(self.source.begin, random_word(key)).state

    def reset_if(self, done: Array, key: Array, state: HostState) -> HostState:
        claim = jnp.stack(state.lease)
        return lax.cond(done, lambda: self._call(self.source.reset, claim).state, lambda: state)

    def step(self, key: Array, state: HostState, action: Array) -> Step:
        return self._call(self.source.step, jnp.stack(state.lease), action)

    def observe(self, state: HostState) -> Array:
        return state.observation

    def truncates(self, state: HostState) -> Array:
        return state.truncated

    def _call(self, function: Callable[..., Any], *arguments: Array) -> Step:
        space = self.observation_space
        like = [jnp.zeros(4, jnp.int32), jnp.zeros(space.shape, space.dtype), jnp.zeros(())]
        leases.refuse_transformations(arguments)
        words, observation, reward = act_on_host(function, like, *arguments)
        number, uses, terminated, truncated = words
        state = HostState(leases.Lease(number, uses), observation, truncated > 0)
        return Step(state, reward, terminated > 0)
