"""From a name or a file, and the options that go with it, to an environment."""

import difflib
import importlib.metadata
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.core.errors import InputError

_LIBRARIES = ("gymnax:", "gymnasium:", "pgx:")

Source = Annotated[
    str,
    typer.Argument(
        metavar="ENV_OR_FILE",
        help="A name from `jaxrl list`, a transition table, a map, a maze or a Sokoban collection.",
    ),
]
Start = Annotated[str | None, typer.Option(help="A table's first state, or a maze's as R,C.")]
Goal = Annotated[str | None, typer.Option(metavar="R,C", help="A maze's goal, counted from 0.")]
Moves = Annotated[int | None, typer.Option(metavar="4|8", help="A maze's moves.  [default: 4]")]
Level = Annotated[int | None, typer.Option(help="A Sokoban level, counted from 1.  [default: 1]")]
Discount = Annotated[
    float | None,
    typer.Option(help="γ. By default 1 for maps and puzzles, and 0.99 for tables and most else."),
]
MaxStates = Annotated[int | None, typer.Option(help="Give up beyond this.  [default: 10000000]")]
Changes = Annotated[list[str] | None, typer.Option("--set", help="Change a setting, as slip=0.1.")]


def environment(source: str, changes: dict[str, Any], **options: Any) -> Any:
    """Return a built-in environment or that of a file, with some settings changed."""
    options = {name: value for name, value in options.items() if value is not None}
    changes = {path.removeprefix("env."): value for path, value in changes.items()}
    if is_file(source):
        path = Path(source)
        if not path.exists():
            beside = [str(other) for other in path.parent.glob("*")]
            near = difflib.get_close_matches(source, beside, n=1, cutoff=0.85)
            raise InputError(
                f"There is no file {source}." + "".join(f" Did you mean {n}?" for n in near)
            )
        return jaxrl.replace(jaxrl.read(path, **options), changes)
    if "level" in options:
        raise InputError("--level goes with a file of Sokoban levels.")
    return jaxrl.replace(_built_in(source), options | changes)


def is_file(source: str, folder: Path = Path()) -> bool:
    """Tell whether a source names a file, even one that is missing."""
    path = Path(source)
    looks_so = bool(path.suffix or len(path.parts) > 1) and not source.startswith(_LIBRARIES)
    return looks_so or (folder / path).is_file()


def _built_in(source: str) -> Any:
    if not source.startswith(_LIBRARIES):
        return jaxrl.envs.make(source)
    library, _, name = source.partition(":")
    if ":" in name:  # Gymnasium would import a module of that name.
        raise InputError(f'"{name}" names a module. Use jaxrl.bridges from Python for that.')
    try:
        if library == "gymnax":
            return jaxrl.bridges.from_gymnax(name)
        if library == "pgx":
            return jaxrl.bridges.from_pgx(name)
        return jaxrl.bridges.from_gymnasium(name, version=importlib.metadata.version(library))
    except ModuleNotFoundError as error:
        raise InputError(f"{error}. Install jaxrl with its {library} extra.") from error


def model(env: Any, max_states: int | None) -> Any:
    """Return the exact model of an environment."""
    return jaxrl.tabulate(env) if max_states is None else jaxrl.tabulate(env, max_states=max_states)


def is_puzzle(env: Any) -> bool:
    """Tell whether an environment asks for the shortest way to a goal."""
    return isinstance(env, jaxrl.envs.Maze | jaxrl.envs.Sokoban | jaxrl.envs.PocketCube)


def verdict(env: Any, mdp: Any, best: Any) -> tuple[str, str]:
    """Return a word for how planning went, and a sentence or two about the start value."""
    from jaxrl.planning.beliefs import hides_state

    value = float(best.start_value)
    line = f"Optimal start value: {value:.8f} ± {best.error_bound:.1e}"
    if value == float("-inf"):
        cause = "The goal is unreachable" if is_puzzle(env) else "No policy is sure to end"
        return "unreachable", f"Optimal start value: -inf. {cause} from the start."
    if best.unbounded:
        line = line if value < float("inf") else f"Optimal start value: {value}"
        return (
            "unbounded",
            f"{line}. Some values are unbounded: a loop pays for ever. Try a discount below 1.",
        )
    if (best.values != best.values).any():
        return (
            "undefined",
            f"{line}. Some totals swing for ever and have no value. Try a discount below 1.",
        )
    if not best.converged:
        return "not converged", f"{line}. This did not converge."
    if hides_state(mdp, best):
        return "hidden", f"{line}. That is with the state in view, which an agent here lacks."
    return "solved", line


def discount_for(env: Any, discount: float | None) -> float:
    """Return the discount to use, checked before any search is begun."""
    from jaxrl.planning.arguments import discount_of

    return float(discount_of(env.usual_discount if discount is None else discount))


def heading(source: str, mdp: Any, discount: float) -> str:
    """Say what is being solved."""
    return f"{source}: {mdp.state_count:,} states, {mdp.action_count} actions, discount {discount}"
