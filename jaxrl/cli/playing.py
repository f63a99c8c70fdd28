"""`jaxrl play`."""

import secrets
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxrl
from jaxrl.core.errors import InputError


def play(
    name: Annotated[str, typer.Argument(metavar="GAME", help="tic-tac-toe or kuhn-poker.")],
    policy: Annotated[
        Path | None, typer.Option(help="A saved policy to play. By default, the perfect one.")
    ] = None,
    second: Annotated[bool, typer.Option("--second", help="Let the computer begin.")] = False,
    seed: Annotated[int | None, typer.Option(help="Repeat the computer's draws.")] = None,
) -> None:
    """Play a game against the perfect agent or a saved policy."""
    import jax

    from jaxrl.core.errors import whole_number
    from jaxrl.games.opponents import require_opponent

    game, person = jaxrl.envs.make(name), int(second)
    if not isinstance(game, jaxrl.FiniteGame):
        raise InputError(f"{name} is no game. Choose tic-tac-toe or kuhn-poker.")
    opponent = jaxrl.games.minimax(game).policy if policy is None else jaxrl.load(policy)
    require_opponent(opponent, game)
    key = jax.random.key(
        secrets.randbits(31) if seed is None else whole_number("seed", seed, minimum=0)
    )
    reply = jax.jit(
        lambda key, state: opponent(game.observe(state), game.action_mask(state)).sample(key)
    )
    state, move, paid = game.reset(key), jax.jit(game.move), 0.0
    while not game.is_over(state):
        key, choice_key, move_key = jax.random.split(key, 3)
        if game.player(state) == person:
            typer.echo(f"\n{game.picture(game.observe(state))}\n")
            action = _ask(list(map(str, game.action_labels)), game.action_mask(state))
        else:
            action = int(reply(choice_key, state))
            typer.echo(f"The computer plays {game.action_labels[action]}.")
        state = move(move_key, state, action)
        paid += float(game.rewards(state)[person])
    verdict = "It is a draw" if paid == 0 else f"You {'win' if paid > 0 else 'lose'}"
    typer.echo(f"\n{game.picture(game.view(state, jax.numpy.asarray(person)))}\n")
    typer.echo(f"{verdict}{f' {abs(paid):g}' * (abs(paid) not in (0, 1))}.")


def _ask(labels: list[str], mask: Any) -> int:
    legal = [label for label, allowed in zip(labels, mask.tolist(), strict=True) if allowed]
    while (
        answer := typer.prompt(f"Your move ({', '.join(legal)}; q quits)").strip().lower()
    ) not in legal:
        if answer in ("q", "quit"):
            raise typer.Exit
        typer.echo(
            f"{answer} is not allowed now." if answer in labels else f"{answer!r} is no move."
        )
    return labels.index(answer)
