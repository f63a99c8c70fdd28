"""Python objects that compiled code holds by number, such as a running game, and their closing."""

import atexit
import itertools
import weakref
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.precision import is_traced

_numbers = itertools.count(1)
_held: dict[int, tuple[Any, int]] = {}  # by number: the object, and how often it has been used


class Lease(NamedTuple):
    """A claim on an object at one moment. The object cannot go back, so each claim serves once."""

    number: Any  # int[]
    uses: Any  # int[]


def lease(thing: Any) -> Lease:
    """Hold an object that has a `close` method."""
    _held[number := next(_numbers)] = thing, 0
    return Lease(number, 0)


def use(claim: Lease) -> tuple[Any, Lease]:
    """Return the object, and the claim that takes the place of this one."""
    number, uses = int(claim.number), int(claim.uses)
    thing, later = _claimed(number, uses), (uses + 1) % 2**31
    _held[number] = thing, later
    return thing, Lease(number, later)


def require_current(state: Any) -> None:
    """Refuse a state whose objects have moved on."""
    for claim in _claims(state):
        _claimed(*(int(np.ravel(part)[0]) for part in claim))


def refuse_transformations(arguments: Any) -> None:
    """Make `vmap` and `grad` of these arguments fail with the reason, also around a `jit`."""
    if is_traced(arguments):
        _untransformable(jax.tree.leaves(arguments))


def release(state: Any) -> None:
    """Close the objects that a concrete state has the latest claim on."""
    for claim in _claims(state):
        _close(*jax.device_get(claim))


def release_with(state: Any) -> None:
    """Do as `release`, but only once the state itself has been dropped."""
    for claim in _claims(state):
        weakref.finalize(claim.uses, _close, *(np.array(part) for part in claim))


@jax.custom_jvp
@jax.custom_batching.custom_vmap
def _untransformable(leaves: Any) -> Any:
    return leaves


def _refuse(*_: Any) -> Any:
    raise InputError(
        "This environment runs on the host, where vmap and grad do not reach. For many runs, use "
        "jaxrl.sweep."
    )


_untransformable.defjvp(_refuse)
_untransformable.fun.def_vmap(_refuse)  # type: ignore[attr-defined]


def _claimed(number: int, uses: int) -> Any:
    thing, expected = _held.get(number, (None, None))
    if uses != expected:
        raise InputError(
            "A host environment cannot go back to an earlier state. A run on one can be resumed "
            "once, and only in the process that began it."
        )
    return thing


def _claims(state: Any) -> list[Lease]:
    leaves = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Lease))
    return [leaf for leaf in leaves if isinstance(leaf, Lease) and not is_traced(leaf)]


def _close(numbers: Array | np.ndarray, uses: Array | np.ndarray) -> None:
    for number, count in zip(np.ravel(numbers).tolist(), np.ravel(uses).tolist(), strict=True):
        if _held.get(number, (None, None))[1] == count:
            _held.pop(number)[0].close()


@atexit.register
def _close_all() -> None:
    while _held:
        _held.popitem()[1][0].close()
