"""Collections of Sokoban levels: XSB, SOK and Boxoban."""

import itertools
import re
from collections.abc import Iterator

from jaxrl.core.errors import InputError, whole_number
from jaxrl.envs import Sokoban
from jaxrl.envs.sokoban import SYMBOLS

_ALIASES = str.maketrans("-_\xa0pPbB", "   @+$*")
_RUN = re.compile(r"(\d{1,3})(\([^()]*\)|[^\d()])")

Level = list[tuple[int, str]]


def has_level(text: str) -> bool:
    """Tell whether the text holds a board with a player and a box."""
    boards = ("".join(row for _, row in level) for level in _levels(text))
    return any(
        re.search("[@+]", board) and "$" in board and re.search("[.+]", board) for board in boards
    )


def parse(text: str, name: str, level: int = 1) -> Sokoban:
    """Return one level, counted from 1 whatever the file calls it."""
    levels, level = list(_levels(text)), whole_number("level", level, minimum=-(2**31))
    if not levels:
        raise InputError(f"{name} holds no Sokoban level.")
    if not 1 <= level <= len(levels):
        raise InputError(f"{name} has no level {level}: its levels go from 1 to {len(levels)}.")
    rows = levels[level - 1]
    for number, row in rows:
        for symbol in sorted(set(row) - set(SYMBOLS), key=row.index):
            raise InputError(f"{name}, line {number}: {symbol!r} is no kind of cell.")
    if not all(set(row) <= set("#* ") for _, row in (rows[0], rows[-1])):
        raise InputError(
            f"{name}, lines {rows[0][0]} to {rows[-1][0]}: level {level} is cut short."
        )
    try:
        return Sokoban([row for _, row in rows])
    except InputError as error:
        raise InputError(f"{name}, level {level} at line {rows[0][0]}: {error}") from None


def _levels(text: str) -> Iterator[Level]:
    lines = [(number, _board_rows(line)) for number, line in enumerate(text.splitlines(), 1)]
    for _, block in itertools.groupby(lines, lambda line: bool(line[1])):
        level = [(number, row) for number, rows in block for row in rows]
        if len(level) > 1 and any(re.search("[@+$.]", row) for _, row in level):
            yield level


def _board_rows(line: str) -> list[str]:
    """Return the rows of a board that a line holds: none, one or, run-length coded, several."""
    line = line.rstrip()
    if "#" in line and re.fullmatch(r"[-_#@+$*.pPbB \d|()]+", line):
        for _ in range(2):  # Groups, and then the runs inside them.
            line = _RUN.sub(lambda run: int(run[1]) * run[2].strip("()"), line[:4096])
        rows = line.rstrip("|").split("|")
    else:
        rows = [line]
    rows = [row.translate(_ALIASES).rstrip() for row in rows]
    # A row with a stray character still counts, so that it is refused and not passed over.
    walled = all(re.fullmatch(r"\s*[#*](.*[#*])?", row) for row in rows)
    return rows if walled and "#" in line and len(re.findall(r"[^\W\d]", "".join(rows))) < 3 else []
