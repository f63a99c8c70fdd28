"""How long a run lasts, and where its points fall."""

from typing import Any, Literal, NamedTuple

import numpy as np

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.runner import MAX_STEPS

Unit = Literal["step", "episode", "iteration"]
DEFAULT_POINTS = 100
MAX_POINTS = 10_000_000


class Length(NamedTuple):
    """The arguments of `train` and `sweep` that say how long to run."""

    steps: Any = None
    episodes: Any = None
    iterations: Any = None
    max_steps: Any = None
    points: Any = None


class Plan(NamedTuple):
    """A checked length."""

    unit: Unit
    windows: np.ndarray  # int32[points]: how many of `counted` come before each point
    stride: int | None  # steps in an iteration, unless that varies
    max_steps: int
    positions: np.ndarray  # int32[points]: where each point falls, counted in `unit`

    @property
    def counted(self) -> Unit:
        """What the loop counts: iterations wherever their number is known."""
        return "iteration" if self.unit == "step" and self.stride else self.unit

    @property
    def ends(self) -> np.ndarray:
        """How many of `counted` there are from the start of the run to each point."""
        return np.cumsum(self.windows, dtype=np.int32)

    @property
    def is_exact(self) -> bool:
        """Whether each point falls on its position, and not at the first iteration past it."""
        return self.stride is not None and np.array_equal(self.ends * self.stride, self.positions)


def make_plans(pairs: list[tuple[Agent, Env]], length: Length) -> list[Plan]:
    """Return plans that share their positions, even if the agents' iterations differ in length."""
    plans = [make_plan(agent, env, length) for agent, env in pairs]
    if all(np.array_equal(plan.positions, plans[0].positions) for plan in plans):
        return plans
    points = min(len(plan.positions) for plan in plans)
    positions = np.cumsum(_windows(int(length.steps), points), dtype=np.int32)

    def aligned(plan: Plan) -> Plan:
        ends = -(-positions // (plan.stride or 1))
        return plan._replace(windows=np.diff(ends, prepend=0).astype(np.int32), positions=positions)

    return list(map(aligned, plans))


def make_plan(agent: Agent, env: Env, length: Length) -> Plan:
    """Check a length, and cut it into windows whose sizes differ by at most one."""
    units: tuple[Unit, ...] = ("step", "episode", "iteration")
    given = [(unit, count) for unit, count in zip(units, length, strict=False) if count is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of steps=, episodes= and iterations=.")
    [(unit, count)] = given
    count = whole_number(f"{unit}s", count, maximum=MAX_STEPS)
    if (stride := agent.steps_per_iteration) is not None:
        stride = whole_number("steps_per_iteration", stride, minimum=0)
    if stride == 0 and unit != "iteration":
        raise InputError(f"{type(agent).__name__} takes no steps, so give iterations=.")
    if unit == "episode":
        max_steps = _step_cap(env, count + (agent.environments or 1) - 1, length.max_steps)
    elif length.max_steps is not None:
        raise InputError("max_steps= caps episodes=, and goes with nothing else.")
    elif stride is None:
        max_steps = count if unit == "step" else 0  # Not known, so checked as the run goes.
    else:
        count = -(-count // stride) if unit == "step" else count
        max_steps = whole_number(
            "The number of steps", count * stride, minimum=0, maximum=MAX_STEPS
        )
    points = min(count, DEFAULT_POINTS) if length.points is None else length.points
    points = whole_number("points", points, maximum=min(count, MAX_POINTS))
    windows, scale = _windows(count, points), stride if unit == "step" and stride else 1
    return Plan(unit, windows, stride, max_steps, np.cumsum(windows, dtype=np.int32) * scale)


def _windows(count: int, points: int) -> np.ndarray:
    return (count // points + (np.arange(points) < count % points)).astype(np.int32)


def _step_cap(env: Env, episodes: int, max_steps: Any) -> int:
    if max_steps is not None:
        return whole_number("max_steps", max_steps, maximum=MAX_STEPS)
    if isinstance(env.time_limit, int):
        return min(episodes * env.time_limit, MAX_STEPS)
    return min(max(episodes * 10_000, 1_000_000), MAX_STEPS)
