"""Transition tables as CSV or TSV."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxrl.core.errors import InputError
from jaxrl.core.mdp import MDP
from jaxrl.core.sources import COLUMNS
from jaxrl.readers.numbers import parse_numbers

_HEADER_WITHIN = 100
_SPELLINGS = {
    "state": "state s from fromstate statefrom idstatefrom source sourcestate currentstate stateid",
    "action": "action a act idaction actionid decision",
    "next_state": "nextstate next to tostate stateto idstateto s' sprime sp s2 snext nexts state' "
    "newstate target targetstate destination successor successorstate nextstateid",
    "probability": "probability probabilities p prob pr proba chance transitionprobability "
    "transitionprob",
    "reward": "reward rewards r payoff immediatereward expectedreward",
    "terminated": "terminated done terminal",
}
_COLUMN_OF = {word: column for column, words in _SPELLINGS.items() for word in words.split()}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str | None]


def has_header(text: str) -> bool:
    """Tell whether the text has something like the header of a transition table."""
    return len({*_find_header(text).columns} - {None}) >= 3


def parse(text: str, name: str, start: Any = None) -> MDP:
    """Return the model of a table. Errors count rows as the lines of the file."""
    import pandas

    text = unicodedata.normalize("NFC", text)  # So that é is one label however it was typed.
    header = _find_header(text)
    places = _places(header, name)
    width = max(place for place, cell in enumerate(header.cells) if cell) + 1
    lines, rows = [], []
    for line, row in _rows(text, header.delimiter, name):
        if line <= header.line or not any(row) or (row[0].startswith("#") and not any(row[1:])):
            continue
        if any(row[width:]):
            raise InputError(
                f"{name}, row {line}: there are more cells than the header has. Put quotes around "
                f'a cell that holds a "{header.delimiter}", such as a number with a decimal comma.'
            )
        lines.append(line)
        rows.append(row + [""] * (width - len(row)))
    cells = {column: [row[place] for row in rows] for column, place in places.items()}
    if "\ufffd" in text:
        for line, *row in zip(lines, *cells.values(), strict=True):
            if "\ufffd" in "".join(row):
                raise InputError(
                    f"{name}, row {line}: this is not UTF-8. Save the file as CSV UTF-8."
                )

    table: dict[str, Any] = {
        column: [cell or None for cell in cells[column]] for column in COLUMNS[:3]
    }
    table |= parse_numbers(
        {column: cells[column] for column in COLUMNS[3:]},
        header.delimiter,
        lambda index: f"{name}, row {lines[index]}",
    )
    if "terminated" in cells:
        table["terminated"] = [_FLAGS.get(cell.lower(), cell) for cell in cells["terminated"]]
    start = (
        start
        if start is None or isinstance(start, dict)
        else unicodedata.normalize("NFC", str(start))
    )
    return MDP.from_table(pandas.DataFrame(table, lines), start=start, name=name)


def _rows(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(
            f"{name}, row {reader.line_num}: {error}. Is a quote left open?"
        ) from error


def _find_header(text: str) -> _Header:
    """Return the row near the top, with its delimiter, that names the most columns."""
    top = text[: 2**16]
    candidates = [
        _Header(line, delimiter, row, [_column(cell) for cell in row])
        for delimiter in ",;\t|"
        for line, row in itertools.islice(_rows(top, delimiter, ""), _HEADER_WITHIN)
    ]
    # Labels such as "s" and "a" can look like names, so of equals the first one counts.
    return max(candidates, key=lambda row: (len({*row.columns} & {*COLUMNS}), -row.line))


def _column(cell: str) -> str | None:
    plain = re.sub("[’′]", "'", re.sub(r"\(.*\)|\[.*\]", "", cell).casefold())
    return _COLUMN_OF.get(re.sub(r"[^\w']|_", "", plain))


def _places(header: _Header, name: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, column in enumerate(header.columns):
        if column in places:
            raise InputError(
                f'{name}, row {header.line}: both "{header.cells[places[column]]}" and '
                f'"{header.cells[place]}" could be the {column} column. Rename one.'
            )
        if column is not None:
            if "%" in header.cells[place]:
                raise InputError(
                    f'{name}, row {header.line}: "{header.cells[place]}" may or may not be in '
                    "percent. Take the % out of the header, and put it after each number if it is."
                )
            places[column] = place
    if missing := [column for column in COLUMNS if column not in places]:
        where = f", row {header.line}: the header names" if len(places) > 1 else " has"
        raise InputError(
            f"{name}{where} no column for {', '.join(missing)}. A transition table needs a header "
            f"with {', '.join(COLUMNS)}."
        )
    return places
