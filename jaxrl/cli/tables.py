"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from jaxrl.core.errors import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], numeric: bool = True) -> None:
    """Print a table. Every cell is shown as the text that it is, never as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(header):
        table.add_column(
            Text(title), justify="right" if numeric and number else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text("\n".join(map(printable, str(cell).split("\n")))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)
