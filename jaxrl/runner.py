"""The only code that resets an environment, truncates an episode and counts."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl.core.env import Env, State, Transition, overrides
from jaxrl.core.errors import InputError
from jaxrl.core.keys import Seed, key_at
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import Sum
from jaxrl.core.vectors import largest, lookup
from jaxrl.policies.base import Policy

MAX_STEPS = 2_000_000_000  # Counters are int32.
INSTANCE, RESET, STEP, POLICY, AGENT_INIT, AGENT = range(6)  # A run's streams of keys.


class Position(NamedTuple):
    """Where a run stands in its environment, and what it has counted. None is not counted."""

    state: State
    age: Array  # int[]: steps in this episode
    steps: Array  # int[]
    episodes: Array  # int[]: episodes that have ended
    episode_return: Sum
    returns: Sum  # of the episodes that ended since the last point
    rewards: Sum | None = None  # since the last point
    regret: Sum | None = None


class Runner(eqx.Module):
    """An environment in motion. A learner that writes its own `iterate` steps it.

    Attributes:
        env: This run's instance of the environment.
        model: Its exact model, if `train` was given one or needs one for a metric.
    """

    env: Env
    seed: Seed
    position: Position
    model: MDP | None = None
    gaps: Any = None  # float[states, actions]: V*(s) − Q*(s, a), by the rows of `model`

    @classmethod
    def start(cls, env: Env, seed: Seed) -> Self:
        """Draw the run's instance of `env` and begin its first episode."""
        env = env.instance(key_at(seed, INSTANCE))
        zero = jnp.zeros((), jnp.int32)
        state = strongly_typed(env.reset(key_at(seed, RESET)))
        return cls(env, seed, Position(state, zero, zero, zero, Sum.zero(), Sum.zero()))

    @property
    def observation(self) -> Array:
        """What the agent sees now."""
        return self._observe(self.position.state)

    @property
    def mask(self) -> Array | None:
        """The actions that are allowed now."""
        return self.env.action_mask(self.position.state)

    def step(self, action: Array) -> tuple[Self, Transition]:
        """Take one action, and begin a new episode if it ends this one."""
        env, now = self.env, self.position
        action = jnp.asarray(action).astype(env.action_space.dtype)
        state, reward, terminated = env.step(key_at(self.seed, STEP, now.steps), now.state, action)
        reward, terminated = jnp.asarray(reward).astype(float), jnp.asarray(terminated)
        next_mask = env.action_mask(state)
        if next_mask is not None and overrides(env, "action_mask"):
            terminated |= ~largest(next_mask)
        steps, age = now.steps + 1, now.age + 1
        truncated = ~terminated & (env.time_limit is not None and age >= env.time_limit)
        transition = Transition(
            self.observation,
            self.mask,
            action,
            reward,
            self._observe(state),
            next_mask,
            terminated,
            truncated,
        )
        done, paid = transition.done, now.episode_return.add(reward)
        position = Position(
            state=env.reset_if(done, key_at(self.seed, RESET, steps), state),
            age=jnp.where(done, 0, age),
            steps=steps,
            episodes=now.episodes + done.astype(jnp.int32),
            episode_return=jax.tree.map(lambda part: jnp.where(done, 0, part), paid),
            returns=now.returns.add(jnp.where(done, paid.value, 0)),
            rewards=now.rewards and now.rewards.add(reward),
            regret=now.regret and now.regret.add_unbounded(self._regret(action)),
        )
        return type(self)(env, self.seed, position, self.model, self.gaps), transition

    def collect(
        self, policy: Policy, steps: int, memory: Any = None
    ) -> tuple[Self, Any, Transition]:
        """Follow `policy` for some steps.

        Returns:
            The runner, the policy's memory to pass to the next call, and the transitions stacked
            along a first axis. The memory starts afresh with each episode.
        """
        if not isinstance(policy, Policy):
            raise InputError(f"Expected a jaxrl.Policy, not {type(policy).__name__}.")
        blank = strongly_typed(policy.initial_memory())

        def advance(carry: tuple[Self, Any], _: None) -> tuple[tuple[Self, Any], Transition]:
            runner, memory = carry
            memory, distribution = policy.recall(memory, runner.observation, runner.mask)
            key = key_at(runner.seed, POLICY, runner.position.steps)
            runner, transition = runner.step(distribution.sample(key))
            memory = jax.tree.map(
                lambda new, old: jnp.where(transition.done, new, old), blank, memory
            )
            return (runner, memory), transition

        first = self, blank if memory is None else memory
        (runner, memory), transitions = lax.scan(advance, first, length=steps)
        return runner, memory, transitions

    def _observe(self, state: State) -> Array:
        return jnp.asarray(self.env.observe(state)).astype(self.env.observation_space.dtype)

    def _regret(self, action: Array) -> Array:
        state = self.position.state
        if self.gaps is None or self.model is None:
            return jnp.asarray(self.env.regret(state, action)).astype(float)
        row = state if isinstance(self.env, MDP) else self.model.index(state)
        return jnp.where(row < 0, jnp.nan, lookup(self.gaps, row, action))


def strongly_typed(tree: Any) -> Any:
    """Turn Python numbers and weakly typed arrays into arrays whose dtype a loop can rely on."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)
