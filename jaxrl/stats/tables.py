"""A table of statistics as text. Whatever a label holds, it stays text in each style."""

import csv
import io
import math
import numbers
import re
from typing import Any, Literal

import pandas as pd

from jaxrl.core.errors import InputError, printable, suggest

Style = Literal["text", "csv", "markdown", "latex"]

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"}
_LATEX |= {character: f"{{{character}}}" for character in "[*-"}  # After \\, or as a ligature.
_LATEX |= {
    character: f"\\text{name}{{}}"
    for character, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True
    )
}


def format_table(table: pd.DataFrame, style: Style = "text") -> str:
    """Write a table from `summary`, `tuned` or `compare`.

    CSV has every digit. The other styles put each interval beside its estimate, and round both to
    two digits of its width. LaTeX needs the booktabs package.
    """
    if style not in (known := ("text", "csv", "markdown", "latex")):
        raise InputError(f'There is no style "{style}". {suggest(str(style), known)}')
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a table, such as summary(results), not {type(table).__name__}.")
    names = [name for name in table.index.names if name is not None]
    labels = [(name, list(table.index.get_level_values(name))) for name in names]
    columns = [(str(name), list(column)) for name, column in table.items()]
    if style == "csv":
        return _csv(labels + columns)
    escape: Any = {"text": str, "markdown": _markdown, "latex": _latex}[style]

    def cell(value: Any) -> str:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            value = _Number("" if math.isnan(value) else number(value))
        if isinstance(value, _Number):
            return _in_latex(value) if style == "latex" else value
        return escape(printable(str(value)))

    cells = [[cell(name), *map(cell, column)] for name, column in labels + _merged(columns)]
    sides = "l" * len(labels) + "r" * (len(cells) - len(labels))
    widths = [max(3, *map(len, column)) for column in cells]
    padded = [
        [text.ljust(width) if side == "l" else text.rjust(width) for text in column]
        for column, side, width in zip(cells, sides, widths, strict=True)
    ]
    header, *rows = zip(*padded, strict=True)
    if style == "text":
        lines = ["  ".join(row) for row in (header, *rows)]
    elif style == "markdown":
        rule = tuple(
            "-" * (w - 1) + "-:"[side == "r"] for side, w in zip(sides, widths, strict=True)
        )
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    else:
        first, *others = (" & ".join(row) + r" \\" for row in (header, *rows))
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", first, r"\midrule", *others]
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "".join(f"{line}\n" for line in lines)


def short_names(paths: list[str]) -> list[str]:
    """Return the last part of each path, unless that would make two alike."""
    short = [path.rpartition(".")[2] for path in paths]
    return short if len({*short}) == len(paths) else paths


def number(value: Any) -> str:
    """Write a label that is a number: in full if it is short, and otherwise to four digits."""
    return str(value) if len(str(value)) <= 9 else f"{value:.4g}"


def with_interval(estimate: float, low: float, high: float) -> str:
    """Write an estimate and its interval, to two digits of the interval's half width."""
    if math.isnan(estimate):
        return _Number("")
    if math.isnan(low):
        return _Number(f"{estimate:.4g}")
    reach, form = (high - low) / 2 if math.isfinite(estimate) else 0, ".4g"
    if 1e-6 < reach < 1e9:
        form = f".{max(1 - math.floor(math.log10(reach)), 0)}f"
    return _Number(f"{estimate:z{form}} [{low:z{form}}, {high:z{form}}]")


class _Number(str):
    """Text that is made of numbers, and so needs no escaping."""


def _merged(columns: list[tuple[str, list[Any]]]) -> list[tuple[str, list[Any]]]:
    """Join each column that `low` and `high` follow with those two."""
    merged, columns = [], list(columns)
    while columns:
        name, column = columns.pop(0)
        if [other.removeprefix(f"{name}_") for other, _ in columns[:2]] == ["low", "high"]:
            column = list(map(with_interval, column, columns.pop(0)[1], columns.pop(0)[1]))
        merged.append((name, column))
    return merged


def _csv(columns: list[tuple[str, list[Any]]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):  # A spreadsheet would take these for the start of a formula.
            return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value
        return "" if pd.isna(value) else value

    text = io.StringIO()
    rows = zip(*([name, *column] for name, column in columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$!#:@]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def _in_latex(text: str) -> str:
    text = re.sub(r"e([+-]\d+)", lambda power: rf"\cdot 10^{{{int(power[1])}}}", text)
    return text and "$" + text.replace("inf", r"\infty").replace(" [", r"\ [") + "$"
