"""The state graph of a small model."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.planning.dynamics import Model
from jaxrl.planning.solution import Solution

MAX_STATES = 30
_EVERY_LABEL_UP_TO = 24  # arrows
_OPTIMAL, _OTHER = "#1f4e8c", "#9a9a9a"


def state_graph(mdp: MDP, solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Draw the states on a circle with their values, and an arrow for each outcome.

    The optimal actions are blue. An arrow is labelled with its action, its probability unless that
    is 1, and its reward unless that is 0. Starts are filled, and terminal states are ringed twice.
    """
    if mdp.state_count > MAX_STATES:
        raise InputError(f"{mdp} is too large to draw as a graph, which takes {MAX_STATES} states.")
    ax = plt.subplots(figsize=(7, 7), layout="constrained")[1] if ax is None else ax
    table, mask, starts, _ = Model.of(mdp)
    listing, count = table.listing(mask), mdp.state_count
    angles = np.pi - 2 * np.pi * np.arange(count) / count
    places = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    radius, size = min(0.17, 2.0 / count), min(9, 5 + 40 / count)
    text: dict[str, Any] = {"ha": "center", "va": "center", "size": size, "parse_math": False}

    for row, place in enumerate(places):
        fill = "#dbe9fb" if row in starts.state else "white"
        ax.add_patch(Circle(place, radius, facecolor=fill, edgecolor="black", zorder=3))
        if row not in listing.state:
            ax.add_patch(Circle(place, 0.9 * radius, fill=False, zorder=3))
        ax.text(
            place[0],
            place[1],
            f"{mdp.state_labels[row]}\n{solution.values[row]:.6g}",
            zorder=4,
            **text,
        )

    arrows: dict[tuple[int, int, bool], list[str]] = {}
    for state, action, after, chance, reward, _ in zip(*listing, strict=True):
        label = f"{mdp.action_labels[action]}" + f" p={chance:.2g}" * int(chance < 1)
        optimal = action == solution.actions[state]
        arrows.setdefault((state, after, optimal), []).append(
            label + f" r={reward:.6g}" * int(reward != 0)
        )
    for (state, after, optimal), labels in arrows.items():
        colour = _OPTIMAL if optimal else _OTHER
        points = _bezier(
            places[state],
            places[after],
            radius,
            wide=not optimal and (state, after, True) in arrows,
        )
        ax.plot(*points[:-1].T, color=colour, lw=1.6 if optimal else 0.7, zorder=1 + optimal)
        ax.add_patch(
            FancyArrowPatch(
                points[-3],
                points[-1],
                arrowstyle="-|>",
                mutation_scale=12,
                color=colour,
                lw=0,
                shrinkA=0,
                shrinkB=0,
            )
        )
        if optimal or len(arrows) <= _EVERY_LABEL_UP_TO:
            shown = "\n".join(labels[:3] + ["…"] * (len(labels) > 3))
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
            middle = points[len(points) // 2 if state == after else len(points) * 2 // 5]
            ax.text(
                middle[0],
                middle[1],
                shown,
                color=colour if optimal else "#555555",
                bbox=box,
                zorder=5,
                **text,
            )
    ax.set_aspect("equal")
    ax.margins(0.08)
    ax.set_axis_off()
    return ax


def _bezier(tail: np.ndarray, head: np.ndarray, radius: float, wide: bool) -> np.ndarray:
    """Return points along an arrow between two rims. It bends left, or loops outwards."""
    if np.array_equal(tail, head):
        reach, across = radius * (5 if wide else 3.2), tail[::-1] * [1, -1]
        pulls = tail + reach * (tail + 0.6 * across), tail + reach * (tail - 0.6 * across)
    else:
        step = head - tail
        bend = step[::-1] * [-1, 1] * (0.3 if wide else 0.14)
        pulls = tail + step / 3 + bend, head - step / 3 + bend
    t = np.linspace(0, 1, 200)[:, None]
    points = (
        (1 - t) ** 3 * tail + 3 * t * (1 - t) * ((1 - t) * pulls[0] + t * pulls[1]) + t**3 * head
    )
    clear = np.minimum(np.hypot(*(points - tail).T), np.hypot(*(points - head).T)) >= radius
    return points[clear]
