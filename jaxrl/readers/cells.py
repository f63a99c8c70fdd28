"""The header and the cells of a CSV or TSV file, however it was saved."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from jaxrl.core.errors import InputError

_HEADER_WITHIN = 100


class Header(NamedTuple):
    """A row of names, and the column that each stands for, if any."""

    line: int
    delimiter: str
    cells: list[str]
    columns: list[str | None]


def find_header(
    text: str, column_of: Callable[[str], str | None], wanted: Collection[str]
) -> Header:
    """Return the row near the top, with its delimiter, that names the most of the wanted columns.

    `column_of` is given each name in lower case, without units, spaces or punctuation.
    """
    top = text[: 2**16]
    candidates = [
        Header(line, delimiter, row, [column_of(_plain(cell)) for cell in row])
        for delimiter in ",;\t|"
        for line, row in itertools.islice(_rows(top, delimiter, ""), _HEADER_WITHIN)
    ]
    # Labels such as "s" and "a" can look like names, so of equals the first one counts.
    return max(candidates, key=lambda row: (len({*row.columns} & {*wanted}), -row.line))


def read_cells(text: str, header: Header, name: str) -> tuple[list[int], dict[str, list[str]]]:
    """Return the line of each row below the header, and the cells of each known column."""
    places = _places(header, name)
    width = max(place for place, cell in enumerate(header.cells) if cell) + 1
    lines, rows = [], []
    # So that é is one label however it was typed.
    for line, row in _rows(unicodedata.normalize("NFC", text), header.delimiter, name):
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
    return lines, cells


def require_columns(header: Header, wanted: Collection[str], name: str, kind: str) -> None:
    """Refuse a header that lacks one of the columns that this kind of table needs."""
    if missing := [column for column in wanted if column not in header.columns]:
        is_header = len({*header.columns} - {None}) > 1
        where = f", row {header.line}: the header names" if is_header else " has"
        raise InputError(
            f"{name}{where} no column for {', '.join(missing)}. {kind} needs a header with "
            f"{', '.join(wanted)}."
        )


def _rows(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(
            f"{name}, row {reader.line_num}: {error}. Is a quote left open?"
        ) from error


def _plain(cell: str) -> str:
    plain = re.sub("[’′]", "'", re.sub(r"\(.*\)|\[.*\D.*\]", "", cell).casefold())
    return re.sub(r"[^\w']|_", "", plain)


def _places(header: Header, name: str) -> dict[str, int]:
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
    return places
