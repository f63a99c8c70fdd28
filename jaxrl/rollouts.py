"""Following a policy, or a list of actions, and keeping every transition."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.keys import seed_from
from jaxrl.core.precision import is_traced
from jaxrl.core.signatures import require_env, require_key, require_member
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import require_fit
from jaxrl.runner import MAX_STEPS, Runner


def rollout(policy: Policy | Any, env: Env, key: Array, *, steps: int | None = None) -> Transition:
    """Follow a policy and return the transitions, stacked along a first axis.

    A new episode begins whenever one ends. This is pure, so `jit`, `vmap` and `grad` apply.

    Args:
        policy: A policy, or a sequence of actions to take in order.
        env: The environment.
        key: A JAX random key.
        steps: How many steps a policy takes.
    """
    require_env(env)
    require_key(key)
    if isinstance(policy, Policy):
        require_fit(policy, env)
        return _follow(policy, env, key, whole_number("steps", steps, maximum=MAX_STEPS))
    actions = jax.numpy.asarray(policy) if is_traced(policy) else np.asarray(policy)
    if actions.dtype.kind not in "iuf" or actions.ndim == 0 or len(actions) == 0:
        raise InputError(f"Expected a policy or a list of actions, not {type(policy).__name__}.")
    if steps not in (None, len(actions)):
        raise InputError(f"steps is {steps}, but there are {len(actions)} actions.")
    require_member("Each action", actions[0], env.action_space)
    transitions = _replay(actions, env, key)
    if not is_traced(transitions) and transitions.mask is not None:
        taken = actions[:, None] == np.arange(transitions.mask.shape[1])
        for step in np.flatnonzero(~(taken & np.asarray(transitions.mask)).any(axis=1)):
            raise InputError(f"Action {actions[step]} is not allowed at step {step}.")
    return transitions


@functools.partial(jax.jit, static_argnums=3)
def _follow(policy: Policy, env: Env, key: Array, steps: int) -> Transition:
    return Runner.start(env, seed_from(key)).collect(policy, steps)[-1]


@jax.jit
def _replay(actions: Array, env: Env, key: Array) -> Transition:
    return lax.scan(Runner.step, Runner.start(env, seed_from(key)), actions)[1]
