"""An equilibrium of a zero-sum game with hidden information, by linear programming.

A player's unknowns are the chances that they make each sequence of their own moves. Payoffs are
linear in those, and perfect recall lets a sequence be named by its last move.
"""

from typing import Any

import numpy as np

from jaxrl.games.tree import GameTree, histories


def equilibrium(tree: GameTree) -> np.ndarray:
    """Return each move's probability: float[actions, positions]."""
    from scipy import optimize, sparse

    mdp, (moves, last, last_after, luck) = tree.positions, histories(tree)
    numbers = (
        1 + tree.sets[:, None].astype(int) * mdp.action_count + np.arange(mdp.action_count)[None]
    )
    size = int(numbers.max()) + 1
    paid = luck[moves.state] * moves.probability * tree.rewards[0, moves.next_state]
    payoffs = sparse.csr_array((paid, tuple(last_after)), (size, size))

    def rules(player: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return E, e and the player's sequences x, where E x = e says that x is a strategy."""
        own = np.flatnonzero((tree.movers == player) & (luck > 0))
        rows = own[np.unique(tree.sets[own], return_index=True)[1]]
        places, actions = np.nonzero(mdp.mask[rows])
        sequences = np.concatenate([[0], numbers[rows[places], actions]])
        entries = np.concatenate([np.ones(len(sequences)), -np.ones(len(rows))])
        equations = np.concatenate([[0], 1 + places, 1 + np.arange(len(rows))])
        matrix = sparse.csc_array(
            (entries, (equations, np.concatenate([sequences, last[player, rows]]))),
            (1 + len(rows), size),
        )
        return matrix[:, sequences], np.eye(1, 1 + len(rows))[0], sequences

    chances, both = np.zeros(size), [rules(0), rules(1)]
    for player, gains in enumerate((payoffs, -payoffs.T)):
        (mine, totals, own), (theirs, weights, other) = both[player], both[1 - player]
        # The further unknowns are the values at the other's sets, which the dual of their best
        # response bounds.
        found = optimize.linprog(
            np.concatenate([np.zeros(len(own)), -weights]),
            sparse.hstack([-gains.tocsr()[own][:, other].T, theirs.T]),
            np.zeros(len(other)),
            sparse.hstack([mine, sparse.csr_array((len(totals), len(weights)))]),
            totals,
            [(0, None)] * len(own) + [(None, None)] * len(weights),
        )
        if not found.success:
            raise RuntimeError(f"The game's linear programme failed: {found.message}")
        chances[own] = found.x[: len(own)].clip(0)
    table = chances[numbers] * mdp.mask
    table = np.where(table.sum(axis=1, keepdims=True) > 1e-12, table, mdp.mask)
    return (table / np.maximum(table.sum(axis=1, keepdims=True), 1e-12)).T
