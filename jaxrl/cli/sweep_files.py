"""Reading the options of `jaxrl sweep` from a TOML file."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxrl.cli import problems
from jaxrl.cli.options import named_value
from jaxrl.core.errors import InputError, suggest

MAX_BYTES = 2**24

_NUMBER, _TEXT = ((int, float), "a number"), ((str,), "text in quotes")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "env": _TEXT,
    "agents": ((str, list, dict), "a name, a list of names, or a table for each agent"),
    "metrics": ((str, list), "a name or a list of names"),
    "seeds": ((int, str), 'a count, or a range such as "100:200"'),
    **dict.fromkeys(("grid", "set"), ((dict,), "a table of settings")),
    **dict.fromkeys(("steps", "episodes", "iterations", "max_steps", "points", "samples"), _NUMBER),
    **dict.fromkeys(("discount", "metric_discount", "moves", "level", "max_states"), _NUMBER),
    **dict.fromkeys(("start", "goal"), ((str, int, list), "a state, or [row, column]")),
    **dict.fromkeys(("keep", "store", "output"), _TEXT),
}
_SPELLINGS = {"agent": "agents", "metric": "metrics", "environment": "env"}


def read(path: Path) -> dict[str, Any]:
    """Return the options that a file gives. Its paths start from its own folder."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    try:
        options = _options(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    options.setdefault("store", path.with_suffix(".store").name)
    files = ["store", "output"] + ["env"] * problems.is_file(options["env"], path.parent)
    return options | {
        name: str(path.parent / Path(options[name]).expanduser())
        for name in files
        if name in options
    }


def _options(document: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in document.items():
        name = _SPELLINGS.get(key, key.replace("-", "_"))
        if name not in _KINDS:
            raise InputError(f'There is no option "{key}". {suggest(key, _KINDS)}')
        if name in options:
            raise InputError(f'"{name}" is given twice.')
        if type(value) not in _KINDS[name][0]:
            raise InputError(f"{key} must be {_KINDS[name][1]}, not {value!r}.")
        options[name] = (
            [value] if name in ("agents", "metrics") and isinstance(value, str) else value
        )
    for name in ("env", "agents"):
        if not options.get(name):
            raise InputError(
                f'It gives no {name}. Begin it with env = "taxi" and agents = ["sarsa"].'
            )
    for name in ("agents", "metrics"):
        if isinstance(listed := options.get(name), list) and {*map(type, listed)} - {str}:
            raise InputError(f"{name} must be {_KINDS[name][1]}, not {listed!r}.")
    if isinstance(options["agents"], dict):
        options["agents"] = {
            label: _agent(label, table) for label, table in options["agents"].items()
        }
    options["set"] = {
        path: named_value(path, x) for path, x in _settings(options.get("set", {})).items()
    }
    options["grid"] = {
        path: [
            named_value(path, value) for value in (values if isinstance(values, list) else [values])
        ]
        for path, values in _settings(options.get("grid", {})).items()
    }
    return options


def _agent(label: str, table: Any) -> tuple[str, dict[str, Any]]:
    """Return the name of an agent that has a table of its own, and its settings."""
    if not isinstance(table, dict):
        raise InputError(f'Expected a table, [agents."{label}"], not {table!r}.')
    settings = {path: named_value(path, value) for path, value in _settings(table).items()}
    return str(settings.pop("name", label)), settings


def _settings(table: dict[str, Any]) -> dict[str, Any]:
    """Join nested keys into paths, so that a.b = 1 and "a.b" = 1 are the same."""

    def entries(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            path = prefix + key.replace("-", "_")
            yield from entries(value, f"{path}.") if isinstance(value, dict) else [(path, value)]

    settings: dict[str, Any] = {}
    for path, value in entries(table, ""):
        if path in settings:
            raise InputError(f'"{path}" is given twice.')
        if path in ("seeds", "steps", "episodes", "iterations", "points", "metrics", "samples"):
            raise InputError(f'"{path}" is an option of the sweep, so it goes above any [table].')
        settings[path] = value
    return settings
