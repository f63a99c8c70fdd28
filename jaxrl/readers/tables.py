"""Transition tables as CSV or TSV."""

import unicodedata
from typing import Any

from jaxrl.core.mdp import MDP
from jaxrl.core.sources import COLUMNS
from jaxrl.readers.cells import find_header, read_cells, require_columns
from jaxrl.readers.numbers import parse_numbers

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


def has_header(text: str) -> bool:
    """Tell whether the text has something like the header of a transition table."""
    return len({*find_header(text, _COLUMN_OF.get, COLUMNS).columns} - {None}) >= 3


def parse(text: str, name: str, start: Any = None) -> MDP:
    """Return the model of a table. Errors count rows as the lines of the file."""
    import pandas

    header = find_header(text, _COLUMN_OF.get, COLUMNS)
    require_columns(header, COLUMNS, name, "A transition table")
    lines, cells = read_cells(text, header, name)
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
