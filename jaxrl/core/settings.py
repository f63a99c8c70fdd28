"""Settings: checked fields of a pytree, and changed copies of it by dotted path."""

import abc
import copy
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeVar

import equinox as eqx
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError, suggest, whole_number
from jaxrl.core.precision import is_traced

Tree = TypeVar("Tree")
Real = Any
"""A real number as a leaf: NumPy float64 when concrete, a JAX array when traced."""


class Configurable(eqx.Module):
    """A module whose constructor answers a misspelt setting with the nearest right one."""

    def __new__(cls, *arguments: Any, **settings: Any) -> Self:
        accepted = _parameters(cls) if settings else {}
        if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            for name in settings.keys() - accepted.keys():
                defaults = {key: parameter.default for key, parameter in accepted.items()}
                raise unknown_setting(cls.__name__, name, defaults)
        return super().__new__(cls)


class Schedule(Configurable):
    """A setting that changes as a run goes on. See `jaxrl.schedules`."""

    @property
    def counts_visits(self) -> bool:
        """Whether the schedule reads `visits`, so that an agent has to count them."""
        return False

    @property
    @abc.abstractmethod
    def extremes(self) -> tuple[Real, ...]:
        """Numbers that enclose every value of the schedule."""

    @abc.abstractmethod
    def __call__(self, step: Array, visits: Array | None = None) -> Array:
        """Return the value after `step` steps and `visits` earlier visits to the same place."""


def real(name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf) -> Real:
    """Return `value` as finite NumPy float64 within bounds. A tracer passes unchecked."""
    if is_traced(value):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a number, not {value!r}.")
    array = array.astype(np.float64)
    for number in array[~np.isfinite(array)]:
        raise InputError(f"{name} must be a finite number, not {number}.")
    for number in array[(array < minimum) | (array > maximum)]:
        if math.isinf(maximum):
            raise InputError(f"{name} must be at least {minimum:g}, not {number}.")
        raise InputError(f"{name} must be between {minimum:g} and {maximum:g}, not {number}.")
    return array[()]


def field(
    default: Any = dataclasses.MISSING,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    scheduled: bool = False,
    optional: bool = False,
    static: bool = False,
    converter: Callable[[Any], Any] | None = None,
    **options: Any,
) -> Any:
    """Declare a setting of an agent, an environment or any other `equinox.Module`.

    By default it is a real number: a leaf that sweeps, `vmap` and `grad` reach. A concrete value
    is checked and stored as NumPy float64, so it stays exact and 1, 1.0 and float32(1) compile
    once.

    Args:
        default: The value when none is given.
        minimum: The least value allowed.
        maximum: The greatest value allowed.
        scheduled: Also accept a `Schedule`.
        optional: Also accept None.
        static: Make it no leaf but a hashable constant, for what fixes a shape or a code path.
        converter: Check and convert with this function instead.
        **options: Passed on to `dataclasses.field`.
    """

    def convert(value: Any) -> Any:
        if optional and value is None:
            return None
        if scheduled and isinstance(value, Schedule):
            for extreme in value.extremes:
                real(declared.name, extreme, minimum, maximum)
            return value
        return real(declared.name, value, minimum, maximum)

    if np.ndim(default) > 0 and not static:  # Dataclasses refuse an array as a default.
        options["default_factory"] = lambda: default
    else:
        options["default"] = default
    converter = converter or (None if static else convert)
    declared = eqx.field(converter=converter, static=static, **options)
    return declared


def positive_field(default: float, **options: Any) -> Any:
    """Declare a real number above 0, such as a mass."""

    def convert(value: Any) -> Real:
        value = real(declared.name, value)
        if not is_traced(value) and np.any(value <= 0):
            raise InputError(f"{declared.name} must be above 0, not {value}.")
        return value

    declared = field(default, converter=convert, **options)
    return declared


def flag_field(default: bool, **options: Any) -> Any:
    """Declare a static choice between true and false."""

    def convert(value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{declared.name} must be true or false, not {value!r}.")
        return bool(value)

    declared = field(default, static=True, converter=convert, **options)
    return declared


def choice_field(*choices: str, **options: Any) -> Any:
    """Declare a static choice among some words, of which the first is the default."""

    def convert(value: Any) -> str:
        if value not in choices:
            raise InputError(
                f"There is no {declared.name} {value!r}. {suggest(str(value), choices)}"
            )
        return value

    declared = field(choices[0], static=True, converter=convert, **options)
    return declared


def count_field(default: int, *, minimum: int = 1, maximum: int = 2**31 - 1, **options: Any) -> Any:
    """Declare a static whole number, such as a size."""

    def convert(value: Any) -> int:
        return whole_number(declared.name, value, minimum=minimum, maximum=maximum)

    declared = field(default, static=True, converter=convert, **options)
    return declared


def replace(tree: Tree, changes: Mapping[str, Any]) -> Tree:
    """Return a checked copy of `tree` with the settings at some dotted paths changed.

    Example:
        `replace(agent, {"step_size": 0.2, "exploration.epsilon": 0.05})`
    """

    def change(node: Any, changes: Mapping[str, Any], prefix: str) -> Any:
        children = _children(node)
        changed = {path: value for path, value in changes.items() if path in children}
        nested: dict[str, dict[str, Any]] = {}
        for path, value in changes.items():
            if path not in children:
                name, _, rest = str(path).partition(".")
                if name not in children:
                    raise unknown_setting(type(tree).__name__, f"{prefix}{path}", tree)
                nested.setdefault(name, {})[rest] = value
        for name, inner in nested.items():
            changed[name] = change(changed.get(name, children[name]), inner, f"{prefix}{name}.")
        return _rebuild(node, changed)

    return change(tree, changes, "") if changes else tree


def settings(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and the value of every setting, each parent before its children."""
    for name, value in _children(tree).items():
        yield f"{prefix}{name}", value
        yield from settings(value, f"{prefix}{name}.")


def unknown_setting(owner: str, path: str, tree: Any) -> InputError:
    """Return the error for a path that `tree` does not have."""
    return InputError(f'{owner} has no setting "{path}". {suggest(path, dict(settings(tree)))}')


def require_scalars(module: Any) -> None:
    """Refuse an array in a setting whose default is one number."""
    for declared in dataclasses.fields(module) if isinstance(module, eqx.Module) else ():
        value = getattr(module, declared.name)
        if isinstance(declared.default, float) and np.ndim(value) > 0:
            raise InputError(
                f"{declared.name} must be one number, not an array of shape {np.shape(value)}. "
                "To try several, use jaxrl.sweep or jax.vmap."
            )
        require_scalars(value)


@functools.lru_cache(maxsize=256)
def _parameters(kind: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def _children(node: Any) -> Mapping[str, Any]:
    if isinstance(node, eqx.Module):
        names = (declared.name for declared in dataclasses.fields(node))
        return {name: getattr(node, name) for name in names if not name.startswith("_")}
    return node if isinstance(node, Mapping) else {}


def _rebuild(node: Any, changed: dict[str, Any]) -> Any:
    if isinstance(node, Mapping):
        return {**node, **changed}
    fields = {declared.name: declared for declared in dataclasses.fields(node)}
    parameters = _parameters(node.__class__).keys()
    if parameters <= fields.keys():
        # Through the constructor where possible, so that what it derives does not go stale.
        given = {name: getattr(node, name) for name in parameters}
        arguments = {name: changed.get(name, value) for name, value in given.items()}
        changed = _set_by_hand(node, given) | {n: v for n, v in changed.items() if n not in given}
        node = type(node)(**arguments)
        if not changed:
            return node
    node = copy.copy(node)
    for name, value in changed.items():
        converter = fields[name].metadata.get("converter")
        object.__setattr__(node, name, converter(value) if converter else value)
    for parent in type(node).__mro__:
        if check := vars(parent).get("__check_init__"):
            check(node)
    return node


def _set_by_hand(node: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that an earlier `replace` changed, and the constructor would undo."""
    others = {name: value for name, value in _children(node).items() if name not in arguments}
    usual = _children(type(node)(**arguments)) if others else {}
    return {
        name: value
        for name, value in others.items()
        if not is_traced(usual[name])
        and (is_traced(value) or not eqx.tree_equal(value, usual[name]))
    }
