"""`jaxrl sweep`."""

import hashlib
import shutil
import time
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli import problems, sweep_files
from jaxrl.cli import sweep_defaults as defaults
from jaxrl.cli.options import Force, assignments, output_path, single_values
from jaxrl.cli.summarising import print_summary
from jaxrl.core.errors import InputError

_LENGTHS = {"steps", "episodes", "iterations"}


def sweep(
    source: Annotated[
        str,
        typer.Argument(
            metavar="ENV_OR_FILE",
            help="What `jaxrl solve` takes; gymnax:NAME, gymnasium:ID or pgx:NAME; or a .toml "
            "file of these options, which those given here override.",
        ),
    ],
    agents: Annotated[
        list[str] | None, typer.Argument(help="One or more agents from `jaxrl list`.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            "--grid",
            "-g",
            help="Values to try, as step_size=0.1,0.5 or env.slip=0,0.2; or a range to draw from, "
            "as step_size=log-uniform:0.001:1. Repeat it for more. By default, three step sizes "
            "and three epsilons for a table, else just seeds.",
        ),
    ] = None,
    samples: Annotated[
        int | None,
        typer.Option(help=f"Draw this many settings.  [default with a range: {defaults.SAMPLES}]"),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", help="Fix a setting, as step_size=0.5 or features=tile-coding."),
    ] = None,
    discount: problems.Discount = None,
    start: problems.Start = None,
    goal: problems.Goal = None,
    moves: problems.Moves = None,
    level: problems.Level = None,
    max_states: problems.MaxStates = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="N|A:B", help=f"A count or a range.  [default: {defaults.SEEDS}]"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help=f"Steps in a run.  [default: {defaults.STEPS}]")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="Episodes in a run, instead.")] = None,
    iterations: Annotated[int | None, typer.Option(help="Iterations in a run, instead.")] = None,
    max_steps: Annotated[int | None, typer.Option(help="Give up on --episodes here.")] = None,
    points: Annotated[
        int | None, typer.Option(help=f"Points on each curve.  [default: {defaults.POINTS}]")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            help="What to record; the first ranks the settings. By default regret where that is "
            f"finite, return and, up to {defaults.SMALL_MODEL} states and below discount 1, "
            "suboptimality.",
        ),
    ] = None,
    metric_discount: Annotated[
        float | None, typer.Option(help="The discount of regret and suboptimality.")
    ] = None,
    keep: Annotated[
        str | None, typer.Option(metavar="policy|state", help="Save this of each run too.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(help="A folder for the results, to which seeds and values can be added."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The NetCDF file to write.")
    ] = None,
    force: Force = False,
) -> None:
    """Train agents over settings and seeds, rank the settings and save the results.

    If it is stopped, the same command goes on from the finished work.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    given |= {"grid": assignments(grid), "set": single_values(changes)}
    if metrics:
        given["metrics"] = [name for text in metrics for name in text.split(",")]
    options = (
        _with_file(Path(source), given)
        if source.lower().endswith(".toml")
        else given | {"env": source}
    )
    if not options.get("agents"):
        raise InputError(f"Name one or more agents, as in: jaxrl sweep {source} q-learning")
    arguments = defaults.arguments_for(options)
    if "store" in options:
        folder = Path(options["store"])
        output = (
            output_path(Path(options["output"]), folder, force) if "output" in options else None
        )
    else:
        names = [
            Path(source).stem.replace(":", "-"),
            *map(jaxrl.agents.registry.name, options["agents"]),
        ]
        output = output_path(output, Path("-".join(names) + ".nc"), force)
        folder = output.with_name(f"{output.stem}-{_digest(arguments)}.partial")

    began = time.perf_counter()
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            results = jaxrl.sweep(**arguments, store=folder)
        except KeyboardInterrupt:
            typer.echo(
                f"Stopped. {folder} keeps the finished work, and the same command goes on.",
                err=True,
            )
            raise
    if output:
        jaxrl.save(results, output)
    if "store" not in options:
        shutil.rmtree(folder, ignore_errors=True)
    typer.echo(f"{results['diverged'].size:,} runs in {time.perf_counter() - began:.1f} s.")
    for note in notes:
        typer.echo(str(note.message).partition(";")[0] + ".", err=True)
    print_summary(results, arguments["metrics"][0])
    typer.echo(f"Saved {output or folder}. See `jaxrl plot` and `jaxrl summary`.")


def _with_file(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Return a file's options, overridden by those of the command line."""
    options = sweep_files.read(path)
    overridden = {*given["grid"], *given["set"], *given.keys() & {"discount"}}
    for name in ("grid", "set"):
        kept = {
            p: value for p, value in options[name].items() if p not in overridden - {*given[name]}
        }
        given[name] = kept | given[name]
    replaced = _LENGTHS if _LENGTHS & given.keys() else set()
    return {name: value for name, value in options.items() if name not in replaced} | given


def _digest(arguments: dict[str, Any]) -> str:
    """Name a command's unfinished work, so that another command's is not taken for it."""
    from jaxrl.sweeps.identity import fixed_settings

    return hashlib.sha256(str(fixed_settings(arguments)).encode()).hexdigest()[:8]
