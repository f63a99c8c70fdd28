"""The only code that resets an environment, truncates an episode and counts."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.env import Env, State, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.keys import Seed, key_at
from jaxrl.core.loops import barrier, scan_while
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import Sum, strongly_typed
from jaxrl.core.vectors import largest, lookup, select
from jaxrl.policies.base import Policy

MAX_STEPS = 2_000_000_000  # Counters are int32.
MAX_ENVIRONMENTS = 2**24
INSTANCE, RESET, STEP, POLICY, AGENT_INIT, AGENT = range(6)  # A run's streams of keys.


class Episode(NamedTuple):
    """The episode under way in an environment. With several, each leaf has an axis for them."""

    state: State
    age: Array  # int[]: its steps
    paid: Sum  # its rewards


class Position(NamedTuple):
    """Where a run stands in its environments, and what it has counted. None is not counted."""

    episode: Episode
    steps: Array  # int[]
    episodes: Array  # int[]: episodes that have ended
    returns: Sum  # of the episodes that ended since the last point
    waits: Array | None = None  # int[]: steps that one of several environments has sat out
    rewards: Sum | None = None  # since the last point
    regret: Sum | None = None


class Runner(eqx.Module):
    """An environment in motion, or several. A learner that writes its own `iterate` steps it.

    With several environments, every observation, mask, action and transition has an axis for them.

    Attributes:
        env: This run's instance of the environment.
        model: Its exact model, if `train` was given one or needs one.
    """

    env: Env
    seed: Seed
    position: Position
    model: MDP | None = None
    gaps: Any = None  # float[states, actions]: V*(s) − Q*(s, a), by the rows of `model`
    bonuses: tuple[tuple[Any, Any], ...] = ()  # each an `agents.BonusAgent` and its memory
    bootstraps: bool = eqx.field(static=True, default=True)  # whether the learner does, at a limit
    reads_learner: bool = eqx.field(static=True, default=False)  # whether `env` holds its state

    @classmethod
    def start(
        cls, env: Env, seed: Seed, environments: int | None = None, *, instance_seed: Any = None
    ) -> Self:
        """Draw the run's instance of `env`, and begin an episode in one copy or in several."""
        env, zero = env.instance(key_at(instance_seed or seed, INSTANCE)), jnp.zeros((), jnp.int32)

        def begin(counter: Array) -> Episode:
            return Episode(
                strongly_typed(env.reset(key_at(seed, RESET, counter))), zero, Sum.zero()
            )

        if environments is None:
            return cls(env, seed, Position(begin(zero), zero, zero, Sum.zero()))
        counters = jnp.arange(environments, dtype=jnp.int32)
        episodes = jax.vmap(begin)(counters) if env.batchable else lax.map(begin, counters)
        return cls(env, seed, Position(episodes, zero, zero, Sum.zero(), zero))

    @property
    def observation(self) -> Array:
        """What the agent sees now."""
        return self._for_each(self._observe)(self.position.episode.state)

    @property
    def mask(self) -> Array | None:
        """The actions that are allowed now."""
        return self._for_each(self.env.action_mask)(self.position.episode.state)

    def step(self, action: Array, active: Array | None = None) -> tuple[Self, Transition]:
        """Take one action, and begin a new episode if it ends this one.

        Of several environments, those that are not `active` stay put, and count for nothing.
        """
        now, action = self.position, jnp.asarray(action).astype(self.env.action_space.dtype)
        if self.env.batchable or now.waits is None:
            moves = self._for_each(self._move)(self._clock, now.episode, action)
        else:
            moves = lax.map(self._move_on_host, (active, self._clock, now.episode, action))
        episode, transition, (score, paid) = moves
        if self.reads_learner and now.waits is None:
            # Or the next episode's opening would be put off until after the learner's update, at
            # the cost of a copy of its table.
            state, transition = barrier((episode.state, transition), now.steps < 0)
            episode = episode._replace(state=state)
        if active is not None:
            episode = self._for_each(select)(active, episode, now.episode)

        def count(amount: Any) -> Array:
            amount = amount if active is None else jnp.where(active, amount, 0)
            return amount.sum(dtype=amount.dtype)

        moved = count(jnp.ones_like(episode.age))
        position = Position(
            episode,
            steps=now.steps + moved,
            episodes=now.episodes + count(transition.done.astype(jnp.int32)),
            returns=now.returns.add(count(paid)),
            waits=None if now.waits is None else now.waits + (episode.age.size - moved),
            rewards=now.rewards and now.rewards.add(count(score)),
            regret=now.regret
            and now.regret.add_unbounded(
                count(self._for_each(self._regret)(now.episode.state, action))
            ),
        )
        bonuses, transition = self._add_bonuses(transition, active)
        return dataclasses.replace(self, position=position, bonuses=bonuses), transition

    def collect(
        self, policy: Policy, steps: int, memory: Any = None
    ) -> tuple[Self, Any, Transition]:
        """Follow `policy` for some steps in each environment.

        Returns:
            The runner, the policy's memory to pass to the next call, and the transitions stacked
            along a first axis. The memory starts afresh with each episode.
        """

        def advance(carry: tuple[Self, Any], _: None) -> tuple[tuple[Self, Any], Transition]:
            runner, memory, transition = carry[0]._follow(policy, carry[1])
            return (runner, memory), transition

        first = self, self.blank_memory(policy) if memory is None else memory
        (runner, memory), transitions = lax.scan(advance, first, length=steps)
        return runner, memory, transitions

    def collect_episodes(
        self, policy: Policy, *, stacked: bool = False
    ) -> tuple[Self, Transition, Array]:
        """Follow `policy` to the end of the episode in each of several environments.

        Args:
            policy: One policy or, if it is `stacked` along a first axis, one for each environment.

        Returns:
            The runner, transitions of shape [time limit, environments], and which of them are real.
            The others pad each episode with steps that have terminated and pay nothing.
        """
        if self.position.waits is None:
            raise InputError("To collect whole episodes, an agent must set environments=1 or more.")
        if self.env.time_limit is None:
            raise InputError(
                f"Whole episodes need a time limit, and this {type(self.env).__name__} has none. "
                "Give it time_limit=."
            )
        active, actions = jnp.ones_like(self.position.episode.age, bool), self.env.action_space
        seen = self.observation, self.mask
        idle = jnp.zeros(active.shape + actions.shape, actions.dtype), jnp.zeros(active.shape)
        padding = Transition(*seen, *idle, *seen, active, ~active)

        def advance(carry: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Transition, Array]]:
            active, runner, memory, policy, padding = carry
            runner, memory, transition = runner._follow(policy, memory, active, stacked)
            transition = jax.vmap(select)(active, transition, padding)
            return (~transition.done, runner, memory, policy, padding), (transition, active)

        runner = dataclasses.replace(self, bootstraps=False)
        first = active, runner, self.blank_memory(policy, stacked), policy, padding
        last, (transitions, real) = scan_while(
            lambda carry: carry[0].any(), advance, first, (padding, ~active), self.env.time_limit
        )
        return dataclasses.replace(last[1], bootstraps=True), transitions, real

    def _for_each(self, function: Callable[..., Any], axes: Any = 0) -> Callable[..., Any]:
        if self.position.waits is None:
            return function
        return jax.vmap(function, axes, axis_size=self.position.episode.age.size)

    @property
    def _clock(self) -> Array:
        """A number for this step of each environment, which no other step has."""
        now = self.position
        if now.waits is None:
            return now.steps
        return now.steps + now.waits + jnp.arange(now.episode.age.size, dtype=jnp.int32)

    def _move(self, clock: Array, now: Episode, action: Array) -> tuple[Episode, Transition, Any]:
        """Step one environment. Also return the task's reward, and its return or else 0."""
        env, age = self.env, now.age + 1
        key, late = (
            key_at(self.seed, STEP, clock),
            env.time_limit is not None and age >= env.time_limit,
        )
        step, score = env.scored_step(key, now.state, action, not self.bootstraps and late)
        state, reward, terminated = step[0], jnp.asarray(step[1], float), jnp.asarray(step[2])
        score = jnp.asarray(score, float)
        next_mask = env.action_mask(state)
        if next_mask is not None and env.overrides("action_mask"):
            terminated |= ~largest(next_mask)
        truncated = ~terminated & (late | env.truncates(state))
        before = self._observe(now.state), env.action_mask(now.state)
        after = self._observe(state), next_mask
        transition = Transition(*before, action, reward, *after, terminated, truncated)
        done, paid = transition.done, now.paid.add(score)
        key = key_at(self.seed, RESET, clock + self.position.episode.age.size)
        counts = jax.tree.map(lambda count: jnp.where(done, 0, count), (age, paid))
        episode = Episode(env.reset_if(done, key, state), *counts)
        return episode, transition, (score, jnp.where(done, paid.value, 0))

    def _move_on_host(self, arguments: tuple[Any, ...]) -> Any:
        """Do as `_move`, but leave an idle environment alone, for its step could not be undone."""
        active, *given = arguments
        if active is None:
            return self._move(*given)
        idle = jax.tree.map(jnp.zeros_like, jax.eval_shape(self._move, *given))
        return lax.cond(active, lambda: self._move(*given), lambda: idle)

    def _add_bonuses(self, transition: Transition, active: Any) -> tuple[Any, Transition]:
        if not self.bonuses:
            return (), transition
        real = jnp.ones_like(transition.done) if active is None else active
        batch, bonuses, reward = (transition, real), [], transition.reward
        if self.position.waits is None:
            batch = jax.tree.map(lambda leaf: leaf[None], batch)
        for payer, memory in self.bonuses:
            memory, amounts = payer.pay(memory, self.env, *batch)
            bonuses.append((payer, memory))
            reward += amounts.reshape(reward.shape)
        return tuple(bonuses), transition._replace(reward=reward)

    def _follow(
        self, policy: Policy, memory: Any, active: Array | None = None, stacked: bool = False
    ) -> tuple[Self, Any, Transition]:
        def decide(policy: Policy, clock: Array, *seen: Any) -> tuple[Any, Array]:
            memory, distribution = policy.recall(*seen)
            return memory, distribution.sample(key_at(self.seed, POLICY, clock))

        decide = self._for_each(decide, (0 if stacked else None, 0, 0, 0, 0))
        memory, action = decide(policy, self._clock, memory, self.observation, self.mask)
        runner, transition = self.step(action, active)
        blank = self.blank_memory(policy, stacked)
        return runner, self._for_each(select)(transition.done, blank, memory), transition

    def blank_memory(self, policy: Policy, stacked: bool = False) -> Any:
        """Return the memory with which `policy` begins an episode, in each environment."""
        if not isinstance(policy, Policy):
            raise InputError(f"Expected a jaxrl.Policy, not {type(policy).__name__}.")
        blank = self._for_each(type(policy).initial_memory, 0 if stacked else None)
        return strongly_typed(blank(policy))

    def _observe(self, state: State) -> Array:
        return jnp.asarray(self.env.observe(state)).astype(self.env.observation_space.dtype)

    def _regret(self, state: State, action: Array) -> Array:
        if self.gaps is None or self.model is None:
            return jnp.asarray(self.env.regret(state, action)).astype(float)
        row = state if isinstance(self.env.task, MDP) else self.model.index(state)
        return jnp.where(row < 0, jnp.nan, lookup(self.gaps, row, action))
