"""Two learners in one matrix game, each of which takes the other for part of its environment."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.agents.nested import learner_field
from jaxrl.agents.td import QLearning
from jaxrl.core.env import Env, Spaces
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches
from jaxrl.core.settings import Real
from jaxrl.core.spaces import Discrete
from jaxrl.envs import MatrixGame
from jaxrl.policies.composite import JointPolicy
from jaxrl.runner import Runner


class Independent(Agent):
    """Gives each player of a `MatrixGame` a learner that sees only its own move and payoff.

    The state is the pair of theirs, and the policy has `first` and `second`.

    Attributes:
        first, second: Agents that learn step by step, by `act` and `update`.
    """

    first: Agent = learner_field(QLearning())
    second: Agent = learner_field(QLearning())

    @property
    def discount(self) -> Real:
        """The first learner's."""
        return getattr(self.first, "discount", None)

    def init(self, key: Array, env: Env) -> tuple[Any, Any]:
        if not isinstance(env, MatrixGame):
            raise InputError(f"Independent needs a MatrixGame, not {type(env).__name__}.")
        for learner in self._learners:
            if type(learner).iterate is not Agent.iterate:
                raise InputError(
                    f"Independent needs step-by-step learners, unlike {type(learner).__name__}."
                )
        given = zip(self._learners, branches(key, 2), env.action_counts, strict=True)
        return tuple(
            learner.init(key, Spaces(env.observation_space, Discrete(count)))
            for learner, key, count in given
        )

    def iterate(self, key: Array, state: Any, runner: Runner) -> tuple[Any, Runner]:
        game: Any = runner.env
        keys, masks = branches(key, 4), [jnp.ones(count, bool) for count in game.action_counts]
        acted = [
            self._learners[n].act(keys[n], state[n], runner.observation, masks[n]) for n in (0, 1)
        ]
        runner, step = runner.step(acted[0][1] * game.action_counts[1] + acted[1][1])
        learnt = []
        for player, (own, action) in enumerate(acted):
            # A bonus comes on top of the mean, and goes to both.
            reward = game.rewards(step.action)[player] + (
                step.reward - game.rewards(step.action).mean()
            )
            seen = step._replace(
                action=action, reward=reward, mask=masks[player], next_mask=masks[player]
            )
            learnt.append(self._learners[player].update(keys[2 + player], own, seen))
        return tuple(learnt), runner

    def policy(self, state: Any) -> JointPolicy:
        return JointPolicy(self.first.policy(state[0]), self.second.policy(state[1]))

    def has_failed(self, state: Any) -> Array:
        return self.first.has_failed(state[0]) | self.second.has_failed(state[1])

    @property
    def _learners(self) -> tuple[Agent, Agent]:
        return self.first, self.second
