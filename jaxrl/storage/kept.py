"""The final policy or state of each run: objects in memory, and stacked arrays in a file."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.constants import settled
from jaxrl.core.errors import InputError
from jaxrl.policies.base import Policy
from jaxrl.storage import policies
from jaxrl.storage.results import KEEPABLE

if TYPE_CHECKING:
    import xarray

_PART_NUMBERS = 2**26  # A NetCDF variable holds 2 GiB, and a number may take 8 bytes.

Builder = Callable[[list[Any]], Any]


class Arrays(dict[str, np.ndarray]):
    """What is left of a policy or a state without its code: its arrays, by path."""


jax.tree_util.register_pytree_with_keys(
    Arrays,
    lambda arrays: ([(jax.tree_util.DictKey(path), arrays[path]) for path in arrays], (*arrays,)),
    lambda paths, leaves: Arrays(zip(paths, leaves, strict=True)),
)


def recipe_of(tree: Any) -> dict[str, Any]:
    """Return the paths of a tree's leaves and, for a policy, how they fit together."""
    recipe: dict[str, Any] = {"paths": _paths(tree)}
    if isinstance(tree, Policy):
        recipe["policy"] = policies.described(tree, as_mould=True).to_dict()
    return recipe


def builder_of(tree: Any) -> Builder:
    """Return what makes a tree of this structure from one run's leaves."""
    structure: Any = jax.tree.structure(tree)
    return lambda leaves: settled(structure.unflatten(leaves))


def builder_from(recipe: dict[str, Any], like: Any) -> Builder:
    """Return what makes a tree from a recipe. Without its code, the tree is a dict of arrays."""
    import xarray

    if "policy" in recipe:
        description = xarray.Dataset.from_dict(recipe["policy"])
        try:
            return builder_of(policies.from_dataset(description, like, "", as_mould=True))
        except InputError:
            pass
    elif like is not None and _paths(like) == recipe["paths"]:
        return builder_of(like)
    return builder_of(Arrays.fromkeys(recipe["paths"], np.zeros(0)))


def require_match(like: Any, trees: Any, source: str) -> None:
    """Refuse a `like` that gave its code to none of the trees."""
    if like is not None and not any(type(tree) is type(like) for tree in trees):
        raise InputError(f"{source} keeps no policy or state that is built as like= is.")


def encoded(results: "xarray.Dataset") -> "xarray.Dataset":
    """Stack the trees of one structure into a part, and leave each run the number of its part."""
    for name in KEEPABLE:
        if name not in results or results[name].dtype != object:
            continue
        parts: list[list[Any]] = []
        filling: dict[Any, int] = {}
        numbers = np.full(results[name].shape, -1, np.int32)
        for place, tree in np.ndenumerate(results[name].values):
            if tree is None or isinstance(tree, float):  # xarray fills a gap with NaN.
                continue
            leaves, structure = jax.tree.flatten(tree)
            kind = structure, *((leaf.shape, leaf.dtype) for leaf in leaves)
            size = sum(leaf.size for leaf in leaves)
            if kind not in filling or len(parts[filling[kind]]) * size > _PART_NUMBERS:
                filling[kind] = len(parts)
                parts.append([])
            parts[filling[kind]].append(tree)
            numbers[place] = filling[kind]
        variables: dict[str, Any] = {}
        recipes = []
        for number, trees in enumerate(parts):
            columns = zip(*map(jax.tree.leaves, trees), strict=True)
            arrays = [
                policies.put(variables, np.stack(column), f".{name}.{number}.{path}")
                for path, column in zip(_paths(trees[0]), columns, strict=True)
            ]
            recipes.append(recipe_of(trees[0]) | {"arrays": arrays})
        variables[name] = results[name].dims, numbers, {"parts": json.dumps(recipes)}
        results = results.assign(variables)
    return results


def decoded(results: "xarray.Dataset", like: Any, source: str) -> "xarray.Dataset":
    """Undo `encoded`."""
    trees = np.empty(0, object)
    for name in KEEPABLE:
        if name not in results or "parts" not in results[name].attrs:
            continue
        numbers = results[name].values.ravel()
        trees = np.full(len(numbers), None)
        try:
            for number, recipe in enumerate(json.loads(results[name].attrs["parts"])):
                build = builder_from(recipe, like)
                columns = [policies.take(results, **array) for array in recipe["arrays"]]
                for row, place in enumerate(np.flatnonzero(numbers == number)):
                    trees[place] = build([column[row] for column in columns])
                stored = [array["name"] for array in recipe["arrays"]]
                results = results.drop_vars(stored, errors="ignore")
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{source} is damaged: {error!r}.") from error
        results[name] = results[name].dims, trees.reshape(results[name].shape)
    require_match(like, trees, source)
    return results


def plain_leaves(tree: Any) -> Any:
    """Return a tree with each random key as its raw words, which NumPy can hold."""

    def plain(leaf: Any) -> Any:
        leaf = jnp.asarray(leaf)
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return jax.random.key_data(leaf) if is_key else leaf

    return jax.tree.map(plain, tree)


def _paths(tree: Any) -> list[str]:
    paths = (path for path, _ in jax.tree.leaves_with_path(tree))
    return [jax.tree_util.keystr(path, simple=True, separator=".") for path in paths]
