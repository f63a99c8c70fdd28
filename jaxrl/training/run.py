"""Training one run."""

import warnings
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
from jax import Array

from jaxrl.agents.base import Agent
from jaxrl.core.constants import settled
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.kernels import is_outermost
from jaxrl.core.leases import refuse_transformations, release_with, require_current
from jaxrl.core.mdp import MDP
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import Real
from jaxrl.core.signatures import require_alike, require_key
from jaxrl.policies.base import Policy
from jaxrl.runner import MAX_STEPS
from jaxrl.training.blocks import Signature, program
from jaxrl.training.drivers import run_traced
from jaxrl.training.job import Checkpoint, Job, require_agent
from jaxrl.training.metrics import (
    Metric,
    Truth,
    evaluated_policies,
    find_truth,
    metric_discount_of,
    named_metrics,
    with_true_values,
)
from jaxrl.training.plan import Length, Plan, make_plan


class Run(eqx.Module):
    """The result of `train`.

    Attributes:
        policy: The agent's target policy at the end.
        metrics: Each metric at each point, with the `steps` and `episodes` of each window.
        unfinished: Whether `max_steps` came before the last of its `episodes`, or the agent failed.
        checkpoint: What `train(resume=run)` goes on from.
    """

    policy: Policy
    metrics: dict[str, Array]
    unfinished: Array
    checkpoint: Checkpoint = eqx.field(repr=False)

    @property
    def state(self) -> Any:
        """The agent's state at the end."""
        return self.checkpoint.learning.state

    @property
    def diverged(self) -> Array:
        """Whether the agent's state or a reward stopped being finite."""
        return self.checkpoint.diverged

    @property
    def steps(self) -> Array:
        """The steps taken, those of resumed runs included."""
        return self.checkpoint.learning.position.steps

    @property
    def episodes(self) -> Array:
        """The episodes that ended, those of resumed runs included."""
        return self.checkpoint.learning.position.episodes


def train(
    agent: Agent,
    env: Env,
    key: Array,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    iterations: int | None = None,
    max_steps: int | None = None,
    metrics: Metric | Iterable[Metric] = ("return",),
    points: int | None = None,
    model: MDP | None = None,
    metric_discount: Real = None,
    resume: Run | None = None,
) -> Run:
    """Train one agent in one environment. This is pure, so `jit`, `vmap` and `grad` apply.

    Args:
        agent: The learner.
        env: The environment.
        key: A JAX random key, from which every draw follows.
        steps: Run for this many environment steps, rounded up to whole iterations.
        episodes: Or for this many episodes. Reverse-mode gradients need a fixed number of
            iterations, so `steps`, or `iterations` if the agent learns from whole episodes.
        iterations: Or for this many calls of `agent.iterate`.
        max_steps: Give up on `episodes` after this many steps. By default, what the time limit
            allows; without one, 10,000 for each episode and at least a million.
        metrics: What to record: "return", "length", "reward", "regret", "suboptimality",
            "value_error", "exploitability", named functions of `(agent, state)`, or a dict of such
            functions.
        points: How many times to record, evenly spread. By default 100.
        model: The exact model for the exact metrics. By default, `tabulate(env)`.
        metric_discount: Their discount. By default, the agent's.
        resume: A run to continue. With its key again, the two equal one longer run.
    """
    named = named_metrics(metrics)
    require_key(key)
    model = require_agent(agent, env, named, model)
    plan = make_plan(agent, env, Length(steps, episodes, iterations, max_steps, points))
    discount = metric_discount_of(agent, env, named, model, metric_discount)
    if resume is not None:
        _require_resumable(resume, Job(agent, env, Truth(), ()), key, plan)
    truth = find_truth(env, named, model, discount)
    job = Job(
        agent, env, with_true_values(truth, env, evaluated_policies(agent, env, named)), named
    )
    earlier = None if resume is None else resume.checkpoint
    inputs = job, key, earlier
    if not env.batchable:
        refuse_transformations(inputs)
    if not is_outermost(inputs):
        run, records, unfinished = run_traced(job, job.begin(key, earlier), plan)
    else:
        compiled = program(Signature.of(inputs, plan))
        run, records, cursor = compiled.run(jax.tree.leaves(inputs), plan)
        unfinished = cursor.point < len(plan.windows)
    release_with(run.learning.position.episode.state)
    if not is_traced(run.failed) and run.failed:
        warnings.warn(f"{type(agent).__name__} {agent.failure}.", RuntimeWarning, stacklevel=2)
    policy = settled(agent.policy(run.learning.state))
    return Run(policy, records, (unfinished | run.failed) & ~run.diverged, run)


def _require_resumable(resume: Any, job: Job, key: Array, plan: Plan) -> None:
    if not isinstance(resume, Run):
        raise InputError(f"resume= must be a result of train, not {type(resume).__name__}.")
    old, new = resume.checkpoint.learning, jax.eval_shape(Job.begin, job, key).learning
    require_alike("The state to resume", old.state, type(job.agent).__name__, new.state)
    name = type(job.env).__name__
    require_alike("The episode to resume", old.position.episode, name, new.position.episode)
    require_current(old.position.episode.state)
    if not is_traced(resume) and int(resume.steps) + plan.max_steps > 2**31 - 1:
        raise InputError(
            f"A run, with those that it resumes, may take {MAX_STEPS:,} steps at most."
        )
