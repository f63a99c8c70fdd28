"""Testing an environment, an agent or a policy against its contract."""

import dataclasses
import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv
from jaxrl.core.game import FiniteGame, Positions
from jaxrl.core.keys import key_at, seed_from, unrolled
from jaxrl.core.precision import strongly_typed
from jaxrl.core.sampling import choose
from jaxrl.core.settings import settings
from jaxrl.core.signatures import require_env
from jaxrl.core.tabulation import tabulate
from jaxrl.envs import Taxi
from jaxrl.games import against
from jaxrl.policies.base import Policy
from jaxrl.rollouts import rollout
from jaxrl.runner import AGENT, POLICY, Runner
from jaxrl.training.job import count_flaws, require_agent

_STEPS = 300
_LONG_ITERATIONS = 3
_RUNS = 4


def check(thing: Env | Agent | Policy, env: Env | None = None) -> None:
    """Raise an `InputError` that says how `thing` breaks its contract, if it does.

    Beyond the shapes and dtypes that `train` checks anyway, this runs the thing, to find what
    JAX would let pass in silence: an index out of range, a masked action, a NaN, hidden state.

    Args:
        thing: An environment, an agent or a policy.
        env: Where to try an agent or a policy. By default, Taxi with its action mask.
    """
    if not isinstance(thing, Env | Agent | Policy):
        raise InputError(f"Expected an environment, an agent or a policy, not {thing!r}.")
    name, env = type(thing).__name__, Taxi(masked=True) if env is None else env
    for path, value in settings(thing):
        if isinstance(value, float) and not any(value is leaf for leaf in jax.tree.leaves(thing)):
            raise InputError(f"{name}.{path} is a real number, so it must not be static.")
    try:
        if isinstance(thing, Env):
            _check_env(thing)
        elif isinstance(thing, Agent):
            _check_agent(thing, env)
        else:
            steps = _purely(name, lambda key: rollout(thing, env, key, steps=_STEPS))()
            _refuse(name, _breaches(env, steps))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"{name} uses a traced value as a Python or NumPy one. Use jnp.where in place of if, "
            f"and jnp.asarray(table)[index]. JAX says: {str(error).splitlines()[0]}"
        ) from error


def _check_env(env: Env) -> None:
    def explore(runner: Runner, _: None) -> tuple[Runner, Transition]:
        key, mask = key_at(runner.seed, POLICY, runner.position.steps), runner.mask
        action = env.action_space.sample(key) if mask is None else choose(key, mask.astype(float))
        return runner.step(action)

    def wander(key: Array) -> Transition:
        return jax.lax.scan(explore, Runner.start(env, seed_from(key)), length=_STEPS)[1]

    require_env(env)
    if isinstance(env, FiniteEnv):
        tabulate(env)
    if isinstance(env, FiniteGame):
        tabulate(against(env) if env.replies is not None else Positions(env))
    name = type(env).__name__
    _refuse(name, _breaches(env, _purely(name, wander)()))


def _check_agent(agent: Agent, env: Env) -> None:
    class Watched(Runner):
        def step(self, action: Array, active: Any = None) -> tuple[Any, Transition]:
            runner, transition = super().step(action, active)
            shown = transition._replace(action=jnp.asarray(action))
            if agent.environments is None:
                shown = jax.tree.map(lambda leaf: leaf[None], shown)
            jax.debug.callback(seen.append, shown)
            return runner, transition

    def learn(key: Array, kind: type[Runner] = Runner) -> tuple[Array, Array]:
        def iterate(carry: tuple[Any, Runner], number: Array) -> tuple[Any, None]:
            return agent.iterate(unrolled(key_at(seed, AGENT, number)), *carry), None

        seed = seed_from(key)
        runner = dataclasses.replace(
            kind.start(agent.arena(env), seed, agent.environments), model=model
        )
        first = strongly_typed(agent.init(unrolled(key), runner.env))
        (last, runner), _ = jax.lax.scan(iterate, (first, runner), jnp.arange(iterations))
        return runner.position.steps, count_flaws(last) > count_flaws(first)

    model, stride = require_agent(agent, env), agent.steps_per_iteration
    name, seen = type(agent).__name__, list[Transition]()
    iterations = -(-_STEPS // stride) if stride else _LONG_ITERATIONS
    _purely(name, learn)
    steps, diverged = jax.jit(functools.partial(learn, kind=Watched))(jax.random.key(0))
    if stride not in (None, taken := int(steps) / iterations):
        raise InputError(
            f"{name} takes {taken:g} steps an iteration, but its steps_per_iteration is {stride}."
        )
    jax.effects_barrier()
    if seen:
        _refuse(name, _breaches(env, jax.tree.map(lambda *parts: np.stack(parts), *seen)))
    if diverged:
        raise InputError(f"The state of {name} is no longer finite after {iterations} iterations.")


def _purely(name: str, run: Callable[[Array], Any]) -> Callable[[], Any]:
    """Return what makes a batch of runs, after checking that tracing them again gives the same."""
    keys = jax.random.split(jax.random.key(0), _RUNS)
    first, second = (jax.jit(jax.vmap(functools.partial(run))).trace(keys) for _ in range(2))
    lowered = first.lower()
    # The text of a program may leave out the tables that it closes over.
    alike = eqx.tree_equal(first.jaxpr.consts, second.jaxpr.consts)
    if not alike or lowered.as_text() != second.lower().as_text():
        raise InputError(
            f"{name} gives different results for the same key. It must draw only from the keys "
            "that it is given, and keep all that changes in its state."
        )
    return lambda: lowered.compile()(keys)


@jax.jit
def _breaches(env: Env, steps: Transition) -> OrderedDict[str, tuple[Array, Array]]:
    """For each fault, return where it occurs in [runs, steps] and the values to quote."""

    def outside(space: Any, values: Array) -> tuple[Array, Array]:
        return ~jax.vmap(jax.vmap(space.contains))(values), values

    observations = jnp.concatenate([steps.observation, steps.next_observation])
    found = {
        "an observation outside the observation space": outside(
            env.observation_space, observations
        ),
        "a reward that is not finite": (~jnp.isfinite(steps.reward), steps.reward),
    }
    if steps.mask is not None:
        allowed = jnp.take_along_axis(steps.mask, steps.action[..., None], -1)[..., 0]
        found["an action outside the action space"] = outside(env.action_space, steps.action)
        found["a masked action"] = ~allowed, steps.action
    return OrderedDict(found)  # JAX would sort a plain dict.


def _refuse(name: str, breaches: dict[str, tuple[Array, Array]]) -> None:
    for fault, (occurs, values) in breaches.items():
        if np.asarray(occurs).any():
            raise InputError(f"{name} gave {fault}: {np.asarray(values)[np.asarray(occurs)][0]}.")
