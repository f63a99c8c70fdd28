"""What the experiments share: a verdict on each result, and where figures go."""

import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

FOLDER = Path("results")
_failures: list[str] = []


def expect(what: str, holds: Any, found: str) -> None:
    """Print a result, and remember if it is not as it should be."""
    print(f"{'ok  ' if holds else 'FAIL'} {what}: {found}", flush=True)
    if not holds:
        _failures.append(what)


def expect_mean(what: str, samples: Any, known: float, known_error: float) -> None:
    """Expect the mean of independent runs within four combined standard errors of a known value."""
    samples = np.asarray(samples, float)
    mean, error = samples.mean(), samples.std(ddof=1) / samples.size**0.5
    distance = abs(mean - known) / np.hypot(error, known_error)
    found = f"{mean:.4g} ± {error:.2g}, known {known:.4g}, {distance:.1f} standard errors apart"
    expect(what, distance <= 4, found)


def panels(title: str, count: int = 1) -> tuple[Any, Any]:
    """Return a figure, and a row of axes."""
    size = (7, 4) if count == 1 else (11, 4)
    figure, axes = plt.subplots(1, count, figsize=size, layout="constrained", squeeze=False)
    figure.suptitle(title)
    return figure, axes[0]


def finish(figure: Any) -> None:
    """Save the figure under the script's name, and exit with an error if any result failed."""
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{Path(sys.argv[0]).stem}.png"
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
    print(f"Saved {path}.")
    sys.exit(bool(_failures))
