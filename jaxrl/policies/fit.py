"""Whether a policy suits an environment."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.signatures import require_member
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.features.base import Features
from jaxrl.policies.base import Policy
from jaxrl.policies.continuous import Deterministic
from jaxrl.policies.distributions import Categorical


def require_fit(policy: Any, env: Env) -> None:
    """Refuse a policy that was made for other spaces. JAX would clamp its lookups silently."""
    if not isinstance(policy, Policy):
        raise InputError(f"Expected a jaxrl.Policy, not {type(policy).__name__}.")
    name, shown, actions = type(env).__name__, env.observation_space, env.action_space
    for part in jax.tree.leaves(policy, is_leaf=lambda node: hasattr(node, "space")):
        known = getattr(part, "space", None)
        if isinstance(known, FiniteSpace):
            sizes_differ = isinstance(shown, FiniteSpace) and shown.n != known.n
            if sizes_differ or (shown.shape, shown.dtype) != (known.shape, known.dtype):
                raise InputError(f"The policy observes {known}, but {name} shows {shown}.")

    def act(policy: Policy) -> tuple[Any, Any]:
        observation = jnp.zeros(shown.shape, shown.dtype)
        for part in jax.tree.leaves(policy, is_leaf=lambda node: isinstance(node, Features)):
            if isinstance(part, Features):
                part.build(jax.random.key(0), shown)
        policy.build(jax.random.key(0), env)
        distribution = policy.recall(policy.initial_memory(), observation)[1]
        return distribution, distribution.mode()

    distribution, action = jax.eval_shape(act, policy)
    require_member("The policy's action", action, actions)
    if isinstance(distribution, Categorical):
        count = len(distribution.probabilities)
        if actions != Discrete(count):
            raise InputError(f"The policy chooses among {count} actions, but {name} has {actions}.")


def is_certain(policy: Policy, env: Env) -> bool:
    """Tell whether a policy returns `Deterministic` distributions."""
    shown = env.observation_space
    observation = jax.ShapeDtypeStruct(shown.shape, shown.dtype)
    choice = jax.eval_shape(
        lambda seen: policy.recall(policy.initial_memory(), seen)[1], observation
    )
    return isinstance(choice, Deterministic)
