"""One run, as three pure steps: begin, iterate and measure. Every driver is made of these."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.keys import Seed, key_at, seed_from, unrolled
from jaxrl.core.precision import Sum, strongly_typed
from jaxrl.core.signatures import require_alike, require_arrays, require_env, require_instance
from jaxrl.core.tabulation import tabulate
from jaxrl.games.solving import exploitability_in
from jaxrl.planning.evaluation import evaluate_in
from jaxrl.policies.fit import require_fit
from jaxrl.runner import AGENT, AGENT_INIT, INSTANCE, MAX_ENVIRONMENTS, Position, Runner
from jaxrl.training.metrics import Metrics, Truth, require_one_model


class Learning(NamedTuple):
    """What every iteration changes."""

    state: Any
    position: Position
    iterations: Array  # int[]


class Checkpoint(NamedTuple):
    """Everything that a run needs in order to go on."""

    seed: Seed
    first_seed: Seed  # It draws the environment's instance, which a new key must not change.
    learning: Learning
    last_point: tuple[Array, Array, Array]  # steps, episodes and age
    flaws: Array  # int[]: how many numbers of the first state were not finite, by design
    diverged: Array  # bool[]
    failed: Array  # bool[]: what the agent says of itself


class Job(eqx.Module):
    """What to train, and what to record."""

    agent: Agent
    env: Env
    truth: Truth
    metrics: Metrics = eqx.field(static=True)

    def begin(self, key: Array, resume: Checkpoint | None = None) -> Checkpoint:
        """Start a run, or take one up with the draws of `key`."""
        run = resume._replace(seed=seed_from(key)) if resume else _start(self.agent, self.env, key)
        names, position = dict(self.metrics), run.learning.position
        if "regret" in names and position.regret is None:
            raise InputError(
                '"regret" counts from the first step, but the earlier run left it out.'
            )
        position = position._replace(
            rewards=Sum.zero() if "reward" in names else None,
            regret=position.regret if "regret" in names else None,
        )
        return run._replace(learning=run.learning._replace(position=position))

    def runner(self, run: Checkpoint) -> Runner:
        """Rebuild a run's runner. The environment stays out of checkpoints, which are batched."""
        env = self.agent.arena(self.env).instance(key_at(run.first_seed, INSTANCE))
        return Runner(env, run.seed, run.learning.position, self.truth.model, self.truth.gaps)

    def iterate(self, runner: Runner, learning: Learning) -> Learning:
        """Let the agent iterate once."""
        runner = Runner(runner.env, runner.seed, learning.position, runner.model, runner.gaps)
        return _iterate(self.agent, runner, learning.state, learning.iterations)

    def measure(self, run: Checkpoint) -> tuple[Checkpoint, dict[str, Array]]:
        """Record a point and open the next window. From divergence on, every metric is NaN."""
        state, position, _ = run.learning
        point = position.steps, position.episodes, position.episode.age.sum(dtype=jnp.int32)
        steps, episodes, age = (new - old for new, old in zip(point, run.last_point, strict=True))
        paid = position.returns.value + position.episode.paid.value.sum()
        diverged = run.diverged | (count_flaws(state) > run.flaws) | ~jnp.isfinite(paid)
        failed = self.agent.has_failed(state)
        built_in = {
            "return": lambda: _mean(position.returns.value, episodes),
            "length": lambda: _mean(steps - age, episodes),
            "reward": lambda: position.rewards and _mean(position.rewards.value, steps),
            "regret": lambda: position.regret and position.regret.value,
            "suboptimality": lambda: self._suboptimality(state),
            "exploitability": lambda: exploitability_in(self.truth.game, self.agent.policy(state)),
            "value_error": lambda: self._value_error(state),
        }
        record = {"episodes": episodes, "steps": steps}
        for name, probe in self.metrics:
            value = built_in[name]() if probe is None else probe(self.agent, state)
            if not eqx.is_array_like(value):
                raise InputError(f'The metric "{name}" must return one array, not {type(value)}.')
            record[name] = jnp.where(diverged | failed, jnp.nan, jnp.asarray(value).astype(float))
        position = position._replace(returns=Sum.zero(), rewards=position.rewards and Sum.zero())
        learning = run.learning._replace(position=position)
        run = run._replace(learning=learning, last_point=point, diverged=diverged, failed=failed)
        return run, record

    def _value_error(self, state: Any) -> Array:
        truth: Any = self.truth
        values = self.agent.values(state)  # type: ignore[attr-defined]
        seen = jax.vmap(truth.model.observe)(jnp.arange(truth.model.state_count, dtype=jnp.int32))
        if callable(values):
            predicted = jax.vmap(values)(seen)
        else:
            predicted = jnp.asarray(values)[jax.vmap(truth.model.observation_space.index)(seen)]
        return jnp.sqrt(jnp.sum(truth.shares * (predicted - truth.values) ** 2))

    def _suboptimality(self, state: Any) -> Array:
        truth: Any = self.truth
        earned = evaluate_in(truth.regime, truth.model, self.agent.policy(state), truth.discount)
        return jnp.where(earned.converged, truth.optimum - earned.start_value, jnp.nan)


@jax.jit  # For its cache: the checks and the compiled loops all trace this.
def _iterate(agent: Agent, runner: Runner, state: Any, iterations: Array) -> Learning:
    key = unrolled(key_at(runner.seed, AGENT, iterations))
    after, runner = agent.iterate(key, state, runner)
    require_alike(f"The state of {type(agent).__name__} after an update", after, "init", state)
    return Learning(after, runner.position, iterations + 1)


@jax.jit  # Likewise.
def _start(agent: Agent, env: Env, key: Array) -> Checkpoint:
    seed, zero = seed_from(key), jnp.zeros((), jnp.int32)
    runner = Runner.start(agent.arena(env), seed, agent.environments)
    state = strongly_typed(agent.init(unrolled(key_at(seed, AGENT_INIT)), runner.env))
    learning = Learning(state, runner.position._replace(regret=Sum.zero()), zero)
    return Checkpoint(seed, seed, learning, (zero,) * 3, count_flaws(state), *jnp.zeros(2, bool))


def require_agent(agent: Any, env: Any, metrics: Metrics = (), model: Any = None) -> Any:
    """Refuse an agent and an environment that cannot be trained, by tracing alone.

    Returns:
        `model` or, if that is None and the agent needs one, the environment's.
    """
    require_instance(agent, Agent)
    require_env(env)
    require_arrays(agent)
    if agent.environments is not None:
        whole_number("environments", agent.environments, maximum=MAX_ENVIRONMENTS)
    if agent.needs_model and model is None:
        require_one_model(type(agent).__name__, env, None)
        model = tabulate(env.task)
    require_values(agent, env, model)
    _trace_job.eval_shape(without_truth(agent, env, metrics, model))
    return model


def require_values(agent: Agent, env: Env, model: Any) -> None:
    """Make the checks that depend on numbers, and not only on shapes."""
    if (discount := getattr(agent, "discount", None)) is not None:
        env.require_discount(discount)
    agent.require_suited(env, model)


def without_truth(agent: Agent, env: Env, metrics: Metrics, model: Any) -> Job:
    """Return the part of a job that users write, which can be traced before anything is solved."""
    probes = tuple(metric for metric in metrics if metric[1] is not None)
    return Job(agent, env, Truth(model), probes)


@jax.jit  # For its cache: each kind of job is traced once.
def _trace_job(job: Job) -> None:
    run = job.begin(jax.random.key(0))
    job.iterate(job.runner(run), run.learning)
    job.measure(run)
    require_fit(job.agent.policy(run.learning.state), job.env)


def _mean(amount: Array, count: Array) -> Array:
    safe = jnp.maximum(count, 1).astype(float)  # Keeps NaN out of gradients.
    return jnp.where(count > 0, amount.astype(float) / safe, jnp.nan)


def count_flaws(state: Any) -> Array:
    """Return how many numbers of a state are not finite."""
    leaves = filter(eqx.is_inexact_array, jax.tree.leaves(state))
    counts = (jnp.sum(~jnp.isfinite(leaf), dtype=jnp.int32) for leaf in leaves)
    return sum(counts, jnp.zeros((), jnp.int32))
