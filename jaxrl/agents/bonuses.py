"""Any learner, paid extra for what is new to it. Metrics still report the task's own rewards."""

import abc
import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.agents.nested import NestedAgent, NestedState
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches, key_at, unrolled
from jaxrl.core.settings import Real, field
from jaxrl.core.spaces import Box, Discrete, FiniteSpace, Space
from jaxrl.core.vectors import lookup, select
from jaxrl.features import Features, Identity, Neural, OneHot, Scaled, SparseFeatures, TileCoding
from jaxrl.features.base import features_field
from jaxrl.features.heads import affine, first_weights
from jaxrl.optimisers import Descent
from jaxrl.runner import Runner

_CODE_LENGTH = 8


def with_bonus(
    learner: Agent, payer: Any, key: Array, state: NestedState, runner: Runner
) -> tuple[NestedState, Runner]:
    """Let a learner iterate, while `payer.pay` sees each of its steps and keeps `state.memory`."""
    paying = dataclasses.replace(runner, bonuses=(*runner.bonuses, (payer, state.memory)))
    learnt, paying = learner.iterate(key, state.learner, paying)
    *others, (_, memory) = paying.bonuses
    return NestedState(learnt, memory), dataclasses.replace(paying, bonuses=tuple(others))


class BonusAgent(NestedAgent):
    """Adds a bonus to every reward that `learner` sees. For your own, write `blank` and `pay`.

    Attributes:
        scale: The size of the bonus.
    """

    scale: Real = field(1.0)

    def init(self, key: Array, env: Env) -> NestedState:
        return NestedState(self.learner.init(key, env), self.blank(branches(key, 3)[-1], env))

    def iterate(self, key: Array, state: NestedState, runner: Runner) -> tuple[NestedState, Runner]:
        return with_bonus(self.learner, self, key, state, runner)

    @abc.abstractmethod
    def blank(self, key: Array, env: Env) -> Any:
        """Return the memory of one who has seen nothing."""

    @abc.abstractmethod
    def pay(self, memory: Any, env: Env, steps: Transition, real: Array) -> tuple[Any, Array]:
        """Return the memory after the `real` ones of a batch of steps, and a bonus for each."""


class CountBonus(BonusAgent):
    """Pays `scale` / √n for the n-th time that an action is taken in an observation.

    Attributes:
        features: Sparse features, whose mean count is n. By default, each of finitely many
            observations, or else `TileCoding`. Continuous actions all count as one.
    """

    features: Features | None = features_field(kw_only=True)

    def blank(self, key: Array, env: Env) -> tuple[SparseFeatures, Array]:
        usual = OneHot() if isinstance(env.observation_space, FiniteSpace) else TileCoding()
        features = (self.features or usual).build(key, env.observation_space)
        if not isinstance(features, SparseFeatures):
            raise InputError(f"Counts need sparse features, not {type(features).__name__}.")
        return features, jnp.zeros((features.count, getattr(env.action_space, "n", 1)), jnp.int32)

    def pay(self, memory: Any, env: Env, steps: Transition, real: Array) -> tuple[Any, Array]:
        features, counts = memory
        places = jax.vmap(features.active)(steps.observation), _columns(env, steps)[:, None]
        counts = counts.at[places].add(real[:, None].astype(jnp.int32))
        times = lookup(counts, *places).astype(float).mean(axis=1)
        return (features, counts), self.scale * jax.lax.rsqrt(jnp.maximum(times, 1))


class Curiosity(BonusAgent):
    """Pays `scale` × the mean squared error of a forward model that it learns (Schmidhuber, 1991).

    For finitely many observations, the model is a table that predicts a random code of the next
    one. For others, it is a network that predicts their change. What is random never stops paying.

    Attributes:
        step_size: The model's. A network's optimiser is Adam.
        features: The network, over the observation and the action.
    """

    step_size: Real = field(0.003, minimum=0, kw_only=True)
    features: Features | None = features_field(kw_only=True)

    def blank(self, key: Array, env: Env) -> Any:
        shown, actions = env.observation_space, env.action_space
        if isinstance(shown, FiniteSpace):
            if self.features is not None:
                raise InputError(
                    "For finitely many observations, the model is a table of no features."
                )
            return jnp.zeros((shown.n, getattr(actions, "n", 1), _CODE_LENGTH))
        scaling = (Scaled() if getattr(shown, "is_bounded", False) else Identity()).build(
            key, shown
        )
        size, (features_key, weights_key) = scaling.size(shown), branches(key, 2)
        inputs = Box(-1, 1, (size + _action_features(actions).size(actions),))
        features = (self.features or Neural(sizes=(32,))).build(features_key, inputs)
        weights = first_weights(weights_key, features, inputs, (size,))
        return scaling, self._descent.begin((features, weights, jnp.zeros(size)))

    def pay(self, memory: Any, env: Env, steps: Transition, real: Array) -> tuple[Any, Array]:
        learn = self._by_table if eqx.is_array(memory) else self._by_network
        memory, errors = learn(memory, env, steps, real)
        return memory, self.scale * jnp.mean(errors**2, axis=1)

    def _by_table(
        self, table: Array, env: Any, steps: Transition, real: Array
    ) -> tuple[Any, Array]:
        index = jax.vmap(env.observation_space.index)
        place = index(steps.observation), _columns(env, steps)
        errors = jax.vmap(_code)(index(steps.next_observation)) - lookup(table, *place)
        # Environments in the same place share one step, which would otherwise overshoot.
        alike = (place[0][:, None] == place[0][None]) & (place[1][:, None] == place[1][None])
        shares = real / jnp.maximum((alike & real[None]).sum(axis=1), 1)
        return table.at[place].add(self.step_size * shares[:, None] * errors), errors

    def _by_network(
        self, memory: Any, env: Env, steps: Transition, real: Array
    ) -> tuple[Any, Array]:
        scaling, fit = memory
        before, after = map(jax.vmap(scaling), (steps.observation, steps.next_observation))
        inputs = jnp.hstack([before, jax.vmap(_action_features(env.action_space))(steps.action)])

        def errors(model: Any) -> Array:
            features, weights, bias = model
            return (
                after - before - jax.vmap(lambda row: affine(features, weights, bias, row))(inputs)
            )

        def loss(model: Any) -> Array:
            return jnp.mean(real[:, None] * errors(model) ** 2)

        learnt = select(real.any(), self._descent.descend(fit, loss, fit.updates), fit)
        return (scaling, learnt), errors(fit.parameters)

    @property
    def _descent(self) -> Descent:
        return Descent(optax.adam, self.step_size)


def _columns(env: Env, steps: Transition) -> Array:
    discrete = isinstance(env.action_space, Discrete)
    return steps.action if discrete else jnp.zeros(steps.reward.shape, jnp.int32)


def _action_features(space: Space) -> Features:
    return OneHot(space) if isinstance(space, Discrete) else Identity()


def _code(number: Array) -> Array:
    """Return a fixed vector of ±1 for an observation, so that a step's cost ignores their count."""
    word = jax.random.bits(
        unrolled(key_at((jnp.uint32(0), jnp.uint32(0)), 0, number)), (), jnp.uint32
    )
    return 2 * ((word >> jnp.arange(_CODE_LENGTH, dtype=jnp.uint32)) & 1).astype(float) - 1
