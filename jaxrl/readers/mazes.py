"""Moving AI maps and mazes drawn in text."""

import itertools
import re
import textwrap
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.envs import Maze

# On a map, G is ground and S is swamp. Water cannot be entered from land, so it counts as a wall.
_MAP_CELLS = dict.fromkeys(".GS", ".") | dict.fromkeys("@OTW", "#")
_MAZE_CELLS = dict.fromkeys("#@+-|█X", "#") | dict.fromkeys(". \xa0", ".")
_MAZE_CELLS |= dict.fromkeys("SA", "S") | dict.fromkeys("GEB", "G")

Lines = list[tuple[int, str]]


def is_map(text: str) -> bool:
    """Tell whether the text has the header of a Moving AI map."""
    return re.search(r"(?i)(^|[\r\n])\s*(height|width)\s+\d+\s*[\r\n]", text[:4096]) is not None


def parse(text: str, name: str, **options: Any) -> Maze:
    """Return the maze of a map or a drawing."""
    lines = [(number, line.rstrip()) for number, line in enumerate(text.splitlines(), 1)]
    rows = _map_rows(lines, name) if is_map(text) else _drawn_rows(lines, name)
    try:
        return Maze(rows, **options)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _map_rows(lines: Lines, name: str) -> list[str]:
    lines = [(number, line.strip()) for number, line in lines if line]
    words = [line.lower() for _, line in lines[:50]]
    header = words[: words.index("map")] if "map" in words else []
    sizes = dict(re.findall(r"(?m)^(height|width)\s+(\d{1,9})$", "\n".join(header)))
    if len(sizes) < 2:
        raise InputError(f'{name}: a map needs lines for "height", "width" and then "map".')
    body = lines[len(header) + 1 :]
    if len(body) != int(sizes["height"]):
        raise InputError(f"{name}: the height is {sizes['height']}, but {len(body)} rows follow.")
    return _translate(body, int(sizes["width"]), _MAP_CELLS, name)


def _drawn_rows(lines: Lines, name: str) -> list[str]:
    def drawn(entry: tuple[int, str]) -> bool:
        """Whether a line is mostly cells, as a title or a note is not."""
        marks = entry[1].upper().replace(" ", "")
        walls_and_floor = sum(_MAZE_CELLS.get(mark, "S") in "#." for mark in marks)
        return 2 * walls_and_floor > len(marks) or (
            marks != "" and set(marks) <= _MAZE_CELLS.keys()
        )

    body = list(itertools.dropwhile(lambda entry: not drawn(entry), lines))
    drawing = list(itertools.takewhile(lambda entry: entry[1], body))
    if not drawing:
        raise InputError(f"{name} holds no transition table, map, maze or Sokoban level.")
    for number, _ in filter(drawn, body[len(drawing) :]):
        raise InputError(f"{name}, line {number}: the maze goes on after an empty line.")
    rows = [line for _, line in drawing]
    dotted = any("." in row for row in rows)
    # Where floor is spaces, a margin cannot be told from it, and editors trim it from row ends.
    width = max(map(len, rows))
    rows = (
        textwrap.dedent("\n".join(rows)).split("\n")
        if dotted
        else [row.ljust(width) for row in rows]
    )
    numbered = [(number, row) for (number, _), row in zip(drawing, rows, strict=True)]
    return _translate(numbered, len(rows[0]), _MAZE_CELLS, name)


def _translate(lines: Lines, width: int, cells: dict[str, str], name: str) -> list[str]:
    cells = cells | {symbol.lower(): cell for symbol, cell in cells.items()}
    for number, line in lines:
        for symbol in sorted(set(line) - cells.keys(), key=line.index):
            raise InputError(f"{name}, line {number}: {symbol!r} is no kind of cell.")
        if len(line) != width:
            raise InputError(f"{name}, line {number}: the row has {len(line)} cells, not {width}.")
    table = str.maketrans(cells)
    return [line.translate(table) for _, line in lines]
