"""`jaxrl summary`, and the ranking that `jaxrl sweep` ends with."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jaxrl
from jaxrl.cli.options import Force, Results, Statistic, load_results, output_path
from jaxrl.cli.tables import print_table
from jaxrl.core.errors import InputError

if TYPE_CHECKING:
    import pandas
    import xarray

_ROWS = 10
_STYLES: dict[str, Any] = {".txt": "text", ".csv": "csv", ".md": "markdown", ".tex": "latex"}


def summary(
    results: Results,
    metric: Annotated[
        str | None, typer.Option(help="What to rank by. By default, the first that was recorded.")
    ] = None,
    statistic: Statistic = "mean",
    tuned: Annotated[
        bool,
        typer.Option(
            "--tuned",
            help="Pick each agent's setting on half of the seeds, and score it on the rest.",
        ),
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it: .csv, .md, .tex or .txt.")
    ] = None,
    force: Force = False,
) -> None:
    """Rank every setting, with 95% intervals and the count of failed runs."""
    if output is not None and output.suffix.lower() not in _STYLES:
        raise InputError(f"{output} is no kind of table. End its name in {', '.join(_STYLES)}.")
    loaded = load_results(results)
    rank: Any = jaxrl.stats.tuned if tuned else jaxrl.stats.summary
    table = rank(loaded, metric or jaxrl.stats.metric_names(loaded)[0], statistic=statistic)
    if output is None:
        return typer.echo(jaxrl.stats.format_table(table), nl=False)
    text = jaxrl.stats.format_table(table, _STYLES[output.suffix.lower()])
    output_path(output, output, force).write_text(text, "utf-8")
    typer.echo(f"Saved {output}.")


def print_summary(results: "xarray.Dataset", metric: str) -> None:
    """Print the best settings, and then the score that their picking has not inflated."""
    ranking = jaxrl.stats.summary(results, metric)
    some = f"The best {_ROWS} of {len(ranking):,}" if len(ranking) > _ROWS else "The"
    typer.echo(f"{some} settings by {metric}, with means and 95% intervals:")
    _print_rows(results, ranking.head(_ROWS))
    if (seeds := results.sizes["seed"]) >= 4 and len(
        best := jaxrl.stats.tuned(results, metric)
    ) < len(ranking):
        typer.echo(f"Picked on the first {seeds // 2:,} seeds, and scored on the others:")
        _print_rows(results.isel(seed=slice(seeds // 2, None)), best.head(_ROWS))


def _print_rows(results: "xarray.Dataset", ranking: "pandas.DataFrame") -> None:
    """Print some rows of a summary, with every metric."""
    from jaxrl.stats.tables import number, short_names, with_interval

    names = [name for name in ranking.index.names if name not in (None, "setting")]
    rows = [
        results.sel({name: x for name, x in labels.items() if name in results.dims})
        for labels in ranking.index.to_frame().to_dict("records")
    ]
    columns: dict[str, Any] = {
        title: [
            number(x) if isinstance(x, float) else x for x in ranking.index.get_level_values(name)
        ]
        for title, name in zip(short_names(names), names, strict=True)
    }
    for metric in jaxrl.stats.metric_names(results):
        if not jaxrl.stats.is_comparable(results, metric):
            continue
        shown = "policy_value" if metric == "suboptimality" else metric
        scores = jaxrl.stats.summary(results, shown).loc[ranking.index]
        if scores["mean"].notna().any():
            columns[shown.replace("_", " ")] = list(
                map(with_interval, scores["mean"], scores["low"], scores["high"])
            )
        if metric == "suboptimality":
            columns["optimum"] = [f"{row['optimum'].item():.4g}" for row in rows]
    if ranking["failed"].any():
        columns["failed"] = [f"{row.failed} of {row.runs}" for row in ranking.itertuples()]
    print_table(list(columns), zip(*columns.values(), strict=True))
