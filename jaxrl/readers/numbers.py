"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Callable

from jaxrl.core.errors import InputError

_OTHER = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[.,]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}


def parse_numbers(
    columns: dict[str, list[str]], delimiter: str, place: Callable[[int], str]
) -> dict[str, list[float | None]]:
    """Read columns of cells, with None for an empty one.

    A decimal comma, grouped thousands, 25% and 1/3 are all understood. "1,234" or "1.234" is read
    only if the file's other numbers show which mark is its decimal one.
    """
    cleaned = {
        name: {cell: _clean(cell) for cell in dict.fromkeys(cells) if cell}
        for name, cells in columns.items()
    }
    marks = {
        text[max(text.rfind("."), text.rfind(","))]
        for name, texts in cleaned.items()
        for text in texts.values()
        if ("." in text or "," in text)
        and not _is_ambiguous(name, text)
        and text.count(".") < 2
        and text.count(",") < 2
    }
    # With no evidence, a point is a decimal one, except in the semicolon files of other locales.
    usual = marks.pop() if len(marks) == 1 else None
    found = {}
    for name, cells in columns.items():
        values = {}
        for cell, text in cleaned[name].items():
            try:
                values[cell] = _value(name, text, usual, plain=not marks and delimiter != ";")
            except (ValueError, ZeroDivisionError) as error:
                cause = error if isinstance(error, InputError) else "is not a number"
                raise InputError(
                    f'{place(cells.index(cell))}: the {name} "{cell}" {cause}.'
                ) from None
        found[name] = list(map(values.get, cells))
    return found


def _clean(cell: str) -> str:
    text = cell.replace("−", "-").replace("–", "-").replace("’", "'")
    text = " ".join(text.split())  # No-break spaces too.
    return f"-{text[1:-1]}" if text[0] + text[-1] == "()" else text


def _is_ambiguous(name: str, text: str) -> bool:
    return name != "probability" and _EITHER_WAY.fullmatch(text) is not None


def _value(name: str, text: str, usual: str | None, *, plain: bool) -> float:
    if text.endswith("%"):
        return _value("probability", text[:-1].strip(), usual, plain=plain) / 100
    if "/" in text:
        above, below = text.split("/")
        return int(above) / int(below)
    if _is_ambiguous(name, text):
        mark = usual or ("." if plain and "." in text else None)
        if mark is None:
            raise InputError(
                f"could be {text.replace(',', '.')} or {re.sub('[.,]', '', text)}. Write it "
                "without a thousands separator, or with a fourth decimal"
            )
        marks = [mark]
    else:
        marks = [",", "."] if text.rfind(",") > text.rfind(".") else [".", ","]
    for mark in marks:
        if _NUMBER[mark].fullmatch(text):
            return float(re.sub(f"[{_OTHER[mark]} ']", "", text).replace(",", "."))
    raise ValueError(text)
