"""Text and digests that tell settings and code apart, alike in every process."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from jaxrl.core.constants import Constant
from jaxrl.core.kernels import abstracted, configuration
from jaxrl.core.mdp import MDP

_LONGEST = 80
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def describe(value: Any) -> str:
    """Write a setting on one line, with its numbers in full."""
    if eqx.is_array(value) and value.size <= 16:
        return str(value.tolist())
    if isinstance(value, eqx.Module) and not isinstance(value, MDP | Constant):
        plain = jax.tree.map(lambda x: x.item() if isinstance(x, np.generic) else x, value)
        text = eqx.tree_pformat(plain, width=10**6)
    elif eqx.is_array(value):
        text = eqx.tree_pformat(value)
    else:
        text = getattr(value, "__name__", None) or str(value)
    arrays = [leaf for leaf in jax.tree.leaves(value) if eqx.is_array(leaf) and leaf.ndim]
    return _ADDRESS.sub("", text) + (f" #{digest(arrays)[:8]}" if arrays else "")


def fixed_settings(thing: Any, swept: Iterable[str] = ()) -> dict[str, str]:
    """Return short text for each setting of a module, but for those at or below some paths."""

    def entries(node: Any, path: str) -> Iterator[tuple[str, str]]:
        if path in swept:
            return
        if isinstance(node, eqx.Module) and not isinstance(node, Constant):
            yield path or "the class", type(node).__name__
            node = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
        if isinstance(node, Mapping):
            for name, child in node.items():
                yield from entries(child, f"{path}.{name}".lstrip("."))
        else:
            text = describe(node)
            yield path, text if len(text) <= _LONGEST else f"{text[:40]}… #{digest([text])[:8]}"

    return dict(entries(thing, ""))


def digest(parts: Iterable[Any]) -> str:
    """Return a digest of some texts and arrays."""
    whole = hashlib.sha256()
    for part in parts:
        if not isinstance(part, str):
            if jax.dtypes.issubdtype(getattr(part, "dtype", float), jax.dtypes.prng_key):
                part = jax.random.key_data(part)
            array = np.asarray(part)
            whole.update(np.ravel(array).view(np.uint8).data)
            part = f"{array.dtype.char}{array.shape}"
        whole.update(f"{part}\0".encode())
    return whole.hexdigest()[:32]


def code_digest(function: Callable[..., Any], *arguments: Any) -> str:
    """Return a digest of what a function computes, and of the tables that it closes over.

    The text of a program would not do: it leaves out large tables, and which of its inner functions
    are written once depends on what JAX has cached. What a Python callback does is not seen.
    """
    return _code_digest(function, *abstracted(arguments), configuration())


@functools.lru_cache(maxsize=256)  # It is then as fresh as JAX's own traces of that code.
def _code_digest(function: Any, structure: Any, shapes: Any, _: Any) -> str:
    known: dict[int, str] = {}

    def of_program(jaxpr: Any) -> str:
        if id(jaxpr) not in known:
            known[id(jaxpr)] = digest(program(jaxpr))
        return known[id(jaxpr)]

    def program(jaxpr: Any) -> Iterator[Any]:
        numbers: dict[Any, str] = {}

        def variables(atoms: Iterable[Any]) -> Iterator[Any]:
            for atom in atoms:
                if isinstance(atom, Literal):
                    yield np.asarray(atom.val, getattr(atom.aval, "dtype", None))
                else:
                    yield numbers.setdefault(atom, f"{len(numbers)} {atom.aval}")
            yield ";"

        yield from variables([*jaxpr.constvars, *jaxpr.invars])
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            for name in sorted(equation.params.keys() - {"name"}):
                yield from parameter(equation.params[name])
            yield from variables([*equation.invars, *equation.outvars])
        yield from variables(jaxpr.outvars)

    def parameter(value: Any) -> Iterator[Any]:
        if isinstance(value, ClosedJaxpr | Jaxpr):
            yield from getattr(value, "consts", ())
            yield of_program(getattr(value, "jaxpr", value))
        elif isinstance(value, tuple | list):
            yield str(len(value))
            for part in value:
                yield from parameter(part)
        elif eqx.is_array(value):
            yield value
        elif not callable(value) and not hasattr(value, "call_wrapped"):
            yield _ADDRESS.sub("", repr(value))

    return digest(parameter(jax.make_jaxpr(function)(*structure.unflatten(shapes))))
