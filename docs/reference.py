"""Build the API reference from the docstrings: `python docs/reference.py > docs/api.md`."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any

import jaxrl
from jaxrl.sweeps.identity import describe

MODULES = [
    "agents",
    "envs",
    "features",
    "schedules",
    "rules",
    "losses",
    "games",
    "stats",
    "plot",
    "bridges",
]


def page() -> str:
    spaces = {"jaxrl": jaxrl} | {f"jaxrl.{name}": getattr(jaxrl, name) for name in MODULES}
    parts = ["# API reference", "`make docs` builds this page from the docstrings."]
    parts.append(" · ".join(f"[{name}](#{name.replace('.', '')})" for name in spaces))
    shown = set()
    for title, module in spaces.items():
        parts.append(f"## {title}")
        for name in sorted(module.__all__, key=str.casefold):
            thing = getattr(module, name)
            if callable(thing) and thing not in shown:
                shown.add(thing)
                parts += [f"### {name}", *entry(name, thing)]
    return "\n\n".join(parts) + "\n"


def entry(name: str, thing: Any) -> Iterator[str]:
    is_class = inspect.isclass(thing)
    if not (is_class and (inspect.isabstract(thing) or issubclass(thing, Exception))):
        yield f"`{name}{signature(thing)}`"
    yield markdown(thing.__doc__)
    if is_class and (bases := [base.__name__ for base in thing.__bases__ if is_ours(base)]):
        yield f"Extends {' and '.join(f'`{base}`' for base in bases)}."
    if is_class and (methods := "\n".join(members(thing))):
        yield methods


def members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        is_property = isinstance(member, property)
        function = (
            member.fget if is_property else inspect.unwrap(getattr(member, "__func__", member))
        )
        # A default, such as an optimiser, may be another library's function.
        is_own = inspect.isfunction(function) and function.__module__.startswith("jaxrl")
        if is_own and function.__doc__ and not name.startswith("_"):
            shown = name if is_property else name + signature(function)
            yield f"- `{shown}`: " + markdown(function.__doc__).replace("\n", "\n  ").replace(
                "  \n", "\n"
            )


def signature(thing: Any) -> str:
    """Write the parameters with their defaults, and without their types."""
    parts, is_open = [], True
    for name, parameter in inspect.signature(thing).parameters.items():
        if name in ("self", "cls") or name.startswith("_"):
            continue
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and is_open:
            parts.append("*")
        is_open &= not stars and parameter.kind is not parameter.KEYWORD_ONLY
        parts.append(
            stars
            + name
            + ("" if parameter.default is parameter.empty else f"={default(parameter.default)}")
        )
    return f"({', '.join(parts)})"


def default(value: Any) -> str:
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}(…)"
    text = repr(value) if isinstance(value, str) else describe(value)
    return text if len(text) <= 30 and not text.startswith("<") else "…"


def markdown(docstring: str) -> str:
    """Turn the sections of a Google docstring into lists."""

    def section(found: re.Match[str]) -> str:
        body = re.sub(r"\n {8}", " ", found[2])
        if found[1] not in ("Args", "Attributes"):
            return f"{found[1]}: {' '.join(body.split())}"
        return re.sub(r"\n {4}([^:\n]+):", r"\n- `\1`:", body).lstrip()

    pattern = r"^(Args|Attributes|Returns|Example):((?:\n {4}.*)+)"
    return re.sub(pattern, section, inspect.cleandoc(docstring), flags=re.MULTILINE)


def is_ours(base: type) -> bool:
    public = (
        getattr(module, base.__name__, None) for module in (jaxrl, *map(jaxrl.__getattr__, MODULES))
    )
    return base in public


if __name__ == "__main__":
    print(page(), end="")
