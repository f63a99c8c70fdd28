"""Reading arrays, Gymnasium's tables and pandas tables into listings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrl.core.errors import InputError, suggest
from jaxrl.core.finite import Starts
from jaxrl.core.listing import SUM_TOLERANCE, Blame, Listing, checked, numbers
from jaxrl.core.precision import is_traced, library_for

COLUMNS = ("state", "action", "next_state", "probability", "reward")
_STATE_FIRST = {"state,action,next_state": True, "action,state,next_state": False}


class Source(NamedTuple):
    """All that a model is made from."""

    listing: Listing
    states: Sequence[Any]  # labels
    actions: Sequence[Any]
    starts: Starts
    time_limit: int | None = None


def from_arrays(
    transitions: Any, rewards: Any, layout: str, start: Any, mask: Any, terminal: Any
) -> Source:
    """See `MDP.from_arrays`."""
    state_first = _STATE_FIRST.get(str(layout).replace(" ", ""))
    if state_first is None:
        known = " or ".join(map(repr, _STATE_FIRST))
        raise InputError(f"layout must be {known}, not {layout!r}.")
    matrix, states, actions = _matrix("transitions", transitions, state_first)
    if is_traced(matrix):
        rows, after = np.divmod(np.arange(matrix.size), states)
        probability = matrix.ravel()
    else:
        from scipy import sparse

        entries = sparse.coo_array(matrix)
        # An empty row gets an entry of 0, so that it is refused and not taken for a masked one.
        empty = np.flatnonzero(np.bincount(entries.row, minlength=states * actions) == 0)
        rows, after = np.append(entries.row, empty), np.append(entries.col, 0 * empty)
        probability = np.append(entries.data.astype(float), 0.0 * empty)
    state, action = np.divmod(rows, actions) if state_first else np.divmod(rows, states)[::-1]

    if _is_sparse(rewards) or (rewards := numbers("rewards", rewards)).ndim == 3:
        each, *sizes = _matrix("rewards", rewards, state_first)
        if sizes != [states, actions]:
            raise InputError("Rewards for each next state must have the shape of the transitions.")
        reward = each[rows, after]
    else:
        reward = reward_lookup(rewards, states, actions)(state, action, after)

    allowed = np.ones((states, actions), bool) if mask is None else np.array(mask, bool)
    if allowed.shape != (states, actions):
        raise InputError(f"mask must be [state, action] = {states, actions}, not {allowed.shape}.")
    ends = np.asarray([] if terminal is None else terminal).ravel()
    if ends.size:
        ends = np.flatnonzero(ends) if (ends.dtype, ends.shape) == (bool, (states,)) else ends
        if ends.dtype.kind not in "iu" or ((ends < 0) | (ends >= states)).any():
            raise InputError(f"terminal must list states below {states}, or flag every state.")
        allowed[ends] = False
    listing = Listing(state, action, after, probability, reward, np.zeros(len(rows), bool))
    listing = listing.select(np.flatnonzero(allowed[state, action]))
    listing = checked(listing, states, actions, _by_number("The arrays", listing))
    return Source(listing, range(states), range(actions), _starts(start, range(states)))


def reward_lookup(rewards: Any, states: int, actions: int) -> Any:
    """Return the function of states, actions and next states that reads an array of rewards."""
    rewards = numbers("rewards", rewards)
    if rewards.shape != (states, actions, states)[: rewards.ndim]:
        raise InputError(
            f"rewards must be [state] = ({states},), [state, action] = {states, actions} or given "
            f"for each next state, not of shape {rewards.shape}."
        )

    def read(*index: Any) -> Any:
        table = library_for((rewards, index)).asarray(rewards)
        return table[index[: rewards.ndim]] + np.zeros(np.shape(index[0]))

    return read


def from_gymnasium(env: Any) -> Source:
    """See `MDP.from_gymnasium`."""
    if isinstance(env, str):
        import gymnasium

        env = gymnasium.make(env)
    inner = getattr(env, "unwrapped", env)
    name = type(inner).__name__
    if not hasattr(inner, "P") or not hasattr(inner, "initial_state_distrib"):
        raise InputError(f"{name} has no transition table: it lacks P or initial_state_distrib.")
    if getattr(inner, "fickle_passenger", False):
        raise InputError("Taxi's fickle passenger is missing from its table P.")
    states, actions = int(inner.observation_space.n), int(inner.action_space.n)
    entries = [
        (s, a, *entry) for s in range(states) for a in range(actions) for entry in inner.P[s][a]
    ]
    state, action, probability, after, reward, done = np.array(entries, float).T
    whole = (column.astype(np.int32) for column in (state, action, after))
    listing = Listing._make([*whole, probability, reward, done.astype(bool)])
    listing = checked(listing, states, actions, _by_number(name, listing))
    limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
    starts = _starts(inner.initial_state_distrib, range(states))
    return Source(listing, range(states), range(actions), starts, limit)


def from_table(table: Any, start: Any, name: str) -> Source:
    """See `MDP.from_table`."""
    import pandas

    table = pandas.DataFrame(table)
    for column in COLUMNS:
        if (count := list(table.columns).count(column)) != 1:
            raise InputError(f'{name} needs one column "{column}", and has {count}.')
    if table.empty:
        raise InputError(f"{name} has no rows.")
    for column in table.columns.intersection([*COLUMNS, "terminated"]):
        for row in table.index[table[column].isna()][:1]:
            raise InputError(f"{name}, row {row}: the {column.replace('_', ' ')} is missing.")
    for column in ("probability", "reward"):
        for row, value in table[column][pandas.to_numeric(table[column], "coerce").isna()].items():
            raise InputError(f'{name}, row {row}: the {column} "{value}" is not a number.')
    flags = table.get("terminated", pandas.Series(False, table.index))
    for row, value in flags[~flags.isin([True, False, 0, 1])].items():
        raise InputError(f'{name}, row {row}: terminated is "{value}", not true or false.')

    codes, states = _code(pandas.concat([table["state"], table["next_state"]]))
    (state, after), (action, actions) = np.split(codes, 2), _code(table["action"])
    _refuse_near_misses(
        states, state, lambda number: f"{name}, row {table.index[np.argmax(after == number)]}"
    )

    def blame(outcomes: np.ndarray) -> tuple[str, str]:
        rows = list(map(str, table.index[outcomes]))
        if len(rows) > 2 and outcomes[-1] - outcomes[0] == len(rows) - 1:
            listed = f"{rows[0]} to {rows[-1]}"
        else:
            listed = ", ".join(rows[:8] + ["…"] * (len(rows) > 8))
        pair = f'state "{states[state[outcomes[0]]]}", action "{actions[action[outcomes[0]]]}"'
        return f"{name}, row{'s' * (len(rows) > 1)} {listed}", pair

    probability, reward = (table[column].to_numpy(float) for column in COLUMNS[3:])
    listing = Listing(state, action, after, probability, reward, flags.to_numpy(bool))
    listing = checked(listing, len(states), len(actions), blame)
    first = (
        start if isinstance(start, Mapping) else {states[state[0]] if start is None else start: 1}
    )
    try:
        return Source(listing, states, actions, _starts(first, states))
    except InputError as error:
        raise InputError(f"{name}, start: {error}") from None


def _is_sparse(array: Any) -> bool:
    listed = isinstance(array, list | tuple) and len(array) > 0
    return hasattr(array[0] if listed else array, "tocoo")


def _matrix(name: str, array: Any, state_first: bool) -> tuple[Any, int, int]:
    """Merge the first two axes of the layout. Also return the counts of states and actions."""
    if _is_sparse(array):
        from scipy import sparse

        if isinstance(array, list | tuple):
            if state_first or {part.shape for part in array} != {(array[0].shape[1],) * 2}:
                raise InputError(
                    f"A list of sparse {name} holds one square matrix for each action, so its "
                    'layout is "action,state,next_state".'
                )
            array = sparse.vstack(array)
        array = sparse.csr_array(array) if array.ndim == 2 else array
    else:
        array = numbers(name, array)
    shape, states = array.shape, array.shape[-1] if array.ndim else 0
    if states and array.ndim == 2 and shape[0] % states == 0 and _is_sparse(array):
        return array, states, shape[0] // states
    if not states or array.ndim != 3 or shape[1 - state_first] != states:
        axes = "state, action" if state_first else "action, state"
        raise InputError(
            f"The layout says that {name} are [{axes}, next state], but they are {shape}."
        )
    return array.reshape((-1, states)), states, shape[state_first]


def _by_number(name: str, listing: Listing) -> Blame:
    return lambda at: (name, f"state {listing.state[at[0]]}, action {listing.action[at[0]]}")


def _code(column: Any) -> tuple[np.ndarray, Sequence[Any]]:
    """Number the labels: whole numbers in rising order, and others as they first appear."""
    codes, distinct = column.factorize()
    labels = distinct.tolist()
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", str(label)) for label in labels):
        order = np.argsort([int(label) for label in labels], kind="stable")
        codes, labels = np.argsort(order)[codes], [labels[number] for number in order]
    return codes.astype(np.int32), range(len(labels)) if labels == [*range(len(labels))] else labels


def _refuse_near_misses(labels: Sequence[Any], state: np.ndarray, place: Any) -> None:
    """Refuse "Home" for "home", or "1.0" for "1", which would silently become a terminal state."""

    def plain(number: int) -> str:
        return re.sub(r"[.,]0+$", "", str(labels[number]).casefold().strip())

    acts = np.bincount(state, minlength=len(labels)) > 0
    spellings = (
        {} if acts.all() else {plain(number): number for number in np.flatnonzero(acts).tolist()}
    )
    for number in np.flatnonzero(~acts).tolist():
        if plain(number) in spellings:
            raise InputError(
                f"{place(number)}: the next state {labels[number]!r} has no rows, but "
                f"{labels[spellings[plain(number)]]!r} has. Spell them alike if they are one "
                "state, or else rename one."
            )


def _starts(start: Any, labels: Sequence[Any]) -> Starts:
    """Read one state, a probability for every state, or a dict of probabilities by label."""
    if not isinstance(start, Mapping) and np.ndim(start) > 0:
        rows, chances = np.arange(len(labels), dtype=np.int32), numbers("start", start)
        if chances.shape != rows.shape:
            raise InputError(f"start must be one state or {len(labels)} probabilities.")
    else:
        start = start if isinstance(start, Mapping) else {np.asarray(start).item(): 1}
        rows = np.array([row_of(label, labels) for label in start], np.int32)
        chances = numbers("start", list(start.values()))
    if is_traced(chances):
        return Starts(rows, chances / chances.sum())
    if not (chances >= 0).all() or not abs(chances.sum() - 1) < SUM_TOLERANCE:
        raise InputError(
            f"The start probabilities must be 0 or more and sum to 1, not {chances.sum()}."
        )
    rows, chances = rows[chances > 0], chances[chances > 0]
    return Starts(rows, None if np.ptp(chances) == 0 else chances / chances.sum())


def row_of(label: Any, labels: Sequence[Any]) -> int:
    """Return the row of the state that has this label."""
    if label not in labels:
        known = [str(label) for label in labels[:10_000]]
        hint = suggest(str(label), known) if len(known) <= 20 else ""
        raise InputError(f"There is no state {label!r}. {hint}".strip())
    return labels.index(label)
