"""The episode that a plan expects."""

from typing import NamedTuple

import numpy as np

from jaxrl.core.mdp import MDP
from jaxrl.planning.dynamics import Model


class Path(NamedTuple):
    """Rows of a model, and the actions between them."""

    rows: list[int]  # one more than the actions
    actions: list[int]
    ends: bool  # whether the episode ends, and does not come back to a row


def likeliest_path(mdp: MDP, actions: np.ndarray) -> Path:
    """Follow an action for each row from the likeliest start, taking each likeliest outcome."""
    table, mask, starts, _ = Model.of(mdp)
    row = int(starts.state[0 if starts.probability is None else np.argmax(starts.probability)])
    if mask is not None and not mask[:, row].any():
        return Path([row], [], True)
    taken = table.listing(np.arange(mdp.action_count)[:, None] == actions)
    likeliest = np.lexsort((-taken.probability, taken.state))
    likeliest = likeliest[np.searchsorted(taken.state, np.arange(mdp.state_count))]
    visited: dict[int, int] = {}
    while row not in visited:
        visited[row], outcome = int(actions[row]), likeliest[row]
        row = int(taken.next_state[outcome])
        if taken.terminated[outcome]:
            return Path([*visited, row], [*visited.values()], True)
    return Path([*visited, row], [*visited.values()], False)
