"""Plans drawn on the grid that they move over."""

import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import RegularPolygon
from matplotlib.ticker import MaxNLocator

from jaxrl.envs import Grid, Sokoban
from jaxrl.planning.solution import Solution

_ARROWS_UP_TO, _NUMBERS_UP_TO = 40, 16  # cells along the longer side
_WALL, _NO_WAY, _ROUTE = "#3a3a3a", "#d9d9d9", "#d62728"


def grid_values(
    env: Grid, solution: Solution, *, path: Sequence[int] = (), ax: Axes | None = None
) -> Axes:
    """Colour each cell by its value, with the policy's arrows and the numbers where they fit.

    Args:
        env: The grid.
        solution: A planner's answer for `tabulate(env)`, without a horizon.
        path: States to join with a line.
        ax: Where to draw. By default, a new figure.
    """
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    values, side = np.where(env.inert, np.nan, solution.values), max(env.shape)
    ax.set_facecolor(_NO_WAY)
    image = ax.imshow(values.reshape(env.shape), cmap="viridis", interpolation="nearest")
    if np.isfinite(values).any():
        ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="optimal value")
    _draw_walls(ax, env.marked("#").reshape(env.shape))
    shades: Any = image.norm(values)
    size = min(12, 110 / side)
    for state, symbol in enumerate("".join(env.layout) if side <= _ARROWS_UP_TO else ""):
        row, column = divmod(state, env.shape[1])
        dark = np.isfinite(values[state]) and shades[state] < 0.6
        text: dict[str, Any] = {
            "color": "white" if dark else "black",
            "ha": "center",
            "va": "center",
        }
        if env.inert[state]:
            ax.text(
                column,
                row,
                symbol.strip("#."),
                weight="bold",
                size=1.3 * size,
                parse_math=False,
                **text,
            )
            continue
        if side <= _NUMBERS_UP_TO:
            ax.text(column, row + 0.3, f"{values[state]:.3g}", size=0.85 * size, **text)
            ax.text(
                column - 0.36,
                row - 0.34,
                symbol.strip(".F"),
                size=0.7 * size,
                parse_math=False,
                **text,
            )
            row -= 0.1  # type: ignore[assignment]
        if values[state] > -np.inf:
            down, right = 0.18 * np.array(env.directions[solution.actions[state]])
            tail = column - right, row - down
            ax.arrow(
                *tail,
                2 * right,
                2 * down,
                width=0.03,
                head_width=0.16,
                head_length=0.14,
                length_includes_head=True,
                color=text["color"],
                lw=0,
            )
    _draw_route(ax, path, env.shape[1], width=1.5)
    return ax


def sokoban_solution(env: Sokoban, states: np.ndarray, *, ax: Axes | None = None) -> Axes:
    """Draw a level's first position, the player's route and each push, numbered in order.

    Args:
        env: The level.
        states: The positions that a solution passes through, stacked.
        ax: Where to draw. By default, a new figure.
    """
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    cells = np.array([list(row) for row in env.level])
    _draw_walls(ax, cells == "#")
    for symbols, radius, colour in (("$*", 0.45, "#e3b778"), (".*+", 0.2, "#8fd19e")):
        for row, column in np.argwhere(np.isin(cells, list(symbols))):
            corners = 4 if "$" in symbols else 40
            ax.add_patch(
                RegularPolygon(
                    (column, row), corners, radius=radius, orientation=np.pi / 4, color=colour
                )
            )
    _draw_route(ax, states[:, 0], cells.shape[1], width=1)
    pushes: dict[tuple[int, int], list[str]] = {}
    moves = itertools.compress(itertools.pairwise(states), env.pushes(states))
    for number, (before, after) in enumerate(moves, 1):
        pushes.setdefault((after[0], 2 * after[0] - before[0]), []).append(str(number))
    for edge, numbers in pushes.items():
        tail, head = (np.array(divmod(cell, cells.shape[1])[::-1]) for cell in edge)
        aside = 0.16 * (head - tail)[::-1] * [1, -1]  # Opposite pushes get a lane each.
        middle = (tail + head) / 2 + 2 * aside
        ax.arrow(
            *tail + aside + 0.25 * (head - tail),
            *0.5 * (head - tail),
            width=0.02,
            head_width=0.1,
            length_includes_head=True,
            color="#1f4e8c",
            lw=0,
        )
        ax.text(
            middle[0],
            middle[1],
            ",".join(numbers),
            size=min(9, 80 / max(cells.shape)),
            color="#1f4e8c",
            ha="center",
            va="center",
        )
    return ax


def _draw_walls(ax: Axes, walls: np.ndarray) -> None:
    ax.imshow(np.where(walls, 1, np.nan), cmap=ListedColormap([_WALL]), interpolation="nearest")
    for axis, label in ((ax.xaxis, "column"), (ax.yaxis, "row")):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.set_label_text(label)


def _draw_route(ax: Axes, cells: Any, columns: int, width: float) -> None:
    if len(cells):
        rows, across = np.divmod(cells, columns)
        ax.plot(across, rows, color=_ROUTE, linewidth=width, alpha=0.85, zorder=1)
        ax.plot(across[0], rows[0], "o", across[-1], rows[-1], "*", color=_ROUTE, zorder=1)
