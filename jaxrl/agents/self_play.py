"""Learning a game by playing it against oneself. One policy takes every side."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.agents.bonuses import with_bonus
from jaxrl.agents.nested import NestedAgent, NestedState, learner_field
from jaxrl.agents.td import QLearning
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.game import Game
from jaxrl.core.keys import branches
from jaxrl.core.loops import barrier
from jaxrl.core.settings import Real, field
from jaxrl.games.opponents import Against, require_opponent
from jaxrl.policies.base import Policy
from jaxrl.policies.composite import NoisyPolicy
from jaxrl.policies.distributions import Categorical, among_allowed
from jaxrl.policies.exploration import EpsilonGreedy
from jaxrl.policies.tabular import RandomPolicy, TabularPolicy
from jaxrl.runner import Runner
from jaxrl.schedules import CountBased
from jaxrl.values import Table, action_count


class GameAgent(NestedAgent):
    """Has `learner` take a random side in each game, against a policy that it makes of it."""

    def arena(self, env: Env) -> Env:
        if not isinstance(env, Game):
            raise InputError(
                f"{type(self).__name__} needs a jaxrl.Game, and {type(env).__name__} is none."
            )
        return self.learner.arena(Against(env, RandomPolicy(action_count(env))))

    def _facing(self, opponent: Policy, runner: Runner) -> Runner:
        side: Any = runner.env
        return dataclasses.replace(runner, env=Against(side.game, opponent), reads_learner=True)


class SelfPlay(GameAgent):
    """Any learner, against its own current policy.

    With hidden information that policy tends to cycle; `FictitiousPlay` settles.

    Attributes:
        noise: How often the opponent moves at random. Without that, the learner would never meet
            the replies that it does not itself prefer.
    """

    learner: Agent = learner_field(QLearning(0.1, 1, EpsilonGreedy(0.3), initial_value=1))
    noise: Real = field(0.1, minimum=0, maximum=1)

    def init(self, key: Array, env: Env) -> NestedState:
        state = NestedState(self.learner.init(key, env))
        require_opponent(self.policy(state), env)
        return state

    def iterate(self, key: Array, state: NestedState, runner: Runner) -> tuple[NestedState, Runner]:
        facing = self._facing(NoisyPolicy(self.policy(state), self.noise), runner)
        learnt, facing = self.learner.iterate(key, state.learner, facing)
        return NestedState(learnt), _resumed(facing, runner)


class FictitiousPlay(GameAgent):
    """Any learner, against the average of its policies so far (Heinrich, Lanctot and Silver, 2015).

    That average is its `policy`: how often the learner's target policy would have made each move,
    on its own lines of play. In a zero-sum game it nears an equilibrium, as far as the learner
    keeps to a best response, which takes a step size that falls.
    """

    learner: Agent = learner_field(QLearning(CountBased(1, 0.5), 1, EpsilonGreedy(0.6)))

    def init(self, key: Array, env: Env) -> NestedState:
        counts = _Counts(Table.init(env, dtype=jnp.int32), jnp.ones(self.environments or 1, bool))
        state = NestedState(self.learner.init(key, env), counts)
        require_opponent(self.learner.policy(state.learner), env)
        return state

    def iterate(self, key: Array, state: NestedState, runner: Runner) -> tuple[NestedState, Runner]:
        tally = _Tally(self.learner.policy(state.learner), branches(key, 4)[-1])
        facing = self._facing(_Average(state.memory.moves), runner)
        state, facing = with_bonus(self.learner, tally, key, state, facing)
        return state, _resumed(facing, runner)

    def policy(self, state: NestedState) -> TabularPolicy:
        counts = state.memory.moves.array.astype(float)
        counts = jnp.where(counts.any(axis=1, keepdims=True), counts, 1)
        return TabularPolicy(counts / counts.sum(axis=1, keepdims=True), state.memory.moves.space)


def _resumed(facing: Runner, before: Runner) -> Runner:
    return dataclasses.replace(before, position=facing.position, bonuses=facing.bonuses)


class _Average(Policy):
    """The policy of some counts, which reads only the row that it needs."""

    counts: Table

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        return among_allowed(self.counts(observation).astype(float), mask)


class _Counts(NamedTuple):
    moves: Table  # Whole numbers, which cannot stall.
    on_line: Array  # bool[environments]: whether the target policy could have made each move so far


class _Tally(eqx.Module):
    """Watches the steps as a bonus would, but pays nothing."""

    policy: Policy
    key: Array

    def pay(self, counts: _Counts, env: Env, steps: Transition, real: Array) -> tuple[_Counts, Any]:
        table = counts.moves

        def draw(number: Array, step: Transition) -> tuple[Array, Array, Array]:
            row, choice = (
                table.space.index(step.observation),
                self.policy(step.observation, step.mask),
            )
            visit = table(step.observation).sum() * len(real) + number  # It tells the draws apart.
            move = choice.sample(jax.random.fold_in(jax.random.fold_in(self.key, row), visit))
            return row, move, choice.log_prob(step.action) > -jnp.inf

        drawn = jax.vmap(draw)(jnp.arange(len(real)), steps)
        # The learner's update waits for the reward, so it cannot come before the reads above.
        (rows, moves, keeps_line), nothing = barrier(
            (drawn, jnp.zeros(len(real))), (drawn[1] < 0).any()
        )
        array = table.array.at[rows, moves].add((real & counts.on_line).astype(jnp.int32))
        on_line = jnp.where(real, counts.on_line & keeps_line | steps.done, counts.on_line)
        return _Counts(Table(array, None, table.space), on_line), nothing
