"""Demonstrations as CSV or TSV: a row for each step."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError, suggest
from jaxrl.core.finite import FiniteEnv
from jaxrl.core.signatures import require_env
from jaxrl.core.spaces import Space
from jaxrl.core.tabulation import tabulate
from jaxrl.demonstrations import Demonstrations
from jaxrl.readers.cells import Header, find_header, read_cells, require_columns
from jaxrl.readers.numbers import parse_numbers

_COLUMNS = ("episode", "observation", "action")
_SPELLINGS = {
    "episode": "episode episodes episodeid episodenumber ep trajectory trajectoryid demonstration",
    "observation": "observation observations obs state s",
    "action": "action actions act a",
    "step": "step timestep time t",
    "probability": "probability prob",
}
_COLUMN_OF = {word: column for column, words in _SPELLINGS.items() for word in words.split()}


def has_header(text: str) -> bool:
    """Tell whether the text has the header of demonstrations, and not of a transition table."""
    columns = {*find_header(text, _column, _COLUMNS).columns} - {None}
    return "episode" in columns and len(columns) > 1 and "probability" not in columns


def parse(text: str, name: str, env: Any = None) -> Demonstrations:
    """Return the steps of a table, checked against the environment."""
    if env is None:
        raise InputError(f"{name} holds demonstrations. Read it with env=, where they were made.")
    require_env(env)
    header = find_header(text, _column, _COLUMNS)
    whole = [column and column.split()[0] for column in header.columns]
    require_columns(header._replace(columns=whole), _COLUMNS, name, "A table of demonstrations")
    lines, cells = read_cells(text, header, name)
    if not lines:
        raise InputError(f"{name} has no rows.")
    episodes, order = _order(cells, header, lambda index: f"{name}, row {lines[index]}")
    # An episode's last row may give only where it ended.
    last = np.append(np.diff(episodes[order]) != 0, True)
    acts = np.any([np.array(cells[c]) != "" for c in cells if c.startswith("action")], axis=0)
    order = order[acts[order] | ~last]
    cells = {column: [texts[index] for index in order] for column, texts in cells.items()}
    rows = np.array(lines)[order]
    observations, actions = (
        _values(kind, cells, space, labels, header, lambda index: f"{name}, row {rows[index]}")
        for kind, space, labels in (
            ("observation", env.observation_space, getattr(env, "state_labels", range(0))),
            ("action", env.action_space, env.action_labels),
        )
    )
    try:
        shown = Demonstrations(episodes[order], observations, actions, rows=rows)
        is_modelled = isinstance(env, FiniteEnv) and not env.overrides("instance")
        shown.require_possible(env, tabulate(env.task) if is_modelled else None)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return shown


def _column(word: str) -> str | None:
    """Name a column. One of a vector's entries is "observation 2"."""
    stem = word.rstrip("0123456789")
    column, number = _COLUMN_OF.get(stem), word[len(stem) :]
    if not number:
        return column
    return f"{column} {int(number[:9])}" if column in _COLUMNS[1:] else None


def _order(
    cells: dict[str, list[str]], header: Header, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's episode, numbered as they first appear, and the rows in order of play."""
    _require_filled("episode", cells["episode"], place)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(cells["episode"]))}
    episodes = np.array([numbers[label] for label in cells["episode"]], np.int32)
    if "step" not in cells:
        return episodes, np.argsort(episodes, kind="stable")
    _require_filled("step", cells["step"], place)
    steps = np.array(parse_numbers({"step": cells["step"]}, header.delimiter, place)["step"])
    order = np.lexsort((steps, episodes))
    for index in order[1:][(np.diff(episodes[order]) == 0) & (np.diff(steps[order]) == 0)][:1]:
        raise InputError(f"{place(index)}: its episode has step {cells['step'][index]} twice.")
    return episodes, order


def _values(
    kind: str,
    cells: dict[str, list[str]],
    space: Space,
    labels: Sequence[Any],
    header: Header,
    place: Callable[[int], str],
) -> np.ndarray:
    """Read one column of labels or numbers, one of lists, or a column for each entry."""
    size = math.prod(space.shape)
    names = sorted(
        (c for c in cells if c.startswith(kind)), key=lambda c: int(c[len(kind) :] or -1)
    )
    columns = {column: cells[column] for column in names}
    for column, texts in columns.items():
        _require_filled(column, texts, place)
    if names == [kind] and space.shape:
        lists = [
            re.split(r"[\s,;]+", text.strip("[]() \n").replace("[", "").replace("]", ""))
            for text in cells[kind]
        ]
        if size > 1:
            for index in (index for index, entries in enumerate(lists) if len(entries) != size):
                raise InputError(
                    f"{place(index)}: the {kind} has {len(lists[index])} numbers, not {size}."
                )
            columns = {
                f"{kind} {n}": list(texts) for n, texts in enumerate(zip(*lists, strict=True))
            }
        else:
            columns = {kind: [text.strip("[]") for text in cells[kind]]}
    if len(columns) != size:
        raise InputError(
            f"{place(0)}: there are {len(columns)} columns for the {kind}, not {size}."
        )
    if not isinstance(labels, range):
        columns = {kind: _numbered(kind, columns[names[0]], labels, place)}
    numbers = parse_numbers(columns, header.delimiter, place)
    values = np.array(list(numbers.values()), float).T.reshape(-1, *space.shape)
    is_whole = space.dtype.kind != "f" and (values % 1 == 0).all() and (abs(values) < 2**31).all()
    return values.astype(np.int32) if is_whole else values


def _numbered(
    kind: str, texts: list[str], labels: Sequence[Any], place: Callable[[int], str]
) -> list[str]:
    """Replace labels by their numbers. A number stands for itself, unless a label is a number."""
    known = {str(label): str(number) for number, label in enumerate(labels)}
    folded = {label.casefold(): number for label, number in known.items()}
    spellings = folded if len(folded) == len(known) else {}
    takes_numbers = not any(re.match(r"-?\d", label) for label in known)
    numbers = {}
    for text in dict.fromkeys(texts):
        numbers[text] = (
            known.get(text)
            or spellings.get(text.casefold())
            or (text if takes_numbers and text[0].isdigit() else "")
        )
        if not numbers[text]:
            hint = suggest(text, itertools.islice(known, 30))
            raise InputError(f'{place(texts.index(text))}: there is no {kind} "{text}". {hint}')
    return [numbers[text] for text in texts]


def _require_filled(column: str, texts: list[str], place: Callable[[int], str]) -> None:
    if "" in texts:
        raise InputError(f"{place(texts.index(''))}: the {column} is missing.")
