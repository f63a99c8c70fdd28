"""The parts of a policy that are not to be trained."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np

from jaxrl.core.precision import is_traced
from jaxrl.core.settings import field, real

Tree = TypeVar("Tree")


class Constant(eqx.Module):
    """Numbers, such as bounds or centres, that no optimiser can change. Read them as `value`.

    A gradient of zero would not be enough, because weight decay moves every leaf. So known numbers
    are no leaf at all. Traced ones have to be, and get no gradient.
    """

    _numbers: tuple[float, ...] = eqx.field(static=True)
    _shape: tuple[int, ...] = eqx.field(static=True)
    _traced: Any

    def __init__(self, value: Any) -> None:
        self._shape, self._traced = np.shape(value), value if is_traced(value) else None
        self._numbers = () if is_traced(value) else tuple(np.ravel(value).astype(float).tolist())

    @property
    def value(self) -> Any:
        """The numbers: in NumPy float64, unless they are traced."""
        if self._traced is None:
            return np.reshape(self._numbers, self._shape)[()]
        return jax.lax.stop_gradient(self._traced)

    def __repr__(self) -> str:
        return repr(self.value.tolist() if self._traced is None else self._traced)


def constant_field(default: Any = None, *, minimum: float = -math.inf, **options: Any) -> Any:
    """Declare finite numbers that are kept as a `Constant`. They may be None if the default is."""

    def convert(value: Any) -> Constant | None:
        if isinstance(value, Constant) or (value is None and default is None):
            return value
        return Constant(real(declared.name, value, minimum))

    declared = field(default, converter=convert, **options)
    return declared


def map_trained(function: Callable[..., Any], tree: Tree, *others: Any) -> Tree:
    """Do as `jax.tree.map`, but leave the constants of `tree` as they are."""

    def apply(node: Any, *rest: Any) -> Any:
        return node if _is_constant(node) else function(node, *rest)

    return jax.tree.map(apply, tree, *others, is_leaf=_is_constant)


def settled(tree: Tree) -> Tree:
    """Take the constants that were traced, and are now known, out of the leaves."""

    def settle(node: Any) -> Any:
        single = _is_constant(node) and np.shape(node.value) == node._shape
        return Constant(node.value) if single else node

    return jax.tree.map(settle, tree, is_leaf=_is_constant)


def _is_constant(node: Any) -> bool:
    return isinstance(node, Constant)
