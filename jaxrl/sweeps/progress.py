"""The progress bar, on a terminal or in a notebook."""

import time
from collections.abc import Callable
from typing import Any, Self

from rich import progress as bars
from rich.console import Console


class ProgressBar:
    """Counts finished runs. Any thread may report to it; the main one calls `refresh`."""

    def __init__(self, runs: int, done: int, shown: bool | None) -> None:
        """By default, show the bar only where a person is watching."""
        console = Console(stderr=True)
        shown = (console.is_terminal or console.is_jupyter) if shown is None else shown
        self._in_notebook = shown and console.is_jupyter
        self._display: Any = None
        self._bar = bars.Progress(
            bars.BarColumn(),
            bars.TextColumn("{task.completed:,.0f} of {task.total:,} runs"),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            console=console,
            auto_refresh=False,
            # In a notebook, rich's own live display would need ipywidgets.
            disable=not shown or self._in_notebook,
        )
        self._task = self._bar.add_task("", total=runs, completed=done)
        self._drawn = 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        self.refresh()
        return self

    def __exit__(self, *_: object) -> None:
        self.refresh()
        if not self._bar.disable:
            self._bar.stop()

    def reporter(self, runs: int) -> Callable[[float], None]:
        """Return what a block of some runs calls with the fraction that it has done."""
        reported = 0.0

        def report(fraction: float) -> None:
            nonlocal reported
            self._bar.advance(self._task, runs * (fraction - reported))
            reported = fraction

        return report

    def refresh(self, interval: float = 0) -> None:
        """Draw the bar, unless it was drawn in the last `interval` seconds."""
        if time.monotonic() - self._drawn < interval:
            return
        self._drawn = time.monotonic()
        if not self._in_notebook:
            return self._bar.refresh()
        from IPython.display import display

        table = self._bar.make_tasks_table(self._bar.tasks)
        if self._display is None:
            self._display = display(table, display_id=True)
        else:
            self._display.update(table)
