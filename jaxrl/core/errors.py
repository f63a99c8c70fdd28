"""The error that bad input raises, and the checks that many callers share."""

import difflib
import numbers
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message says what, and why."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them all."""
    known = list(known)
    nested = [path for path in known if path.endswith(f".{name}")]
    if nearest := nested or difflib.get_close_matches(name, known, n=1, cutoff=0.7):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def printable(text: str) -> str:
    """Spell out what would break a line or steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def whole_number(name: str, value: object, *, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
    """Return `value` as an int within bounds. A float such as 1e5 counts as whole."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = int(value)  # type: ignore[call-overload]
    if number < minimum:
        raise InputError(f"{name} must be at least {minimum:,}, not {number:,}.")
    if number > maximum:
        raise InputError(f"{name} must be at most {maximum:,}, not {number:,}.")
    return number
