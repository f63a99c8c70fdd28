"""Writing a file whole or not at all, and refusing a format from a later release."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Give a place to write at, and move what is there to `path` once it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".jaxrl-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def require_version(path: Any, found: Any, known: int) -> None:
    """Refuse a format that this release does not know."""
    if found != known:
        raise InputError(f"{path} has format version {found}, which needs a newer jaxrl.")
