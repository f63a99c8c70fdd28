"""Checks of shapes and dtypes, made by tracing alone so that they come before any compilation."""

import textwrap
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core.env import Env, Step
from jaxrl.core.errors import InputError
from jaxrl.core.game import Game
from jaxrl.core.settings import require_scalars
from jaxrl.core.spaces import Discrete, Space


def require_key(key: Any) -> None:
    """Refuse anything but one JAX random key."""
    typed = eqx.is_array(key) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not eqx.is_array(key) or key.ndim != (0 if typed else 1):
        raise InputError(f"key must be one JAX key, such as jax.random.key(0), not {key!r}.")


def require_instance(thing: Any, kind: type) -> Any:
    """Return `thing`, unless it is not of one of jaxrl's kinds."""
    if not isinstance(thing, kind):
        hint = f" Call it: {thing.__name__}()." if isinstance(thing, type) else ""
        if hasattr(thing, "unwrapped") or hasattr(thing, "step_env"):
            hint = " jaxrl.bridges converts other libraries' environments."
        raise InputError(f"Expected a jaxrl.{kind.__name__}, not {thing!r}.{hint}")
    return thing


def require_arrays(module: Any) -> None:
    """Refuse a module with a leaf that JAX cannot trace, or with an array for one number."""
    for path, leaf in jax.tree.leaves_with_path(module):
        if not eqx.is_array_like(leaf):
            raise InputError(
                f"{type(module).__name__}{jax.tree_util.keystr(path)} is {leaf!r}, not an array. "
                "Declare it with jaxrl.field(static=True)."
            )
    require_scalars(module)


def require_member(what: str, value: Any, space: Space) -> None:
    """Refuse a value whose shape or kind of number cannot belong to `space`."""
    kinds = "iuf" if space.dtype.kind == "f" else "iub"
    require_array(what, value, space.shape, kinds, f"{space.dtype}{list(space.shape)}")


def require_array(what: str, value: Any, shape: tuple[int, ...], kinds: str, wanted: str) -> None:
    """Refuse a value that is not an array of this shape and one of these NumPy kinds."""
    if eqx.is_array_like(value) or isinstance(value, jax.ShapeDtypeStruct):
        array = jax.eval_shape(jnp.asarray, value)
        if array.shape == shape and array.dtype.kind in kinds:
            return
    raise InputError(f"{what} must be {wanted}, not {_describe(value)}.")


def require_alike(what: str, new: Any, source: str, old: Any) -> None:
    """Refuse a state whose structure, shapes or dtypes differ from those that it began with."""
    structure: Any = jax.tree.structure(new)
    if structure != jax.tree.structure(old):
        found, wanted = (textwrap.shorten(_describe(tree), 120) for tree in (new, old))
        cause = " They differ in a static setting, or further in." * (found == wanted)
        raise InputError(f"{what} is {found}, but {source} gave {wanted}.{cause}")
    for (path, after), before in zip(
        jax.tree.leaves_with_path(new), jax.tree.leaves(old), strict=True
    ):
        settled = jax.eval_shape(jnp.asarray, after)
        # A Python number takes on the dtype of whatever it meets.
        adapts = settled.weak_type and settled.dtype.kind == before.dtype.kind
        if settled.shape != before.shape or not (settled.dtype == before.dtype or adapts):
            place = jax.tree_util.keystr(path)
            raise InputError(
                f"{what} has {_describe(after)}{place and f' at {place}'}, "
                f"but {source} gave {_describe(before)}."
            )


def require_env(env: Any) -> None:
    """Refuse an environment whose methods return the wrong shapes or dtypes."""
    require_arrays(require_instance(env, Env))
    _trace_env.eval_shape(env)


@jax.jit  # For its cache: each kind of environment is traced once.
def _trace_env(env: Env) -> None:
    name, key = type(env).__name__, jax.random.key(0)
    for label in ("observation_space", "action_space"):
        if not isinstance(space := getattr(env, label), Space):
            raise InputError(f"{name}.{label} must be a jaxrl.Discrete or Box, not {space!r}.")
    env = env.instance(key)
    state, actions = jax.tree.map(jnp.asarray, env.reset(key)), env.action_space
    require_member(f"The observation of {name}", env.observe(state), env.observation_space)
    if isinstance(actions, Discrete):
        mask: Array | None = env.action_mask(state)
        require_array(f"The mask of {name}", mask, (actions.n,), "b", f"bool[{actions.n}]")
    step = env.step(key, state, jnp.zeros(actions.shape, actions.dtype))
    if not isinstance(step, tuple) or len(step) != len(Step._fields):
        raise InputError(f"{name}.step must return jaxrl.Step(state, reward, terminated).")
    require_alike(f"The state from {name}.step", step[0], "reset", state)
    require_array(f"The reward from {name}.step", step[1], (), "iuf", "one number")
    require_array(f"terminated from {name}.step", step[2], (), "b", "one bool")
    if isinstance(env, Game):
        require_array(f"{name}.player", env.player(state), (), "iu", "one integer")
        require_array(
            f"{name}.rewards", env.rewards(state), (env.players,), "iuf", "one for each player"
        )


def _describe(tree: Any) -> str:
    arrays = jax.eval_shape(lambda tree: tree, tree)
    described = jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", arrays)
    return str(described).replace("'", "")
