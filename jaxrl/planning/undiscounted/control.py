"""The best total reward."""

import numpy as np

from jaxrl.planning.undiscounted.chains import EPS, Chain, Outcome
from jaxrl.planning.undiscounted.graph import NONE, Choices

_MOST_SWEEPS = 128


def optimise(choices: Choices, limit: int) -> tuple[np.ndarray, Outcome, int]:
    """Return each state's best row, what that policy earns, and the improvements that it took.

    States from which reward 0 can be kept for ever may stop. From the others, a policy that surely
    ends or stops is improved, strictly, so that it never turns into one that goes round for ever.
    """
    every = np.ones(len(choices.owner), bool)
    terminal = ~choices.owns(every)
    resting = choices.first(choices.closed(choices.reward == 0, terminal))
    gaining, swinging = _endless_loops(choices)
    stops, loops = terminal | (resting != NONE), gaining != NONE

    rows = choices.surely_reach(stops | loops)
    doomed = (rows == NONE) & ~stops & ~loops
    safe = ~choices.may_enter(doomed)
    towards_loops, unbounded, undefined = gaining, loops, np.zeros_like(loops)
    if loops.any():
        towards_loops = np.where(loops, gaining, choices.head_for(loops, safe, ending=False))
        unbounded = towards_loops != NONE
        undefined = choices.head_for(loops, every, ending=False) != NONE
    if swinging.any():
        undefined = undefined | swinging | (choices.surely_reach(stops | loops | swinging) != NONE)

    finite = ~doomed & ~unbounded
    rows, outcome, count = _improve(
        choices, np.where(finite, rows, NONE), safe & finite[choices.owner], limit
    )
    outcome.values[doomed] = np.where(undefined[doomed], np.nan, -np.inf)
    outcome.values[unbounded] = np.inf
    moving = outcome.moving & (rows != NONE)
    rows = np.select(
        [unbounded, doomed, moving], [towards_loops, choices.first(every), rows], resting
    )
    return rows, outcome._replace(moving=moving), count


def _endless_loops(choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """Return rows that go round and gain for ever, and flag states that can swing about 0 for ever.

    Among actions that never end the episode, and with leave to stop anywhere, going round for ever
    is a strict improvement only where it gains.
    """
    gaining, nowhere = np.full(choices.states, NONE), np.zeros(choices.states, bool)
    usable = choices.ending == 0
    while (choices.reward[usable] > 0).any():
        usable = choices.closed(usable, nowhere)
        rows, outcome, _ = _improve(choices, np.full(choices.states, NONE), usable, 2**31)
        if not outcome.gaining.any():
            gains, doubt = _gains(choices, outcome.values, outcome.error)
            doubt += 4 * choices.eps * choices.size.max() * outcome.duration.max()
            return gaining, choices.owns(choices.closed(usable & (gains >= -doubt), nowhere))
        gaining[outcome.gaining] = rows[outcome.gaining]
        usable &= ~outcome.gaining[choices.owner] & ~choices.may_enter(outcome.gaining)
    return gaining, nowhere


def _improve(
    choices: Choices, rows: np.ndarray, usable: np.ndarray, limit: int
) -> tuple[np.ndarray, Outcome, int]:
    """Run policy iteration until nothing is surely better, or the policy stops ending."""
    firsts = np.flatnonzero(np.diff(choices.owner, prepend=NONE))
    count = 0
    while True:
        outcome = Chain.taking(choices, rows).evaluate()
        if not np.isfinite(outcome.values + outcome.error).all():
            return rows, outcome._replace(error=outcome.error + np.inf), count
        values, improved = outcome.values.copy(), rows.copy()
        # Backups carry good news further than one improvement does, for much less than a solve.
        for sweep in range(min(4 << count, _MOST_SWEEPS)):
            gains, doubt = _gains(choices, values, outcome.error)
            if sweep == 0:
                untaken = gains.max(where=usable, initial=0)
            gains[~usable | (gains <= doubt)] = 0
            if not gains.any():
                break
            best = np.zeros(choices.states)
            best[choices.owner[firsts]] = np.maximum.reduceat(gains, firsts)
            better = choices.first((gains > 0) & (gains == best[choices.owner]))
            values, improved = values + best, np.where(better == NONE, improved, better)
        if (improved == rows).all():
            return (
                rows,
                outcome._replace(error=outcome.error + untaken * (1 + outcome.duration.max())),
                count,
            )
        if count >= limit:
            return rows, outcome._replace(error=outcome.error + np.inf), count
        rows, count = improved, count + 1


def _gains(
    choices: Choices, values: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Q − V for each row, and how much of that could be error or rounding."""
    gains = choices.chances @ values
    gains += choices.reward
    gains -= values[choices.owner]
    noise = error + (choices.width + 2) * EPS * abs(values)
    doubt = choices.chances @ noise
    doubt += noise[choices.owner]
    doubt += choices.width * choices.eps * choices.size
    return gains, doubt
