"""A rollout as a film."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes

from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError, printable, whole_number
from jaxrl.core.signatures import require_env
from jaxrl.plot import style
from jaxrl.plot.scenes import scene_of

MAX_FRAMES = 10_000


def animate(
    steps: Transition,
    env: Env,
    path: str | os.PathLike[str] | None = None,
    *,
    draw: Callable[[Axes, Any], Any] | None = None,
    fps: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Animate a rollout. In a notebook, show it with `HTML(ax.animation.to_jshtml())`.

    Grids, Taxi, Sokoban, the control tasks and images have scenes of their own. Any other
    observation is drawn against time.

    Args:
        steps: What `rollout` returned, for one environment.
        env: Where it was taken.
        path: A file to write: .gif, or a video such as .mp4 if ffmpeg is installed.
        draw: Your own scene: a function of empty axes and one observation.
        fps: Frames a second. By default 4 for whole-numbered observations, and otherwise 25.
        ax: Where to draw. By default, a new figure.

    Returns:
        The axes, whose attribute `animation` holds matplotlib's `FuncAnimation`.
    """
    require_env(env)
    if not isinstance(steps, Transition) or np.ndim(steps.reward) != 1:
        raise InputError("Expected what jaxrl.rollout returns for one environment.")
    whole_number("The number of steps to animate", len(steps.reward), maximum=MAX_FRAMES)
    observations, captions = _frames(steps, env)
    is_slow = observations.dtype.kind != "f" and observations.ndim <= 2
    fps = whole_number("fps", (4 if is_slow else 25) if fps is None else fps, maximum=100)
    ax = style.new_axes(ax, 4.8, 3.8)
    move = scene_of(env.task, ax, observations) if draw is None else None

    def show(frame: int) -> list[Any]:
        if draw is not None:
            ax.clear()
            draw(ax, observations[frame])
        elif move is not None:
            move(frame)
        return [ax.set_title(captions[frame], loc="left", size="small", parse_math=False)]

    show(0)
    if figure := ax.get_figure(root=True):  # Lay it out once, or the scene would jitter.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
    assert figure is not None
    film = FuncAnimation(figure, show, len(observations), interval=1000 / fps)
    ax.animation = film  # type: ignore[attr-defined]
    if path is not None:
        film.save(Path(path), PillowWriter(fps) if Path(path).suffix.lower() == ".gif" else None)
    return ax


def _frames(steps: Transition, env: Env) -> tuple[np.ndarray, list[str]]:
    """Return each observation, the last of each episode included, and what to write above it."""
    observations, captions = [], []
    age, paid = 0, 0.0
    parts = steps.observation, steps.action, steps.reward, steps.next_observation, steps.done
    for before, action, reward, after, done in zip(*map(np.asarray, parts), strict=True):
        if age == 0:
            observations.append(before)
            captions.append("step 0")
        age, paid = age + 1, paid + reward
        name = np.round(action, 2) if steps.mask is None else env.action_labels[action]
        observations.append(after)
        captions.append(printable(f"step {age}, return {paid:.4g}, after action: {name}"))
        age, paid = (0, 0.0) if done else (age, paid)
    return np.stack(observations), captions
