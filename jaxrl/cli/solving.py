"""`jaxrl solve`."""

import json
from typing import Annotated

import typer

import jaxrl
from jaxrl.cli.options import single_values


def solve(
    env: Annotated[str, typer.Argument(help="An environment from `jaxrl list`.")],
    discount: Annotated[float, typer.Option(help="The discount, γ.")] = 0.99,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="Change a setting, as slip=0.1.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the exact optimal value."""
    settings = {path.removeprefix("env."): value for path, value in single_values(changes).items()}
    mdp = jaxrl.tabulate(jaxrl.replace(jaxrl.envs.make(env), settings))
    best = jaxrl.value_iteration(mdp, discount)
    answer = {
        "start_value": float(best.start_value),
        "error_bound": float(best.error_bound),
        "converged": bool(best.converged),
        "iterations": int(best.iterations),
        "states": mdp.state_count,
        "actions": mdp.action_count,
        "discount": discount,
    }
    if as_json:
        typer.echo(json.dumps(answer))
        return
    typer.echo(
        f"{env}: {mdp.state_count:,} states, {mdp.action_count} actions, discount {discount}"
    )
    typer.echo(f"Optimal start value: {best.start_value:.8f} ± {best.error_bound:.1e}")
