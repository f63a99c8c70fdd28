"""Keeping a loop over large tables in one kernel, on XLA 0.12.

It takes a kernel apart again if two independent operations in it each touch 256 KiB, in the hope
of running them side by side. An access to one entry counts as touching the whole table, and the
loop then runs many times slower. An operation that is in a call of its own is not counted.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import mlir

LARGE = 2**18  # bytes
_ACCESSES = ("gather", "dynamic_slice", "dynamic_update_slice", "scatter", "scatter-add")


def isolating(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function with each read or write of a large table in a call of its own."""

    def rewritten(*arguments: Any) -> Any:
        jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = jaxpr_as_fun(_rewritten(jaxpr))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return rewritten


def _rewritten(value: Any) -> Any:
    """Return a program, or a parameter of one: the same object if nothing in it is to change."""
    if isinstance(value, Jaxpr):
        equations = list(map(_equation, value.eqns))
        return value if _same(equations, value.eqns) else value.replace(eqns=equations)
    if isinstance(value, ClosedJaxpr):
        inner = _rewritten(value.jaxpr)
        return value if inner is value.jaxpr else value.replace(jaxpr=inner)
    if type(value) is tuple:
        parts = tuple(map(_rewritten, value))
        return value if _same(parts, value) else parts
    return value


def _equation(equation: Any) -> Any:
    if equation.primitive.name in _ACCESSES:
        table = equation.invars[0].aval
        if table.size * table.dtype.itemsize >= LARGE:
            inner = equation.primitive, tuple(equation.params.items())
            return equation.replace(primitive=_apart, params={"inner": inner})
    params = {name: _rewritten(value) for name, value in equation.params.items()}
    return (
        equation
        if _same(params.values(), equation.params.values())
        else equation.replace(params=params)
    )


def _same(these: Any, those: Any) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))


def _in_a_call(*arguments: Any, inner: Any) -> Any:
    primitive, params = inner
    call = jax.jit(lambda *arguments: primitive.bind(*arguments, **dict(params)))
    return set_xla_metadata(call(*arguments), inlineable="false")


_apart = Primitive("apart")
_apart.def_abstract_eval(lambda *avals, inner: inner[0].abstract_eval(*avals, **dict(inner[1]))[0])
mlir.register_lowering(_apart, mlir.lower_fun(_in_a_call, multiple_results=False))
