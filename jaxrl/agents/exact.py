"""Policy gradients with no sampling, from a finite model."""

from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.agents.actor import ActorState, PolicyAgent
from jaxrl.core.mdp import MDP
from jaxrl.core.settings import Real, Schedule, count_field, field
from jaxrl.features import OneHot
from jaxrl.losses import natural_gradient
from jaxrl.optimisers import optimiser_field
from jaxrl.planning.evaluation import evaluate_policy, expected_return, occupancy
from jaxrl.policies.parametric import BoltzmannPolicy
from jaxrl.runner import Runner


class ExactGradient(PolicyAgent):
    """Ascends `jax.grad(expected_return)`. A schedule counts its iterations, not steps."""

    step_size: Real | Schedule = field(0.1, minimum=0, scheduled=True)

    steps_per_iteration = 0
    needs_model: ClassVar[bool] = True

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        model: Any = runner.model

        def loss(policy: Any) -> Array:
            return -expected_return(model, policy, self.discount)

        return ActorState(self.descent.descend(state.actor, loss, state.actor.updates)), runner


class ExactNaturalGradient(ExactGradient):
    """Ascends the exact gradient as the exact Fisher information measures it (Kakade, 2001).

    On a table of logits, a step adds `step_size` × A(s, a) / (1 − γ) in every state, as in Agarwal
    et al. (2021). At discount 1, it adds `step_size` × A(s, a).

    Attributes:
        damping: Added to the diagonal of the Fisher information, unless the policy is a table.
        solver_iterations: Of conjugate gradients, likewise.
    """

    optimiser: Callable[..., Any] = optimiser_field(optax.sgd)
    damping: Real = field(1e-3, minimum=0, kw_only=True)
    solver_iterations: int = count_field(20, kw_only=True)

    def iterate(self, key: Array, state: ActorState, runner: Runner) -> tuple[ActorState, Runner]:
        model: Any = runner.model
        policy = state.actor.parameters
        find = self._for_table if _is_table(policy, model) else self._by_solving
        horizon = 1 / jnp.where(self.discount < 1, 1 - self.discount, 1)
        direction = optax.tree.scale(horizon, find(policy, model))
        return ActorState(self.descent.ascend(state.actor, direction, state.actor.updates)), runner

    def _for_table(self, policy: BoltzmannPolicy, model: MDP) -> BoltzmannPolicy:
        """Use the closed form, which stays exact as the Fisher information becomes singular."""
        found = evaluate_policy(model, policy, self.discount)
        advantages = jnp.where(model.mask, found.action_values - found.values[:, None], 0)
        weights = policy.temperature.value * advantages
        return eqx.tree_at(lambda policy: policy.weights, optax.tree.zeros_like(policy), weights)

    def _by_solving(self, policy: Any, model: MDP) -> Any:
        gradient = jax.grad(lambda policy: expected_return(model, policy, self.discount))(policy)
        rows = jnp.arange(model.state_count, dtype=jnp.int32)
        seen = jax.vmap(model.observe)(rows), jax.vmap(model.action_mask)(rows)
        visits = occupancy(model, policy, self.discount).sum(axis=1)
        options = {"damping": self.damping, "iterations": self.solver_iterations}
        return natural_gradient(policy, gradient, *seen, visits, **options)


def _is_table(policy: Any, model: MDP) -> bool:
    """Tell whether row i of a policy's weights is the logits of state i, and of no other."""
    plain = type(policy) is BoltzmannPolicy and policy.bias is None
    return plain and isinstance(policy.features, OneHot) and model.shows_rows
