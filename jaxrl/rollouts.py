"""Following a policy, or a list of actions, and keeping every transition."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.kernels import call_as_loop
from jaxrl.core.keys import seed_from
from jaxrl.core.leases import refuse_transformations, release
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import Real, real
from jaxrl.core.signatures import require_env, require_key, require_member
from jaxrl.policies.base import Policy
from jaxrl.policies.fit import require_fit
from jaxrl.policies.rule import RulePolicy
from jaxrl.returns import discounted_return
from jaxrl.runner import MAX_ENVIRONMENTS, MAX_STEPS, Runner

_NARROW = 256  # With more environments, each operation is worth a task of its own.
_PIECE = 2048


def rollout(
    policy: Policy | Any,
    env: Env,
    key: Array,
    *,
    steps: int | None = None,
    environments: int | None = None,
) -> Transition:
    """Follow a policy and return the transitions, stacked along a first axis.

    A new episode begins whenever one ends. This is pure, so `jit`, `vmap` and `grad` apply.

    Args:
        policy: A policy, or a sequence of actions to take in order.
        env: The environment.
        key: A JAX random key.
        steps: How many steps a policy takes.
        environments: Run a policy in this many side by side, along a second axis.
    """
    _require_inputs(policy, env, key)
    if isinstance(policy, Policy):
        require_fit(policy, env)
        if environments is not None:
            environments = whole_number("environments", environments, maximum=MAX_ENVIRONMENTS)
        steps = whole_number("steps", steps, maximum=MAX_STEPS // (environments or 1))
        follow, narrow = _following(steps, environments)
        transitions, state = call_as_loop(follow, policy, env, key, one_kernel=narrow)
        release(state)
        if isinstance(policy, RulePolicy):
            _require_allowed(transitions.action, transitions)
        return transitions
    if environments is not None:
        raise InputError("environments= goes with a policy, not with a list of actions.")
    actions = jax.numpy.asarray(policy) if is_traced(policy) else np.asarray(policy)
    if actions.dtype.kind not in "iuf" or actions.ndim == 0 or len(actions) == 0:
        raise InputError(f"Expected a policy or a list of actions, not {type(policy).__name__}.")
    if steps not in (None, len(actions)):
        raise InputError(f"steps is {steps}, but there are {len(actions)} actions.")
    require_member("Each action", actions[0], env.action_space)
    transitions, state = _replay(actions, env, key)
    release(state)
    _require_allowed(actions, transitions)
    return transitions


def episode_returns(
    policy: Policy, env: Env, key: Array, *, episodes: int = 100, discount: Real = 1.0
) -> Array:
    """Return what a policy earns in each of some episodes: float[episodes].

    This is pure, and its `jax.grad` is the pathwise gradient. The environment needs a time limit.
    """
    _require_inputs(policy, env, key)
    require_fit(policy, env)
    episodes = whole_number("episodes", episodes, maximum=MAX_ENVIRONMENTS)
    returns, state = _earn(policy, env.task, key, real("discount", discount, 0, 1), episodes)
    release(state)
    return returns


def _require_inputs(policy: Any, env: Env, key: Array) -> None:
    require_env(env)
    require_key(key)
    if not env.batchable:
        refuse_transformations((policy, env, key))


def _require_allowed(actions: Any, transitions: Transition) -> None:
    if not is_traced(transitions) and transitions.mask is not None:
        actions, masks = np.asarray(actions), np.asarray(transitions.mask)
        taken = actions[..., None] == np.arange(masks.shape[-1])
        for place in np.argwhere(~(taken & masks).any(axis=-1)):
            raise InputError(f"Action {actions[tuple(place)]} is not allowed at step {place[0]}.")


@functools.partial(jax.jit, static_argnums=4)
def _earn(policy: Policy, env: Env, key: Array, discount: Real, episodes: int) -> Any:
    runner, steps, _ = Runner.start(env, seed_from(key), episodes).collect_episodes(policy)
    return discounted_return(steps.reward, discount), runner.position.episode.state


@functools.lru_cache(maxsize=64)
def _following(steps: int, environments: int | None) -> tuple[Callable[..., Any], bool]:
    """Return what follows a policy, and whether its loop should be one kernel."""
    # XLA 0.12 runs a loop as one kernel only if what it writes is small, so write in pieces.
    narrow = (environments or 1) <= _NARROW
    pieces = -(-steps * (environments or 1) // _PIECE) if narrow else 1
    length = -(-steps // pieces)

    def piece(policy: Policy, carry: tuple[Runner, Any], _: None) -> tuple[Any, Transition]:
        runner, memory, transitions = carry[0].collect(policy, length, carry[1])
        return (runner, memory), transitions

    @jax.jit
    def follow(policy: Policy, env: Env, key: Array) -> tuple[Transition, Any]:
        runner = Runner.start(env, seed_from(key), environments)
        first = runner, runner.blank_memory(policy)
        last, parts = lax.scan(functools.partial(piece, policy), first, length=-(-steps // length))
        transitions = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2)[:steps], parts)
        return transitions, last[0].position.episode.state

    return follow, narrow


@jax.jit
def _replay(actions: Array, env: Env, key: Array) -> tuple[Transition, Any]:
    runner, transitions = lax.scan(Runner.step, Runner.start(env, seed_from(key)), actions)
    return transitions, runner.position.episode.state
