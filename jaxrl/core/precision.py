"""Float64 for concrete inputs, and sums that do not stall in float32."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Result = TypeVar("Result")


def is_traced(tree: Any) -> bool:
    """Tell whether any leaf is being traced by `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def library_for(tree: Any) -> Any:
    """Return `jax.numpy` if anything is traced, and otherwise NumPy, which keeps float64."""
    return jnp if is_traced(tree) else np


def under_jit() -> bool:
    """Tell whether the caller is being traced into a program, even if its inputs are concrete."""
    return is_traced(jax.device_put(0))


def strongly_typed(tree: Any) -> Any:
    """Turn Python numbers and weakly typed arrays into arrays whose dtype a loop can rely on."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


def exactly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` in float64 and return NumPy arrays, unless an argument is traced.

    Concrete arguments are computed at once, also inside a caller's `jit`. Traced ones keep the
    caller's precision, because JAX cannot switch to float64 in the middle of a trace.
    """
    if is_traced(arguments):
        return function(*arguments)
    with jax.core.eval_context(), jax.enable_x64(True):
        result = function(*jax.tree.map(_widen, arguments))
        return jax.tree.map(lambda leaf: np.asarray(leaf)[()], result)


def _widen(leaf: Any) -> Any:
    if not eqx.is_array(leaf) or jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return leaf
    dtype = np.float64 if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf.dtype
    # JAX remembers, by identity, the float32 form of an array that a `jit` has closed over.
    return np.asarray(leaf, dtype).view()


class Sum(NamedTuple):
    """A running sum that keeps what rounding drops from each addition (Kahan, 1965)."""

    value: Array
    excess: Array

    @classmethod
    def zero(cls) -> "Sum":
        """Return the empty sum, in the default float type."""
        return cls(jnp.zeros((), float), jnp.zeros((), float))

    def add(self, amount: Array) -> "Sum":
        """Return the sum with `amount` added."""
        amount = amount - self.excess
        value = self.value + amount
        return Sum(value, (value - self.value) - amount)

    def scaled(self, factor: Array) -> "Sum":
        """Return the sum times `factor`."""
        return Sum(factor * self.value, factor * self.excess)

    def add_unbounded(self, amount: Array) -> "Sum":
        """Do as `add`, but let an infinite sum stay infinite, not turn into NaN."""
        value, excess = self.add(amount)
        return Sum(value, jnp.where(jnp.isfinite(value), excess, 0))
