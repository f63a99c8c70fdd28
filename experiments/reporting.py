"""What the experiments share: a verdict on each result, and where figures go."""

import sys
from pathlib import Path
from typing import Any

FOLDER = Path("results")
_failures: list[str] = []


def expect(what: str, holds: Any, found: str) -> None:
    """Print a result, and remember if it is not as it should be."""
    print(f"{'ok  ' if holds else 'FAIL'} {what}: {found}", flush=True)
    if not holds:
        _failures.append(what)


def finish(figure: Any) -> None:
    """Save the figure under the script's name, and exit with an error if any result failed."""
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{Path(sys.argv[0]).stem}.png"
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
    print(f"Saved {path}.")
    sys.exit(bool(_failures))
