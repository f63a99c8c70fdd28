"""Learning from demonstrations: the policy itself, or the reward behind it."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl import losses
from jaxrl.agents.actor import ActorState, PolicyAgent
from jaxrl.agents.gradient import GradientAgent
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import Real, Schedule, choice_field, count_field, field
from jaxrl.core.vectors import lookup
from jaxrl.demonstrations import Demonstrations
from jaxrl.features import Features
from jaxrl.features.base import features_field
from jaxrl.features.plain import usual_features
from jaxrl.optimisers import Fit
from jaxrl.planning.planners import solve
from jaxrl.policies.exploration import Boltzmann
from jaxrl.policies.tabular import ValuePolicy
from jaxrl.runner import Runner
from jaxrl.values import LinearValues, StateValues, Table


def _demonstrations(given: Any) -> Demonstrations | None:
    if isinstance(given, Transition):
        return Demonstrations.of(given)
    if not isinstance(given, Demonstrations | None):
        raise InputError(
            "demonstrations must come from jaxrl.rollout, jaxrl.read or jaxrl.Demonstrations, and "
            f"not be a {type(given).__name__}."
        )
    return given


def _require_shown(agent: Any, env: Env, model: MDP | None) -> None:
    if agent.demonstrations is None:
        raise InputError(f"{type(agent).__name__} needs demonstrations= to learn from.")
    agent.demonstrations.require_possible(env, model)


class BehaviourCloning(PolicyAgent):
    """Makes the demonstrated actions likely, for any stochastic policy (Pomerleau, 1991).

    It takes no steps, so give `iterations=`. A schedule counts those.

    Attributes:
        demonstrations: What `rollout` or `read` returned.
        batch_size: How many steps each update draws. If there are no more than that, or the policy
            has a memory, it uses them all.
    """

    step_size: Real | Schedule = field(0.03, minimum=0, scheduled=True)
    demonstrations: Any = field(None, converter=_demonstrations, kw_only=True)
    batch_size: int = count_field(1024, kw_only=True)

    steps_per_iteration = 0
    trains_memory: ClassVar[bool] = True

    def require_suited(self, env: Env, model: MDP | None) -> None:
        _require_shown(self, env, model)

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        shown, env = self.demonstrations, runner.env
        observation = jnp.asarray(shown.observation).astype(env.observation_space.dtype)
        action, done = jnp.asarray(shown.action).astype(env.action_space.dtype), shown.done
        steps = Transition(observation, shown.mask, action, done, None, None, done, done)  # type: ignore[arg-type]
        if len(done) > self.batch_size and not state.actor.parameters.has_memory:
            rows = jax.random.randint(key, (self.batch_size,), 0, len(done))
            steps = jax.tree.map(lambda leaf: lookup(leaf, rows), steps)

        def loss(policy: Any) -> Array:
            return -losses.log_probs(policy, steps).mean()

        return ActorState(self.descent.descend(state.actor, loss, state.actor.updates)), runner


class InverseState(NamedTuple):
    """What inverse learning has found. The reward function is `reward.parameters`."""

    reward: Fit
    action_values: Table  # The soft ones of the reward before its last update.


class InverseRL(GradientAgent):
    """Finds the reward whose soft-optimal policy makes the demonstrations likeliest.

    This is maximum-causal-entropy inverse reinforcement learning (Ziebart, Bagnell and Dey, 2010),
    by `jax.grad` through soft value iteration. The model's own rewards are not used. It takes no
    steps, so give `iterations=`.

    Attributes:
        demonstrations: What `rollout` or `read` returned.
        features: What the reward is linear in, such as `Lookup` or `Neural`. By default, a table.
        reward_for: "arrival" pays for the observation that a step leads to, which carries over best
            to other dynamics. "action" pays for an observation and the action taken in it.
        penalty: Times half the squared parameters, this is added to the mean loss of a step. It
            keeps the reward finite where the expert never strays.
    """

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)
    demonstrations: Any = field(None, converter=_demonstrations, kw_only=True)
    features: Features | None = features_field(kw_only=True)
    reward_for: Literal["arrival", "action"] = choice_field("arrival", "action", kw_only=True)
    penalty: Real = field(1e-6, minimum=0, kw_only=True)

    steps_per_iteration = 0
    needs_model: ClassVar[bool] = True

    def __check_init__(self) -> None:
        if not is_traced(self.discount) and self.discount == 1:
            raise InputError("Soft values, and so InverseRL, need a discount below 1.")

    def require_suited(self, env: Env, model: MDP | None) -> None:
        assert model is not None
        if not is_traced(model):
            seen = model.observation_numbers[model.mask.any(axis=1)].tolist()
            if len({*seen}) < len(seen):
                raise InputError(
                    f"InverseRL must see the state, but some of {type(env).__name__}'s look alike."
                )
        _require_shown(self, env, model)

    def init(self, key: Array, env: Env) -> InverseState:
        values, features = Table.init(env), self.features or usual_features(env.observation_space)
        kind = StateValues if self.reward_for == "arrival" else LinearValues
        return InverseState(self.descent.begin(kind.init(key, env, features)), values)

    def iterate(
        self, key: Array, state: InverseState, runner: Runner
    ) -> tuple[InverseState, Runner]:
        model: Any = runner.model
        table, shown = state.action_values, self.demonstrations
        places = (
            jax.vmap(table.space.index)(shown.observation),
            jnp.asarray(shown.action, jnp.int32),
        )
        acts = jnp.asarray(model.mask).any(axis=1)
        rows = jnp.where(acts, model.observation_numbers, table.space.n)  # Past the end is dropped.

        def loss(reward: Any) -> tuple[Array, Array]:
            soft = solve(_paying(model, reward), self.discount, temperature=1.0, tolerance=1e-3)
            logs = jnp.where(model.mask, soft.action_values - soft.values[:, None], 0)
            logs = table.array.at[rows].set(logs, mode="drop")
            size = optax.tree.norm(reward, squared=True)
            return self.penalty * size / 2 - logs[places].mean(), logs

        (value, logs), gradient = jax.value_and_grad(loss, has_aux=True)(state.reward.parameters)
        search = {"value": value, "value_fn": lambda reward: loss(reward)[0]}
        reward = self.descent.move(state.reward, gradient, state.reward.updates, **search)
        return InverseState(reward, Table(logs, None, table.space)), runner

    def policy(self, state: InverseState) -> ValuePolicy:
        return ValuePolicy(state.action_values, Boltzmann(1.0))

    def rewarded(self, state: InverseState, mdp: MDP) -> MDP:
        """Return a model with the learnt reward. Its dynamics may be other than those learnt in."""
        return _paying(mdp, state.reward.parameters)


def _paying(mdp: MDP, reward: Any) -> MDP:
    paid = jax.vmap(lambda row: reward(mdp.observe(row)))(
        jnp.arange(mdp.state_count, dtype=jnp.int32)
    )
    return mdp.with_rewards(paid if paid.ndim == 2 else lambda state, action, after: paid[after])
