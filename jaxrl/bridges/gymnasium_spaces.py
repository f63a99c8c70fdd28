"""Gymnasium's spaces as one array each, and the way there and back."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from jaxrl.core.errors import InputError
from jaxrl.core.spaces import Box, Discrete, Space

_MAX_NUMBERED = 2**20


class Codec(NamedTuple):
    """A space of jaxrl's that stands for one of Gymnasium's."""

    space: Space
    encode: Callable[[Any], Any]  # from a member of Gymnasium's space
    decode: Callable[[np.ndarray], Any]


def codec_of(space: Any) -> Codec:
    """Keep a Box, number whatever has few enough members, and flatten the rest."""
    if isinstance(space, spaces.Box):
        dtype = float if space.dtype.kind == "f" else space.dtype
        box = Box(space.low, space.high, space.shape, dtype)
        return Codec(box, np.asarray, lambda value: np.array(value, space.dtype))
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return Codec(Discrete(space.n), lambda value: value - start, lambda n: int(n) + start)
    if not getattr(space, "is_np_flattenable", False):
        raise InputError(f"The members of {space} are no arrays of one shape. Wrap it so they are.")
    if (sizes := _sizes(space)) and math.prod(sizes) <= _MAX_NUMBERED:
        return Codec(
            Discrete(math.prod(sizes)),
            lambda value: np.ravel_multi_index(_digits(space, value), sizes),
            lambda number: _member(space, iter(np.unravel_index(number, sizes))),
        )
    flat: Any = spaces.flatten_space(space)
    return Codec(
        Box(flat.low, flat.high),
        lambda value: spaces.flatten(space, value),
        lambda value: spaces.unflatten(space, np.asarray(value, flat.dtype)),
    )


def is_continuous(space: Any) -> bool:
    """Tell whether every part of a space is a Box."""
    return (
        all(map(is_continuous, parts))
        if (parts := _parts(space))
        else isinstance(space, spaces.Box)
    )


def _parts(space: Any) -> list[Any]:
    if isinstance(space, spaces.Dict):
        return list(space.values())
    return list(space) if isinstance(space, spaces.Tuple) else []


def _sizes(space: Any) -> list[int] | None:
    """Return how many values each of a member's integers can take, if it has only integers."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return np.broadcast_to(getattr(space, "nvec", 2), space.shape).ravel().tolist()
    parts = list(map(_sizes, _parts(space)))
    return [size for part in parts for size in part or ()] if parts and all(parts) else None


def _digits(space: Any, value: Any) -> list[int]:
    if not (parts := _parts(space)):
        return np.ravel(np.asarray(value, int) - getattr(space, "start", 0)).tolist()
    values = [value[name] for name in space] if isinstance(space, spaces.Dict) else value
    return [digit for pair in zip(parts, values, strict=True) for digit in _digits(*pair)]


def _member(space: Any, digits: Any) -> Any:
    if not (parts := _parts(space)):
        taken = np.fromiter(digits, space.dtype, math.prod(space.shape)).reshape(space.shape)
        return taken + getattr(space, "start", 0)
    members = [_member(part, digits) for part in parts]
    return (
        dict(zip(space, members, strict=True)) if isinstance(space, spaces.Dict) else tuple(members)
    )
