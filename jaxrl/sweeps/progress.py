"""The progress bar, on a terminal or in a notebook."""

from typing import Any, Self

from rich import progress as bars
from rich.console import Console


class ProgressBar:
    """Counts finished runs. Any thread may `advance` it; the main one calls `refresh`."""

    def __init__(self, runs: int, shown: bool | None) -> None:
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
        self._task = self._bar.add_task("", total=runs)

    def __enter__(self) -> Self:
        self._bar.start()
        self.refresh()
        return self

    def __exit__(self, *_: object) -> None:
        self.refresh()
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, runs: float) -> None:
        """Count some more runs, or parts of them, as done."""
        self._bar.advance(self._task, runs)

    def refresh(self) -> None:
        """Draw the bar."""
        if not self._in_notebook:
            return self._bar.refresh()
        from IPython.display import display

        table = self._bar.make_tasks_table(self._bar.tasks)
        if self._display is None:
            self._display = display(table, display_id=True)
        else:
            self._display.update(table)
