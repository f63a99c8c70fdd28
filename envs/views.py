"""Wrappers that change what an agent sees: they hide, blur or stack observations."""

import abc
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.env import Env, State, Step
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts, listed_outcomes, listed_starts
from jaxrl.core.keys import branches
from jaxrl.core.sampling import normals, uniform, uniform_index
from jaxrl.core.settings import Real, count_field, field, real
from jaxrl.core.signatures import require_env, require_member
from jaxrl.core.spaces import Box, Discrete, FiniteSpace, Space
from jaxrl.core.vectors import select
from jaxrl.envs.wrapper import Wrapper


def observed(env: Env, function: Any, space: Space) -> Env:
    """Return `env` as seen through a function of its observation, whose results are in `space`."""
    return _kind(env, Observed, FiniteObserved)(env, function, space)


def hidden(env: Env, entries: Any) -> Env:
    """Return `env` without some entries of its observation, such as CartPole's velocities."""
    return _kind(env, Hidden, FiniteHidden)(env, entries)


def blurred(env: Env, noise: Real) -> Env:
    """Return `env` with noise in its observation.

    For a Box, `noise` is the standard deviation of a Gaussian, for all entries or for each. For
    finitely many observations, it is the chance of being shown a random one.
    """
    kind = _kind(env, Blurred, FiniteBlurred)
    return (kind if isinstance(env.observation_space, FiniteSpace) else Blurred)(env, noise)


def stacked(env: Env, length: int) -> Env:
    """Return `env` with its last `length` observations in view, oldest first.

    Those of a Box are stacked along a new axis, and finitely many are the digits of one number. An
    episode begins with its first observation in every place.
    """
    return _kind(env, Stacked, FiniteStacked)(env, length)


def _kind(env: Env, general: Any, finite: Any) -> Any:
    require_env(env)
    return finite if isinstance(env, FiniteEnv) else general


class ViewState(NamedTuple):
    """The inner environment's state, and what is shown of it."""

    inner: State
    shown: Array


class View(Wrapper):
    """Keeps what it shows in its state, so that this may be drawn or may depend on the past."""

    @abc.abstractmethod
    def show(self, key: Array, seen: Array, before: Array | None) -> Array:
        """Return what to show for the inner observation. `before` is None as an episode begins."""

    @property
    def task(self) -> Env:
        inner = self.env.task
        return self if inner is self.env else eqx.tree_at(lambda view: view.env, self, inner)

    def overrides(self, method: str) -> bool:
        # The inner environment's regret is that of an agent who sees all.
        return {"observe": True, "regret": False}.get(method, super().overrides(method))

    def reset(self, key: Array) -> ViewState:
        return self._viewed(key, self.env.reset(key), None)

    def reset_if(self, done: Array, key: Array, state: ViewState) -> ViewState:
        fresh = self._viewed(key, self.env.reset_if(done, key, state.inner), None)
        return fresh._replace(shown=select(done, fresh.shown, state.shown))

    def scored_step(
        self, key: Array, state: ViewState, action: Array, last: Any = False
    ) -> tuple[Step, Array]:
        (inner, *others), score = self.env.scored_step(key, state.inner, action, last)
        return Step(self._viewed(key, inner, state.shown), *others), score

    def observe(self, state: ViewState) -> Array:
        return state.shown

    def action_mask(self, state: ViewState) -> Array | None:
        return self.env.action_mask(state.inner)

    def truncates(self, state: ViewState) -> Any:
        return self.env.truncates(state.inner)

    def _viewed(self, key: Array, inner: State, before: Array | None) -> ViewState:
        # The first branches may be the inner environment's, or those of a view within this one.
        key = branches(key, 8 + self._depth)[-1]
        shown = self.show(key, jnp.asarray(self.env.observe(inner)), before)
        require_member("What the view shows", shown, self.observation_space)
        return ViewState(inner, jnp.asarray(shown).astype(self.observation_space.dtype))

    @property
    def _depth(self) -> int:
        inner, depth = self.env, 0
        while isinstance(inner, Wrapper):
            inner, depth = inner.env, depth + 1
        return depth


class FiniteView(View, FiniteEnv):
    """A view of a finite environment, which keeps its exact model."""

    def starts(self) -> Starts:
        inner, chances = listed_starts(self.env)
        count = len(jax.tree.leaves(inner)[0])
        chances = jnp.full(count, 1 / count) if chances is None else chances
        chances, states = self._branched(chances, inner, None)
        return Starts(states, chances)

    def outcomes(self, state: ViewState, action: Array) -> Outcomes:
        chances, inner, *others = listed_outcomes(self.env, state.inner, action)
        branched, states = self._branched(chances, inner, state.shown)
        return Outcomes(branched, states, *(x.repeat(len(branched) // len(x)) for x in others))

    def views(self, inner: State, before: Array | None) -> tuple[Array, Array]:
        """List the chances of what may be shown, and those things. By default, there is one."""
        return jnp.ones(1), self._viewed(jax.random.key(0), inner, before).shown[None]

    def _branched(self, chances: Array, inner: State, before: Any) -> tuple[Array, ViewState]:
        each, shown = jax.vmap(self.views, (0, None))(inner, before)
        inner = jax.tree.map(lambda leaf: leaf.repeat(each.shape[1], axis=0), inner)
        return (chances[:, None] * each).ravel(), ViewState(inner, jax.lax.collapse(shown, 0, 2))


class Observed(View):
    """See `observed`."""

    function: Any = field(static=True)
    space: Space = field(converter=lambda space: space)

    def __check_init__(self) -> None:
        if not callable(self.function) or not isinstance(self.space, Space):
            raise InputError("Expected a function of the observation, and then a jaxrl space.")

    @property
    def observation_space(self) -> Space:
        return self.space

    def show(self, key: Array, seen: Array, before: Array | None) -> Array:
        return self.function(seen)


def _entries(given: Any) -> tuple[int, ...]:
    return tuple(whole_number("An entry", entry, minimum=0) for entry in np.ravel(given).tolist())


class Hidden(View):
    """See `hidden`."""

    entries: tuple[int, ...] = field(static=True, converter=_entries)

    def __check_init__(self) -> None:
        space = self.env.observation_space
        if not isinstance(space, Box) or len(space.shape) != 1:
            raise InputError(
                f"Only a vector has entries to hide, and {type(self.env).__name__} shows {space}. "
                "Use envs.observed(env, function, space)."
            )
        if not {*self.entries} < {*range(space.shape[0])}:
            raise InputError(
                f"Hide some, not all, of the entries 0 to {space.shape[0] - 1}; not {self.entries}."
            )

    @property
    def observation_space(self) -> Box:
        space = self.env.observation_space
        return space.with_bounds(space.low[self._kept], space.high[self._kept])

    def show(self, key: Array, seen: Array, before: Array | None) -> Array:
        return jnp.stack([seen[entry] for entry in self._kept.tolist()])

    @property
    def _kept(self) -> np.ndarray:
        return np.delete(np.arange(self.env.observation_space.shape[0]), self.entries)


class Blurred(View):
    """See `blurred`."""

    noise: Real = field(minimum=0)

    def __check_init__(self) -> None:
        is_finite = isinstance(space := self.env.observation_space, FiniteSpace)
        if np.shape(self.noise) not in ((), () if is_finite else space.shape):
            raise InputError(f"noise cannot have shape {np.shape(self.noise)} for {space}.")
        if is_finite:
            real("noise, a probability here,", self.noise, 0, 1)

    @property
    def observation_space(self) -> Space:
        space = self.env.observation_space
        return space if isinstance(space, FiniteSpace) else Box(-np.inf, np.inf, space.shape)

    def show(self, key: Array, seen: Array, before: Array | None) -> Array:
        if not isinstance(space := self.observation_space, FiniteSpace):
            return seen + self.noise * normals(key, seen.size).reshape(seen.shape)
        random = space.member(uniform_index(branches(key, 1)[0], space.n))
        return jnp.where(uniform(key, float) < self.noise, random, seen)


class Stacked(View):
    """See `stacked`."""

    length: int = count_field(2, maximum=10_000)

    def __check_init__(self) -> None:
        if (count := getattr(self.env.observation_space, "n", 1)) ** self.length >= 2**31:
            raise InputError(
                f"{self.length} of {count:,} observations make too many histories to number. Use "
                "a RecurrentPolicy, or envs.observed to make each observation a vector first."
            )

    @property
    def observation_space(self) -> Space:
        space = self.env.observation_space
        if isinstance(space, FiniteSpace):
            return Discrete(space.n**self.length)
        return space.with_bounds(space.low, space.high, (self.length, *space.shape))

    def show(self, key: Array, seen: Array, before: Array | None) -> Array:
        if isinstance(space := self.env.observation_space, FiniteSpace):
            digit, places = space.index(seen), [space.n**n for n in range(self.length)]
            return digit * sum(places) if before is None else before % places[-1] * space.n + digit
        if before is None:
            return jnp.broadcast_to(seen, (self.length, *seen.shape))
        return jnp.concatenate([before[1:], seen[None]])


class FiniteObserved(Observed, FiniteView):
    """See `observed`."""


class FiniteHidden(Hidden, FiniteView):
    """See `hidden`."""


class FiniteStacked(Stacked, FiniteView):
    """See `stacked`."""


class FiniteBlurred(Blurred, FiniteView):
    """See `blurred`."""

    def views(self, inner: State, before: Array | None) -> tuple[Array, Array]:
        space = self.env.observation_space
        numbers, true = jnp.arange(space.n, dtype=jnp.int32), space.index(self.env.observe(inner))
        chances = self.noise / space.n + (1 - self.noise) * (numbers == true)
        return chances, jax.vmap(space.member)(numbers)
