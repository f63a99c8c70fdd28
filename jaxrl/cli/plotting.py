"""`jaxrl plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli.options import Force, output_path
from jaxrl.core.errors import InputError


def plot(
    results: Annotated[Path, typer.Argument(help="A file that `jaxrl sweep` saved.")],
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", help="What to draw. By default, everything.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The picture: .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
) -> None:
    """Draw learning curves, with one panel for each metric."""
    loaded = jaxrl.load(results)
    if isinstance(loaded, jaxrl.Policy):
        raise InputError(f"{results} holds a policy, not the results of a sweep.")
    output = output_path(output, results.with_suffix(".png"), force)
    names = jaxrl.stats.metric_names(loaded)
    metrics = metrics or [name for name in names if loaded[name].notnull().any()]
    if not metrics:
        raise InputError(f"{results} holds nothing to draw: every metric is NaN throughout.")
    figure = new_figure(output, 7.5, 3.8 * len(metrics))
    panels = figure.subplots(len(metrics), squeeze=False)[:, 0]
    for metric, panel in zip(metrics, panels, strict=True):
        jaxrl.plot.learning_curves(loaded, metric, ax=panel)
    figure.savefig(output)
    typer.echo(f"Saved {output}.")


def new_figure(output: Path, width: float, height: float) -> Any:
    """Return a figure that needs no screen, after checking that it can be saved as `output`."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=150, layout="constrained")
    if output.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{output} is no kind of picture. End its name in .png, .pdf or .svg.")
    return figure
