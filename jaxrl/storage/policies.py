"""A policy as arrays, and a description in JSON of how they fit together.

The description can name only the classes listed here. Of any other class, and of a function, it
keeps the name, and the code comes from a policy that the caller gives.
"""

import dataclasses
import functools
import json
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxrl import features, schedules
from jaxrl.core.constants import Constant
from jaxrl.core.errors import InputError
from jaxrl.core.numbering import Numbering
from jaxrl.core.spaces import Discrete, Enumerated
from jaxrl.features.neural import Layer
from jaxrl.policies.base import Policy
from jaxrl.policies.belief import BeliefPolicy
from jaxrl.policies.composite import JointPolicy, NoisyPolicy
from jaxrl.policies.exploration import Boltzmann, EpsilonGreedy, Greedy
from jaxrl.policies.parametric import BoltzmannPolicy, GaussianPolicy, LinearPolicy
from jaxrl.policies.recurrent import RecurrentPolicy
from jaxrl.policies.rule import RulePolicy
from jaxrl.policies.tabular import RandomPolicy, TabularPolicy, TimedPolicy, ValuePolicy
from jaxrl.values import LinearValues, Table

if TYPE_CHECKING:
    import xarray

_KNOWN: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(BoltzmannPolicy, GaussianPolicy, LinearPolicy, RandomPolicy, RulePolicy),
        *(TabularPolicy, TimedPolicy, ValuePolicy, Table, LinearValues),
        *(BeliefPolicy, JointPolicy, NoisyPolicy, RecurrentPolicy, eqx.nn.GRUCell),
        *(Boltzmann, EpsilonGreedy, Greedy, Discrete, Enumerated, Layer, Constant),
        *(schedules.CountBased, schedules.Exponential, schedules.Linear),
        *(getattr(features, name) for name in features.__all__),
    )
}


def put(variables: dict[str, Any], array: Any, path: str) -> dict[str, Any]:
    """Add an array to a dataset's variables, and return the arguments for `take`."""
    array, name = np.asarray(array), f"{len(variables)}{path}".encode("ascii", "ignore").decode()
    if array.size:  # NetCDF takes an empty dimension for an unlimited one.
        stored = array if array.dtype == np.float32 else array.astype(np.float64)
        variables[name] = [f"{name}.axis_{axis}" for axis in range(array.ndim)], stored
    return {"name": name, "shape": array.shape, "dtype": array.dtype.name}


def take(dataset: "xarray.Dataset", name: str, shape: list[int], dtype: str) -> np.ndarray:
    """Return an array that `put` added."""
    stored = np.zeros(0) if 0 in shape else dataset[name].values
    return stored.reshape(shape).astype(jnp.dtype(dtype))


def to_dataset(policy: Any) -> "xarray.Dataset":
    """Return `described(policy)`, after making sure that it can be read back."""
    if not isinstance(policy, Policy):
        raise InputError(f"Expected a policy or a sweep's results, not {type(policy).__name__}.")
    dataset = described(policy)
    from_dataset(dataset, policy, "This policy")
    return dataset


def described(policy: Policy, *, as_mould: bool = False) -> "xarray.Dataset":
    """Return a dataset with a variable for each array, named by its path in the policy.

    A mould has empty leaves, for other numbers to fill.
    """
    import xarray

    policy = jax.tree.map(lambda _: np.zeros(0), policy) if as_mould else policy
    variables: dict[str, Any] = {}
    keep = functools.partial(put, variables)

    def describe(node: Any, path: str) -> Any:
        if eqx.is_array(node):
            return {"array": keep(node, path)}
        if isinstance(node, bool | int | float | str | None):
            return node
        if isinstance(node, Constant) and not (as_mould and jax.tree.leaves(node)):
            return {"constant": keep(node.value, path)}
        if isinstance(node, Numbering):
            return {"numbering": keep(node.unpack(node.words), path)}
        if isinstance(node, tuple | list):
            return [describe(part, f"{path}.{number}") for number, part in enumerate(node)]
        if isinstance(node, dict):
            return {"dict": [describe(part, path) for part in node.values()], "keys": _keys(node)}
        if not isinstance(node, eqx.Module):
            return {"code": _name(node)}
        names = [declared.name for declared in dataclasses.fields(node)]
        return {
            "class" if _KNOWN.get(_name(node)) is type(node) else "own": _name(node),
            "fields": {name: describe(getattr(node, name), f"{path}.{name}") for name in names},
        }

    return xarray.Dataset(variables, attrs={"policy": json.dumps(describe(policy, ""))})


def from_dataset(
    dataset: "xarray.Dataset", like: Policy | None, source: str, *, as_mould: bool = False
) -> Policy:
    """Rebuild a policy. The constructors check what the file holds, unless it is only a mould."""
    read = functools.partial(take, dataset)

    def borrow(name: str, like: Any) -> Any:
        if like is None or _name(like) != name:
            found = "" if like is None else f" That has {_name(like)} in its place."
            raise InputError(
                f"it needs your {name}, and no file holds code. Give like=, a policy that is built "
                f"in the same way.{found}"
            )
        return like

    def rebuild(node: Any, like: Any) -> Any:
        match node:
            case {"array": array}:
                return (
                    jnp.asarray(read(**array)) if isinstance(like, jax.Array) else read(**array)[()]
                )
            case {"constant": array}:
                return Constant(read(**array))
            case {"numbering": array}:
                return Numbering.of(read(**array))
            case {"code": name}:
                return borrow(name, like)
            case {"dict": parts, "keys": keys}:
                own = dict(zip(_keys(like or {}), like or {}, strict=True))
                return {
                    own[key]: rebuild(part, like[own[key]])
                    for key, part in zip(keys, parts, strict=True)
                }
            case {"class": name, "fields": fields}:
                parts = {n: rebuild(f, getattr(like, n, None)) for n, f in fields.items()}
                is_plain = as_mould or name == "GRUCell"  # Its constructor would draw new weights.
                return _filled(_KNOWN[name], parts) if is_plain else _KNOWN[name](**parts)
            case {"own": name, "fields": fields}:
                names = [declared.name for declared in dataclasses.fields(borrow(name, like))]
                return _filled(type(like), {n: rebuild(fields[n], getattr(like, n)) for n in names})
            case list():
                alike = isinstance(like, tuple | list) and len(like) == len(node)
                items = map(rebuild, node, like if alike else [None] * len(node))
                return getattr(type(like), "_make", type(like))(items) if alike else tuple(items)
        return node

    try:
        policy = rebuild(json.loads(dataset.attrs["policy"]), like)
    except InputError as error:
        raise InputError(f"{source} cannot be loaded: {error}") from error
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        cause = "is damaged" if like is None else "is damaged, or not built as like= is"
        raise InputError(f"{source} {cause}: {error!r}.") from error
    if not isinstance(policy, Policy):
        raise InputError(f"{source} is damaged: it describes no policy.")
    return policy


def _filled(kind: type, fields: dict[str, Any]) -> Any:
    module: Any = object.__new__(kind)
    for declared in dataclasses.fields(module):
        object.__setattr__(module, declared.name, fields[declared.name])
    return module


def _name(node: Any) -> str:
    return getattr(node, "__name__", type(node).__name__)


def _keys(mapping: dict[Any, Any]) -> list[str]:
    return list(map(repr, mapping))
