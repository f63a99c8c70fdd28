"""Options that several commands share, and how their text is read."""

import itertools
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.core.errors import InputError

_OPTIMISERS = ("sgd", "adam", "adamw", "adagrad", "rmsprop", "lion")

Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]
Results = Annotated[Path, typer.Argument(help="The file or the store that a sweep saved.")]
Statistic = Annotated[str, typer.Option(metavar="mean|median|iqm", help="What to take over seeds.")]


def load_results(path: Path) -> Any:
    """Return the results in a file or a store."""
    if isinstance(loaded := jaxrl.load(path), jaxrl.Policy):
        raise InputError(f"{path} holds a policy, not the results of a sweep.")
    return loaded


def assignments(texts: list[str] | None) -> dict[str, list[Any]]:
    """Read options of the form PATH=VALUE,VALUE,…."""
    found: dict[str, list[Any]] = {}
    for text in texts or ():
        path, equals, values = text.partition("=")
        path = path.strip().replace("-", "_")
        if not equals or not path:
            raise InputError(f'Expected PATH=VALUE, such as step_size=0.5, not "{text}".')
        if path in found:
            raise InputError(f'"{path}" is given twice.')
        found[path] = [
            named_value(path, value.strip()) for value in values.split(",") if value.strip()
        ]
    return found


def single_values(texts: list[str] | None) -> dict[str, Any]:
    """Read options of the form PATH=VALUE."""
    found = assignments(texts)
    for path, values in found.items():
        if len(values) != 1:
            raise InputError(f'--set gives "{path}" one value, not {len(values)}.')
    return {path: value for path, [value] in found.items()}


def output_path(given: Path | None, default: Path, force: bool) -> Path:
    """Return where to write, without replacing a file unless that is asked for."""
    if given is None:
        numbered = (default.with_stem(f"{default.stem}-{n}") for n in itertools.count(2))
        given = next(p for p in itertools.chain([default], numbered) if force or not p.exists())
    if given.is_dir():
        raise InputError(f"{given} is a folder. Name a file in it.")
    if given.exists() and not force:
        raise InputError(f"{given} already exists. Choose another name, or add --force.")
    given.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=given.parent).close()  # Fail now, not after the work is done.
    return given


def named_value(path: str, text: Any) -> Any:
    """Return the number, or the thing, that some text names at a path. Anything else stays."""
    if not isinstance(text, str):
        return text
    if text.lower() in ("true", "false", "none"):
        return json.loads(text.lower().replace("none", "null"))
    if (choices := _choices(path.rpartition(".")[2])) is not None:
        return choices.make(text)
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _choices(setting: str) -> Any:
    """Return the things that a setting can name, or None if it takes a plain value."""
    from jaxrl.core.registry import Registry

    kind = setting.removeprefix("critic_")
    if kind == "optimiser":
        import optax

        return Registry(kind, {n: partial(getattr, optax, n) for n in _OPTIMISERS})
    if kind in ("features", "inputs"):
        return jaxrl.features.registry
    if kind == "exploration":
        return Registry(kind, {"epsilon-greedy": jaxrl.EpsilonGreedy, "boltzmann": jaxrl.Boltzmann})
    if kind == "learner":
        return jaxrl.agents.registry
    if kind == "actor":
        policies = jaxrl.LinearPolicy, jaxrl.GaussianPolicy, jaxrl.BoltzmannPolicy
        return Registry(kind, dict(zip(("linear", "gaussian", "boltzmann"), policies, strict=True)))
    return None
