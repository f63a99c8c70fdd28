"""Tables for the terminal."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import jaxrl

if TYPE_CHECKING:
    import pandas
    import xarray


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
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_ranking(results: "xarray.Dataset", ranking: "pandas.DataFrame") -> None:
    """Print some rows of a summary, with every metric's mean and 95% interval."""
    names = [name for name in ranking.index.names if name in results.dims]
    columns: dict[str, Any] = {
        name.rpartition(".")[2]: ranking.index.get_level_values(name) for name in names
    }
    if len(columns) < len(names):
        columns = {name: ranking.index.get_level_values(name) for name in names}
    for metric in jaxrl.stats.metric_names(results):
        if not jaxrl.stats.is_comparable(results, metric):
            continue
        scores = jaxrl.stats.summary(results, metric).loc[ranking.index]
        means, reaches = scores["mean"], scores["high"] - scores["mean"]
        if metric == "suboptimality":
            optimum = results["optimum"]
            best = optimum.to_series().loc[ranking.index] if names else [float(optimum)]
            columns["policy value"] = list(map(_estimate, best - means, reaches))
            columns["optimum"] = [f"{value:.4g}" for value in best]
        elif means.notna().any():
            columns[metric] = list(map(_estimate, means, reaches))
    if ranking["failed"].any():
        columns["failed"] = [f"{row.failed} of {row.runs}" for row in ranking.itertuples()]
    print_table(list(columns), zip(*columns.values(), strict=True))


def _estimate(mean: float, reach: float) -> str:
    """Write a mean and the reach of its interval, to two digits of the reach."""
    if math.isnan(mean):
        return "-"
    if not 0 < reach < 1e9:
        return f"{mean:.5g}" + " ± 0" * (reach == 0)
    decimals = min(max(1 - math.floor(math.log10(reach)), 0), 4)
    return f"{mean:,.{decimals}f} ± {reach:,.{decimals}f}"
