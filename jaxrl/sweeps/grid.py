"""From agents, environments and a grid or a list to every setting, with its labels."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxrl.agents.base import Agent
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.settings import replace, settings
from jaxrl.core.signatures import require_instance
from jaxrl.storage.results import Label
from jaxrl.sweeps.identity import describe

MAX_SETTINGS = 1_000_000
MAX_SEEDS = 10_000_000
ENV = "env."


class Setting(NamedTuple):
    """One cell of a grid."""

    agent: Agent
    env: Env
    labels: tuple[Label, ...]


class Grid:
    """The settings of a sweep, checked but not yet built.

    Attributes:
        agents, envs: By their labels: (name,) for those of a dict, and () for a single one.
        paths: The swept paths.
        axes, listed: As a `Layout` has them.
    """

    def __init__(self, agent: Any, env: Any, grid: Any) -> None:
        self.agents, self.envs = _named("agent", agent, Agent), _named("env", env, Env)
        self.axes = ["agent"] * (() not in self.agents) + ["env"] * (() not in self.envs)
        self.listed = None
        if isinstance(grid, Mapping | None):
            self._rows = _product(grid)
            self.paths = list(map(str, grid or ()))
            self.axes += self.paths
        else:
            self.paths, self._rows = _listed(grid)
            self.listed = self.paths
        whole_number("The number of settings", len(self), maximum=MAX_SETTINGS)

    def __len__(self) -> int:
        return len(self.agents) * len(self.envs) * len(self._rows)

    def __iter__(self) -> Iterator[Setting]:
        """Build each setting, the last axis changing fastest. Nothing is compiled."""
        varied: dict[tuple[Any, ...], Env] = {}  # Settings with one environment share the object.
        for (name, agent), (place, env) in itertools.product(
            self.agents.items(), self.envs.items()
        ):
            _point_to_env(agent, env, self.paths)
            for row in self._rows:
                changes = {
                    p: v for p, (label, v) in zip(self.paths, row, strict=True) if label is not None
                }
                of_env = {p[len(ENV) :]: changes.pop(p) for p in list(changes) if p.startswith(ENV)}
                if (identity := (place, *of_env, *map(id, of_env.values()))) not in varied:
                    varied[identity] = replace(env, of_env)
                labels = *name, *place, *(label for label, _ in row)
                yield Setting(replace(agent, changes), varied[identity], labels)


def seed_numbers(seeds: int | Iterable[int]) -> np.ndarray:
    """Return the seeds that a count or a range stands for."""
    if not isinstance(seeds, Iterable):
        return np.arange(whole_number("seeds", seeds, maximum=MAX_SEEDS))
    listed = list(itertools.islice(seeds, MAX_SEEDS + 1))
    whole_number("The number of seeds", len(listed), maximum=MAX_SEEDS)
    numbers = np.array([whole_number("A seed", seed, minimum=0) for seed in listed])
    if len(np.unique(numbers)) < len(numbers):
        raise InputError("A seed is listed twice, which would count one run as two.")
    return numbers


def values_of(path: Any, values: Any) -> list[Any]:
    """Return the values that are listed for a path."""
    listed = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    if not listed or getattr(values, "ndim", 1) == 0:
        hint = " To draw from it, use jaxrl.random_settings." * hasattr(values, "ppf")
        raise InputError(f'The grid must give a list of values for "{path}", not {values!r}.{hint}')
    if not (values := list(itertools.islice(values, MAX_SETTINGS + 1))):
        raise InputError(f'There are no values for "{path}", so the grid is empty.')
    return values


def _named(kind: str, given: Any, base: type) -> dict[tuple[str, ...], Any]:
    if not isinstance(given, Mapping):
        return {(): require_instance(given, base)}
    names = [(name,) for name, _ in _axis(kind, map(str, given))]
    return dict(zip(names, (require_instance(one, base) for one in given.values()), strict=True))


def _product(grid: Mapping[str, Any] | None) -> list[tuple[Any, ...]]:
    if grid is not None and not grid:
        raise InputError("The grid is empty. Leave it out to sweep over seeds alone.")
    axes = [_axis(path, values) for path, values in (grid or {}).items()]
    whole_number("The number of settings", math.prod(map(len, axes)), maximum=MAX_SETTINGS)
    return list(itertools.product(*axes))


def _axis(path: str, values: Any) -> list[tuple[Any, Any]]:
    axis = list(map(_labelled, values_of(path, values)))
    if (label := _repeated(label for label, _ in axis)) is not None:
        raise InputError(f'The grid lists {label} twice for "{path}".')
    return axis


def _listed(grid: Any) -> tuple[list[str], list[tuple[Any, ...]]]:
    listed = (
        list(itertools.islice(grid, MAX_SETTINGS + 1)) if isinstance(grid, Iterable) else [grid]
    )
    for setting in listed:
        if not isinstance(setting, Mapping):
            raise InputError(
                'The grid must be a dict, as {"step_size": [0.1, 0.5]}, or a list of settings, as '
                f'[{{"step_size": 0.1}}, {{"step_size": 0.5}}]. It has {setting!r}.'
            )
    if not listed:
        raise InputError("The list of settings is empty. Leave it out to sweep over seeds alone.")
    paths = list(dict.fromkeys(itertools.chain.from_iterable(listed)))
    rows = [
        tuple(_labelled(setting[path]) if path in setting else (None, None) for path in paths)
        for setting in listed
    ]
    if (labels := _repeated(tuple(label for label, _ in row) for row in rows)) is not None:
        raise InputError(f"The list has {dict(zip(paths, labels, strict=True))} twice.")
    return list(map(str, paths)), rows


def _labelled(value: Any) -> tuple[Any, Any]:
    """Return a label, and the value. A NumPy scalar becomes one that suits a static field too."""
    value = value.item() if eqx.is_array(value) and value.ndim == 0 else value
    return value if isinstance(value, numbers.Real) else describe(value), value


def _repeated(labels: Iterable[Any]) -> Any:
    seen = set()
    for label in labels:
        if label in seen:
            return label
        seen.add(label)
    return None


def _point_to_env(agent: Agent, env: Env, paths: list[str]) -> None:
    for path in paths:
        if (
            not hasattr(agent, path.split(".")[0])
            and not path.startswith(ENV)
            and path in dict(settings(env))
        ):
            name = type(agent).__name__
            raise InputError(f'{name} has no setting "{path}". Did you mean "{ENV}{path}"?')
