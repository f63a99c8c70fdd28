"""`jaxrl show`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli import problems
from jaxrl.cli.options import Force, output_path, single_values
from jaxrl.cli.plotting import new_figure
from jaxrl.cli.tables import print_table
from jaxrl.core.errors import InputError

_ARROWS = dict(zip([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1)], "↖↑↗← →↙↓↘", strict=True))
_VALUES_UP_TO, _CELLS_UP_TO = 12, 200  # columns
_LINES = 200


def show(
    source: problems.Source,
    discount: problems.Discount = None,
    start: problems.Start = None,
    goal: problems.Goal = None,
    moves: problems.Moves = None,
    level: problems.Level = None,
    max_states: problems.MaxStates = None,
    changes: problems.Changes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw a picture: .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
) -> None:
    """Show the optimal plan: on its grid, as a path, or as a graph of states."""
    options = {"start": start, "goal": goal, "moves": moves, "level": level}
    env = problems.environment(source, single_values(changes), **options)
    discount = problems.discount_for(env, discount)
    figure = output and new_figure(output_path(output, output, force), 8, 7)
    mdp = problems.model(env, max_states)
    best = jaxrl.solve(mdp, discount)
    if figure:
        _draw(env, mdp, best, figure.subplots())
        title = f"{Path(source).name}, γ = {discount:g}: optimal start value {best.start_value:.6g}"
        figure.axes[0].set_title(title, parse_math=False)
        figure.savefig(output, bbox_inches="tight")
    typer.echo(problems.heading(source, mdp, discount))
    typer.echo(problems.verdict(env, mdp, best)[1])
    if figure:
        typer.echo(f"Saved {output}.")
    elif problems.is_puzzle(env):
        _print_puzzle(env, mdp, _path(mdp, best))
    elif isinstance(env, jaxrl.envs.Grid):
        _print_grid(env, best)
    elif mdp.state_count <= _LINES and len(table := mdp.to_table()) <= _LINES:
        _print_graph(mdp, best, table)
    else:
        _print_episode(mdp, best, _path(mdp, best))


def _path(mdp: Any, best: Any) -> Any:
    from jaxrl.planning.paths import likeliest_path

    return likeliest_path(mdp, best.actions)


def _draw(env: Any, mdp: Any, best: Any, ax: Any) -> None:
    route = []
    if problems.is_puzzle(env):
        path = _path(mdp, best)
        route = path.rows if path.ends else path.rows[:1]
    if isinstance(env, jaxrl.envs.Grid):
        jaxrl.plot.grid_values(env, best, path=route, ax=ax)
    elif isinstance(env, jaxrl.envs.Sokoban):
        jaxrl.plot.sokoban_solution(env, mdp.states[route], ax=ax)
    else:
        try:
            jaxrl.plot.state_graph(mdp, best, ax=ax)
        except InputError as error:
            raise InputError(f"{error} Leave out --output to see its plan as text.") from None


def _print_grid(env: Any, best: Any) -> None:
    rows, columns = env.shape
    if columns > _CELLS_UP_TO:
        typer.echo("The grid is too wide for a terminal. --output draws it.")
        return
    cells = []
    for state, (symbol, inert) in enumerate(zip("".join(env.layout), env.inert, strict=True)):
        arrow = _ARROWS[env.directions[best.actions[state]]]
        value = f"{best.values[state]:.3g} " * (columns <= _VALUES_UP_TO)
        cells.append(symbol if inert else value + arrow)
    width = max(map(len, cells))
    for row in range(rows):
        line = (cell.rjust(width) for cell in cells[row * columns : (row + 1) * columns])
        typer.echo((" " * min(width - 1, 2)).join(line))


def _print_puzzle(env: Any, mdp: Any, path: Any) -> None:
    if isinstance(env, jaxrl.envs.Sokoban):
        typer.echo(env.draw(mdp.states[path.rows[0]]))
    if not path.ends:
        typer.echo("The optimal policy does not reach the goal.")
        return
    steps = list(zip(path.rows, path.actions, strict=False))
    if isinstance(env, jaxrl.envs.Maze):
        cells, columns = list("".join(env.layout).replace("S", ".").replace("G", ".")), env.shape[1]
        for row, action in steps:
            cells[row] = _ARROWS[env.directions[action]]
        cells[path.rows[0]], cells[path.rows[-1]] = "S", "G"
        if columns > _CELLS_UP_TO:
            typer.echo("The maze is too wide for a terminal. --output draws it.")
        else:
            typer.echo("\n".join(textwrap.wrap("".join(cells), columns)))
        moves = "".join(_ARROWS[env.directions[action]] for action in path.actions)
    elif isinstance(env, jaxrl.envs.Sokoban):
        # The usual notation: a capital letter is a push.
        pushes = env.pushes(mdp.states[path.rows])
        moves = "".join(
            ("URDL" if push else "urdl")[a] for a, push in zip(path.actions, pushes, strict=True)
        )
    else:
        moves = " ".join(mdp.action_labels[action] for action in path.actions)
    if path.rows[0] == path.rows[-1]:
        typer.echo("It is solved already.")
    else:
        typer.echo(f"{len(steps):,} moves:\n{textwrap.fill(moves, 100)}")


def _print_graph(mdp: Any, best: Any, table: Any) -> None:
    rows = {label: row for row, label in enumerate(mdp.state_labels)}
    lines, last = [], None
    for state, action, after, probability, reward, _ in table.itertuples(index=False):
        row = rows[state]
        known = ["", ""] if state == last else [state, f"{best.values[row]:.6g}"]
        star = "* " * (action == mdp.action_labels[best.actions[row]])
        lines.append([*known, f"{star}{action}", after, f"{probability:.4g}", f"{reward:.6g}"])
        last = state
    print_table(["state", "value", "action", "next state", "probability", "reward"], lines)
    typer.echo("* marks the optimal action.")


def _print_episode(mdp: Any, best: Any, path: Any) -> None:
    typer.echo("The plan from one start, taking the likeliest outcome at each step:")
    steps = list(zip(path.rows, path.actions, strict=False))
    lines = [
        [mdp.state_labels[row], f"{best.values[row]:.6g}", mdp.action_labels[action]]
        for row, action in steps[:_LINES]
    ]
    print_table(["state", "value", "action"], lines)
    ending = "The episode ends in" if path.ends else "It then returns to"
    typer.echo(f"{ending} state {mdp.state_labels[path.rows[-1]]}, after {len(steps):,} steps.")
