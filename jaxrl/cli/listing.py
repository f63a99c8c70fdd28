"""`jaxrl list`."""

import dataclasses
import inspect
from typing import Any

import jaxrl
from jaxrl.cli.tables import print_table


def list_names() -> None:
    """List the environments and agents, with their settings and defaults."""
    from jaxrl.core.settings import settings

    for registry in (jaxrl.envs.registry, jaxrl.agents.registry):
        rows = []
        for name in registry:
            thing = registry.make(name)
            defaults = [
                f"{path}={_text(value)}"
                for path, value in settings(thing)
                if path.count(".") < 2 and _text(value) and not (value is None and "." in path)
            ]
            about = (inspect.getdoc(type(thing)) or "").splitlines()[0]
            rows.append([name, about, "\n".join(defaults)])
        print_table([registry.kind, "about", "settings"], rows, numeric=False)


def _text(value: Any) -> str:
    """Write a number, a word or the name of a part. Arrays and layouts get nothing."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, int | None) or (isinstance(value, str) and value.isprintable()):
        return str(value)
    return getattr(value, "__name__", type(value).__name__ * dataclasses.is_dataclass(value))
