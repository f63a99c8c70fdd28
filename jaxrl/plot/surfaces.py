"""Learnt values over two entries of the observation."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.signatures import require_env
from jaxrl.core.spaces import Box
from jaxrl.envs import Grid
from jaxrl.plot import style
from jaxrl.policies.base import Policy


def value_surface(
    values: Any,
    env: Env,
    *,
    entries: tuple[int, int] = (0, 1),
    at: Any = None,
    limits: Sequence[tuple[float, float]] | None = None,
    resolution: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """Colour the value over a plane of observations, or over a grid's cells. 3D axes get a relief.

    Args:
        values: A function of one observation, such as `agent.values(run.state)`; or the policy of
            an agent that learns action values. Of several values, the greatest is drawn.
        env: Whose observations they are.
        entries: Which two entries of the observation vary.
        at: The observation that gives the others. By default, the middle of their bounds, or 0.
        limits: The range of each of the two. By default, their bounds.
        resolution: The points along each side.
        ax: Where to draw. By default, a new figure.
    """
    require_env(env)
    function = getattr(values, "action_values", values)
    if isinstance(function, Policy) or not callable(function):
        raise InputError(
            f"Expected a function from an observation to its value, not a {type(values).__name__}. "
            "Those of a policy learner are run.state.critic.parameters."
        )
    if isinstance(env.task, Grid):
        rows, columns = env.task.shape
        across, up = np.meshgrid(np.arange(columns), np.arange(rows))
        observations, names, hidden = up * columns + across, ["column", "row"], env.task.inert
    else:
        size = whole_number("resolution", resolution, minimum=2, maximum=2000)
        observations, (across, up) = _plane(env, entries, at, limits, size)
        names, hidden = [_entry_names(env)[entry] for entry in entries], np.array(False)
    flat = observations.reshape(across.size, *observations.shape[2:]).astype(
        env.observation_space.dtype
    )
    heights = jax.jit(jax.vmap(lambda observation: jnp.max(function(observation))))(flat)
    heights = np.where(hidden, np.nan, heights).reshape(across.shape)
    ax = style.new_axes(ax, 5.6, 4.2)
    if ax.name == "3d":
        ax.plot_surface(across, up, heights, cmap="viridis", rcount=60, ccount=60)  # type: ignore[attr-defined]
        ax.set(zlabel="value")
        ax.locator_params(nbins=4)
    else:
        shades = ax.pcolormesh(across, up, heights, cmap="viridis", rasterized=True)
        ax.figure.colorbar(shades, ax=ax, label="value")
        if isinstance(env.task, Grid):
            ax.set(aspect="equal", ylim=(rows - 0.5, -0.5), facecolor="#3a3a3a")
            ax.locator_params(integer=True)
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def _plane(env: Env, entries: Any, at: Any, limits: Any, size: int) -> tuple[np.ndarray, Any]:
    space = env.observation_space
    if not isinstance(space, Box) or len(space.shape) != 1 or space.shape[0] < 2:
        raise InputError(
            f"A surface needs a grid, or observations that are vectors, and {type(env).__name__} "
            f"shows {space}."
        )
    if len({*entries}) != 2 or not {*entries} <= {*range(space.shape[0])}:
        raise InputError(
            f"entries must be two of the numbers below {space.shape[0]}, not {entries}."
        )
    bounds = np.stack([space.low, space.high], axis=1)
    limits = bounds[list(entries)] if limits is None else np.asarray(limits, float)
    if limits.shape != (2, 2) or not np.isfinite(limits).all():
        raise InputError(f"Give limits= a finite range for each entry, not {limits.tolist()}.")
    if at is None:
        at = np.where(np.isfinite(bounds).all(axis=1, keepdims=True), bounds, 0).mean(axis=1)
    if np.shape(at) != space.shape:
        raise InputError(f"at must be an observation, of shape {space.shape}, not {np.shape(at)}.")
    mesh = np.meshgrid(*(np.linspace(low, high, size) for low, high in limits))
    observations = np.tile(np.asarray(at, float), (size, size, 1))
    observations[..., list(entries)] = np.stack(mesh, axis=-1)
    return observations, mesh


def _entry_names(env: Env) -> list[str]:
    """Name the entries after the state's fields, if the observation has one for each."""
    state, [count] = jax.eval_shape(env.reset, jax.random.key(0)), env.observation_space.shape
    if (
        len(fields := getattr(state, "_fields", ()))
        == count
        == sum(x.size for x in jax.tree.leaves(state))
    ):
        return [name.replace("_", " ") for name in fields]
    return [f"entry {number}" for number in range(count)]
