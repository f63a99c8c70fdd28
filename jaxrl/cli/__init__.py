"""The `jaxrl` command. JAX is imported only once a command runs, so `--help` is quick."""

import sys

import typer

from jaxrl.cli import listing, playing, plotting, showing, solving, summarising, sweeping
from jaxrl.core.errors import InputError

app = typer.Typer(
    help="Reinforcement learning in JAX, scored against the exact answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_names)
app.command()(solving.solve)
app.command()(showing.show)
app.command()(sweeping.sweep)
app.command()(summarising.summary)
app.command()(plotting.plot)
app.command()(playing.play)


def main() -> None:
    """Run the command line, and report bad input in one line."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jaxrl")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
