"""Reading users' files: transition tables, demonstrations, maps, mazes and Sokoban levels."""

import os
from pathlib import Path
from typing import Any

from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.readers import episodes, mazes, sokoban, tables

MAX_BYTES = 2**30
_EPISODES = "table of demonstrations"
_OPTIONS = {"table": {"start"}, "maze": {"start", "goal", "moves"}, "Sokoban collection": {"level"}}
_OPTIONS[_EPISODES] = {"env"}
_KINDS = {".csv": "table", ".tsv": "table", ".map": "maze"}
_KINDS |= dict.fromkeys((".xsb", ".sok"), "Sokoban collection")


def read(
    path: str | os.PathLike[str],
    *,
    start: Any = None,
    goal: Any = None,
    moves: int | None = None,
    level: int | None = None,
    env: Env | None = None,
) -> Any:
    """Return a table's `MDP` or `Demonstrations`, the `Maze` of a map, or a `Sokoban` level.

    The kind of file follows from its suffix or, for `.txt` and others, from what it holds.

    Args:
        path: A UTF-8 text file.
        start: A table's first state, by label; or a maze's, as (row, column).
        goal: A maze's goal, as (row, column).
        moves: 4 or 8, for a maze.
        level: Which level of a collection, counted from 1. By default, the first.
        env: Where demonstrations were made. It gives their labels meaning, and checks them.
    """
    path = Path(path)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    if data is None or len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
    # Other bytes do no harm in a title or a comment. Each reader refuses them where they would.
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as that, or as CSV UTF-8.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    kind = _KINDS.get(path.suffix.lower()) or _kind_of(text)
    if kind == "table" and (env is not None or episodes.has_header(text)):
        kind = _EPISODES
    options = {"start": start, "goal": goal, "moves": moves, "level": level, "env": env}
    options = {name: value for name, value in options.items() if value is not None}
    for name in sorted(options.keys() - _OPTIONS[kind]):
        raise InputError(f"{path} is a {kind}, to which {name} does not apply.")
    reader: Any = {"table": tables, _EPISODES: episodes, "maze": mazes}.get(kind, sokoban)
    return reader.parse(text, str(path), **options)


def _kind_of(text: str) -> str:
    if tables.has_header(text) or episodes.has_header(text):
        return "table"
    return "Sokoban collection" if not mazes.is_map(text) and sokoban.has_level(text) else "maze"
