"""`jaxrl solve`."""

import json
import math
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.cli import problems
from jaxrl.cli.options import single_values
from jaxrl.cli.tables import print_table
from jaxrl.core.errors import InputError

_ROWS = 40


def solve(
    source: problems.Source,
    discount: problems.Discount = None,
    start: problems.Start = None,
    goal: problems.Goal = None,
    moves: problems.Moves = None,
    level: problems.Level = None,
    horizon: Annotated[int | None, typer.Option(help="Plan for this many steps only.")] = None,
    temperature: Annotated[float | None, typer.Option(help="Find soft values.")] = None,
    tolerance: Annotated[float | None, typer.Option(help="The largest error allowed.")] = None,
    max_states: problems.MaxStates = None,
    changes: problems.Changes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the exact optimal value."""
    options = {"start": start, "goal": goal, "moves": moves, "level": level}
    env = problems.environment(source, single_values(changes), **options)
    discount = problems.discount_for(env, discount)
    if isinstance(env, jaxrl.FiniteGame):
        if (discount, horizon, temperature) != (1, None, None):
            raise InputError("A game is solved with no discount, horizon or temperature.")
        value = jaxrl.games.minimax(env).start_value
        answer: dict[str, Any] = {"start_value": value, "status": "solved"}
        return typer.echo(
            json.dumps(answer) if as_json else f"Minimax value for the first player: {value:z.8f}"
        )
    mdp = problems.model(env, max_states)
    best: Any = jaxrl.solve(
        mdp, discount, horizon=horizon, temperature=temperature, tolerance=tolerance
    )
    status, sentence = problems.verdict(env, mdp, best)
    if status == "hidden" and discount < 1 and horizon is None and temperature is None:
        seeing, best = best, jaxrl.solve_beliefs(mdp, discount, tolerance=tolerance or 1e-8)
        status = "solved" if best.converged else "not converged"
        sentence = (
            f"Optimal start value: {best.start_value:.8f} ± {best.error_bound:.1e}, planning on "
            f"{best.beliefs} beliefs. With the state in view it would be {seeing.start_value:.8g}."
        )
    rows = _rows(mdp, best) if isinstance(env, jaxrl.MDP) else []
    if as_json:
        answer = {
            "start_value": _strict(best.start_value),
            "error_bound": _strict(best.error_bound),
            "converged": bool(best.converged),
            "status": status,
            "iterations": int(best.iterations),
            "states": mdp.state_count,
            "actions": mdp.action_count,
            "discount": discount,
        }
        if rows:
            answer["values"] = {label: _strict(value) for label, value, _ in rows}
            answer["policy"] = {label: action for label, _, action in rows}
        typer.echo(json.dumps(answer, allow_nan=False))
        return
    typer.echo(problems.heading(source, mdp, discount))
    typer.echo(sentence)
    if rows:
        shown = ([label, f"{value:.8g}", action or ""] for label, value, action in rows[:_ROWS])
        print_table(["state", "value", "action"], shown)
    if len(rows) > _ROWS:
        typer.echo(f"These are the first {_ROWS} states. --json prints them all.")


def _rows(mdp: Any, best: Any) -> list[tuple[str, float, str | None]]:
    """Return each state's label, value and action. With a horizon, those of the first step."""
    values, actions = (
        part.reshape(-1, mdp.state_count)[0].tolist() for part in (best.values, best.actions)
    )
    acts = mdp.mask.any(axis=1).tolist()
    return [
        (str(label), values[row], str(mdp.action_labels[actions[row]]) if acts[row] else None)
        for row, label in enumerate(mdp.state_labels)
    ]


def _strict(number: float) -> float | str:
    """JSON has no infinities, so they become text that float() and JavaScript's Number() read."""
    return float(number) if math.isfinite(number) else json.dumps(float(number))
