"""`jaxrl plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli.options import Force, Results, Statistic, load_results, output_path
from jaxrl.core.errors import InputError


def plot(
    results: Results,
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", help="What to draw. By default, everything.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option("--by", help="Draw the final score against a setting; twice for a heat map."),
    ] = None,
    statistic: Statistic = "mean",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The picture: .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
) -> None:
    """Draw learning curves or the effect of settings, with one panel for each metric."""
    loaded, paths = load_results(results), [path.replace("-", "_") for path in paths or ()]
    if len(paths) > 2:
        raise InputError("--by takes one setting for curves, or two for a heat map.")
    draw: Any = (jaxrl.plot.learning_curves, jaxrl.plot.sensitivity, jaxrl.plot.heat_map)[
        len(paths)
    ]
    output = output_path(output, results.parent / f"{results.resolve().stem}.png", force)
    names = jaxrl.stats.metric_names(loaded)
    metrics = metrics or [name for name in names if loaded[name].notnull().any()]
    if not metrics:
        raise InputError(f"{results} holds nothing to draw: every metric is NaN throughout.")
    figure = new_figure(output, 7.5, 3.8 * len(metrics))
    panels = figure.subplots(len(metrics), squeeze=False)[:, 0]
    for metric, panel in zip(metrics, panels, strict=True):
        draw(loaded, *paths, metric, statistic=statistic, ax=panel)
    figure.savefig(output)
    typer.echo(f"Saved {output}.")


def new_figure(output: Path, width: float, height: float) -> Any:
    """Return a figure that needs no screen, after checking that it can be saved as `output`."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=150, layout="constrained")
    if output.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{output} is no kind of picture. End its name in .png, .pdf or .svg.")
    return figure
