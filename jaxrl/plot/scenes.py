"""How each environment looks. A scene draws what stays, and returns what shows frame n."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from jaxrl import envs
from jaxrl.core.env import Env
from jaxrl.envs import taxi

Move = Callable[[int], Any]
_AGENT, _THING, _GOAL, _GROUND = "#1f4e8c", "#d9903d", "#4c9f62", "#3a3a3a"


@functools.singledispatch
def scene_of(env: Env, ax: Axes, seen: np.ndarray) -> Move:
    """Show images as they are, and any other observation against time."""
    if seen.ndim == 3 or (seen.ndim == 4 and seen.shape[-1] in (1, 3)):
        frames = (
            seen
            if seen.dtype == np.uint8
            else (seen - seen.min()) / (np.ptp(seen.astype(float)) or 1)
        )
        image = ax.imshow(frames[0], cmap="gray", vmin=0, vmax=frames.max())
        ax.set_axis_off()
        return lambda frame: image.set_data(frames[frame])
    ax.plot(
        seen.reshape(len(seen), -1)[:, :10],
        lw=1,
        drawstyle="default" if seen.dtype.kind == "f" else "steps-mid",
    )
    ax.set(xlabel="frame", ylabel="observation")
    cursor = ax.axvline(0, color="black", lw=1)
    return lambda frame: cursor.set_xdata([frame, frame])


@scene_of.register
def _grid(env: envs.Grid, ax: Axes, seen: np.ndarray) -> Move:
    cells = _board(ax, env.layout)
    for row, column in np.argwhere(~np.isin(cells, list("#.F "))) if cells.size <= 2500 else ():
        ax.text(column, row, cells[row, column], ha="center", va="center", parse_math=False)
    return _pieces(ax, cells.shape, [(seen[:, None], "o", _AGENT)])


@scene_of.register
def _sokoban(env: envs.Sokoban, ax: Axes, seen: np.ndarray) -> Move:
    cells = _board(ax, env.level)
    # Every hopeless position is one state, of −1, so the last that was not stays in view.
    seen = seen[np.maximum.accumulate(np.where(seen[:, 0] < 0, 0, np.arange(len(seen))))]
    goals = np.tile(np.flatnonzero(np.isin(cells, list(".*+"))), (len(seen), 1))
    pieces = [(seen[:, 1:], "s", _THING), (goals, ".", _GOAL), (seen[:, :1], "o", _AGENT)]
    return _pieces(ax, cells.shape, pieces)


@scene_of.register
def _taxi(env: envs.Taxi, ax: Axes, seen: np.ndarray) -> Move:
    _board(ax, [" " * 5] * 5)
    rows, columns = np.divmod(taxi.WALL_TO_THE_EAST, 5)
    ax.vlines(columns + 0.5, rows - 0.5, rows + 0.5, color=_GROUND, lw=4)
    cell, passenger, destination = taxi.decode(seen[:, None])
    stands = np.array([*taxi.STANDS, -1])
    rider = np.where(stands[passenger] < 0, cell, stands[passenger])
    return _pieces(
        ax, (5, 5), [(stands[destination], "*", _GOAL), (cell, "s", _THING), (rider, ".", _AGENT)]
    )


@scene_of.register
def _cart_pole(env: envs.CartPole, ax: Axes, seen: np.ndarray) -> Move:
    ax.axhline(0, color=_GROUND, lw=1)
    base = seen[:, 0] + 0j
    tip = base + 2j * env.half_length * np.exp(-1j * seen[:, 2])
    cart = _rods(ax, [base - 0.25, base + 0.25], (-2.7, 2.7, -0.6, 1.6), _AGENT, 12)
    pole = _rods(ax, [base, tip], (-2.7, 2.7, -0.6, 1.6), _THING, 4)
    return lambda frame: (cart(frame), pole(frame))


@scene_of.register
def _pendulum(env: envs.Pendulum, ax: Axes, seen: np.ndarray) -> Move:
    tip = 1j * (seen[:, 0] + 1j * seen[:, 1])
    return _rods(ax, [0 * tip, tip], (-1.2, 1.2, -1.2, 1.2), _THING, 8)


@scene_of.register
def _acrobot(env: envs.Acrobot, ax: Axes, seen: np.ndarray) -> Move:
    ax.axhline(1, color=_GOAL, linestyle="--", lw=1)
    elbow = -1j * (seen[:, 0] + 1j * seen[:, 1])
    tip = elbow + elbow * (seen[:, 2] + 1j * seen[:, 3])
    return _rods(ax, [0 * tip, elbow, tip], (-2.2, 2.2, -2.2, 2.2), _THING, 6)


@scene_of.register
def _mountain_car(
    env: envs.MountainCar | envs.MountainCarContinuous, ax: Axes, seen: np.ndarray
) -> Move:
    road = np.linspace(env.observation_space.low[0], env.observation_space.high[0], 200)
    ax.fill_between(road, -1.2, np.sin(3 * road), color="#d9d9d9")
    ax.plot(env.goal, np.sin(3 * env.goal) + 0.1, "*", color=_GOAL, markersize=14)
    [car] = ax.plot([], [], "o", color=_AGENT, markersize=12)
    ax.set_axis_off()
    return lambda frame: car.set_data(seen[frame, :1], np.sin(3 * seen[frame, :1]) + 0.08)


def _board(ax: Axes, layout: Any) -> np.ndarray:
    cells = np.array([list(row) for row in layout])
    shades = ListedColormap(["#f2f2f2", _GROUND])
    ax.pcolormesh(
        *(np.arange(n + 1) - 0.5 for n in cells.shape[::-1]),
        cells == "#",
        cmap=shades,
        vmin=0,
        vmax=1,
        edgecolor="white",
        lw=0.5 * (cells.size <= 2500),
    )
    ax.set(aspect="equal", ylim=(len(cells) - 0.5, -0.5))
    ax.set_axis_off()
    return cells


def _pieces(ax: Axes, shape: tuple[int, ...], pieces: list[tuple[np.ndarray, str, str]]) -> Move:
    """Each kind of piece has its cells, of [frames, pieces], a marker and a colour."""
    size = max(3, min(32, 130 / shape[0], 190 / shape[1]))
    lines = [
        ax.plot([], [], marker, color=colour, markersize=size, alpha=0.9)[0]
        for _, marker, colour in pieces
    ]

    def move(frame: int) -> None:
        for line, (cells, *_) in zip(lines, pieces, strict=True):
            line.set_data(np.divmod(cells[frame][cells[frame] >= 0], shape[1])[::-1])

    return move


def _rods(ax: Axes, joints: list[np.ndarray], extent: Any, colour: str, width: float) -> Move:
    """Each joint is a complex number for each frame."""
    places = np.stack(joints, axis=1)
    [line] = ax.plot([], [], color=colour, lw=width, solid_capstyle="round")
    ax.set(aspect="equal", xlim=extent[:2], ylim=extent[2:])
    ax.set_axis_off()
    return lambda frame: line.set_data(places[frame].real, places[frame].imag)
