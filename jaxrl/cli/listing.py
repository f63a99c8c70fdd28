"""`jaxrl list`."""

import inspect

import jaxrl
from jaxrl.cli.tables import print_table


def list_names() -> None:
    """List the environments and agents, with their settings and defaults."""
    from jaxrl.core.settings import settings

    for registry in (jaxrl.envs.registry, jaxrl.agents.registry):
        rows = []
        for name in registry:
            thing = registry.make(name)
            plain = (int, float, type(None))
            defaults = [
                f"{path}={value:g}" if isinstance(value, float) else f"{path}={value}"
                for path, value in settings(thing)
                if isinstance(value, plain)
            ]
            about = (inspect.getdoc(type(thing)) or "").splitlines()[0]
            rows.append([name, about, "\n".join(defaults)])
        print_table([registry.kind, "about", "settings"], rows, numeric=False)
