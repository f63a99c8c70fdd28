"""Changing how some operations of a finished program are compiled. Its results stay the same."""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import mlir

from jaxrl.core.keys import is_threefry, rolled, unrolled

LARGE = 2**18  # bytes
_ACCESSES = ("gather", "dynamic_slice", "dynamic_update_slice", "scatter", "scatter-add")
_DRAWS = ("random_bits", "random_split", "random_fold_in")

Rule = Callable[[Any], Callable[..., Any] | None]
"""From an equation to `how(operation, *inputs)`, which is to be compiled in its place, if any."""


def unroll_draws(equation: Any) -> Callable[..., Any] | None:
    """Speed up the calls of `jax.random` in users' code.

    An environment gets JAX's own keys, since it may keep one or call `poisson`, so its hashes are
    unrolled only here. Each is then a call of its own: fused with what follows, a vector of draws
    is hashed one at a time, and XLA 0.10 can take exponential time to compile.
    """
    if equation.primitive.name not in _DRAWS:
        return None
    if is_threefry(equation.invars[0].aval):
        return _unrolled
    is_vector = equation.primitive.name == "random_bits" and equation.params["shape"]
    return _in_a_call if is_vector else None


def isolate_tables(equation: Any) -> Callable[..., Any] | None:
    """Keep a loop over large tables in one kernel, on XLA 0.12.

    That takes a kernel apart if two independent operations in it each touch 256 KiB, to run them
    side by side, and an access to one entry counts as touching the whole table. The loop then runs
    many times slower. An operation that is in a call of its own is not counted.
    """
    if equation.primitive.name not in _ACCESSES:
        return None
    table = equation.invars[0].aval
    return _in_a_call if table.size * table.dtype.itemsize >= LARGE else None


def rewritten(function: Callable[..., Any], *rules: Rule) -> Callable[..., Any]:
    """Return the function with some rules applied. It can then be compiled, but not transformed."""

    def call(*arguments: Any) -> Any:
        jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = jaxpr_as_fun(_program(jaxpr, rules))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def _program(value: Any, rules: tuple[Rule, ...]) -> Any:
    """Return a program, or a parameter of one: the same object if nothing in it is to change."""
    if isinstance(value, Jaxpr):
        equations = [_equation(equation, rules) for equation in value.eqns]
        return value if _same(equations, value.eqns) else value.replace(eqns=equations)
    if isinstance(value, ClosedJaxpr):
        inner = _program(value.jaxpr, rules)
        return value if inner is value.jaxpr else value.replace(jaxpr=inner)
    if type(value) is tuple:
        parts = tuple(_program(part, rules) for part in value)
        return value if _same(parts, value) else parts
    return value


def _equation(equation: Any, rules: tuple[Rule, ...]) -> Any:
    for rule in rules:
        if how := rule(equation):
            inner = equation.primitive, tuple(equation.params.items())
            return equation.replace(primitive=_changed, params={"how": how, "inner": inner})
    params = {name: _program(value, rules) for name, value in equation.params.items()}
    is_same = _same(params.values(), equation.params.values())
    return equation if is_same else equation.replace(params=params)


def _same(these: Any, those: Any) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))


def _unrolled(operation: Callable[..., Any], key: Any, *others: Any) -> Any:
    def draw(key: Any, *others: Any) -> Any:
        results = operation(unrolled(key), *others)
        return [part if part.dtype.name.startswith("uint") else rolled(part) for part in results]

    return _in_a_call(draw, key, *others)


def _in_a_call(operation: Callable[..., Any], *inputs: Any) -> Any:
    return set_xla_metadata(jax.jit(operation)(*inputs), inlineable="false")


def _lower(*inputs: Any, how: Callable[..., Any], inner: Any) -> Any:
    primitive, params = inner
    return how(lambda *inputs: jax.tree.leaves(primitive.bind(*inputs, **dict(params))), *inputs)


def _types(*inputs: Any, how: Callable[..., Any], inner: Any) -> Any:
    primitive, params = inner
    return jax.tree.leaves(primitive.abstract_eval(*inputs, **dict(params))[0])


_changed = Primitive("changed")
_changed.multiple_results = True
_changed.def_abstract_eval(_types)
mlir.register_lowering(_changed, mlir.lower_fun(_lower))
