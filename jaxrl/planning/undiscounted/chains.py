"""The total reward of one policy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from jaxrl.core.finite import Starts
from jaxrl.planning.linear import doubled
from jaxrl.planning.undiscounted.graph import NONE, Choices

EPS = np.finfo(float).eps
_ELIMINATE_UP_TO = 1000


class Outcome(NamedTuple):
    """What a policy earns from each state."""

    values: np.ndarray
    error: np.ndarray  # a bound for each value
    duration: np.ndarray  # a bound on the expected steps until nothing more is paid
    moving: np.ndarray  # bool: the value is finite, and the state is left for good
    gaining: np.ndarray  # bool: the state is in a loop that pays without limit


class Chain(NamedTuple):
    """The Markov chain of a policy."""

    chances: Any  # sparse [states, states]
    ends: np.ndarray  # bool[states]: whether the episode can end from here
    reward: np.ndarray
    size: np.ndarray  # the mean of |r|
    eps: float

    @classmethod
    def taking(cls, choices: Choices, rows: np.ndarray) -> "Chain":
        """Return the chain of one row for each state."""
        states = np.flatnonzero(rows != NONE)
        return cls._of(choices, states, rows[states], np.ones(len(states)))

    @classmethod
    def mixing(cls, choices: Choices, policy: np.ndarray) -> "Chain":
        """Return the chain of a policy that is given as float[actions, states]."""
        shares = np.asarray(policy, float)[choices.action, choices.owner]
        rows = np.flatnonzero(shares > 0)
        states, shares = choices.owner[rows], shares[rows]
        return cls._of(choices, states, rows, shares / np.bincount(states, shares)[states])

    @classmethod
    def _of(cls, choices: Choices, states: Any, rows: Any, shares: Any) -> "Chain":
        places = states.astype(np.int32), rows.astype(np.int32)
        weights = sparse.csr_array((shares, places), (choices.states, len(choices.owner)))
        reward, size = weights @ choices.reward, weights @ choices.size
        reward[abs(reward) <= 2 * choices.eps * size] = 0
        ends = (weights @ choices.ending > 0) | (np.diff(weights.indptr) == 0)
        return cls(weights @ choices.chances, ends, reward, size, choices.eps)

    def evaluate(self) -> Outcome:
        """Return the total reward: ±inf where a loop pays or costs for ever, NaN if undefined."""
        classes, recurrent = self._classes()
        drift = self._drifts(classes, recurrent)
        values = np.zeros(len(classes))
        with np.errstate(invalid="ignore"):  # inf − inf is the right NaN.
            for loops, total in (
                (drift > 0, np.inf),
                (drift < 0, -np.inf),
                (np.isnan(drift), np.nan),
            ):
                values[_reached(self.chances.T, np.flatnonzero(loops))] += total
        moving = ~recurrent & (values == 0)
        error, duration = np.zeros((2, len(values)))
        values[moving], error[moving], duration[moving] = self._totals(moving)
        return Outcome(values, error, duration, moving, drift > 0)

    def recurrence(self, starts: Starts) -> tuple[np.ndarray, np.ndarray]:
        """Tell which states are returned to for ever, and which of those the starts lead to."""
        first = starts.state if starts.probability is None else starts.state[starts.probability > 0]
        recurrent = self._classes()[1]
        return recurrent, recurrent & _reached(self.chances, first)

    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        """Label the communicating classes, and flag the states of those that cannot be left."""
        count, classes = csgraph.connected_components(self.chances, connection="strong")
        tails = np.repeat(classes, np.diff(self.chances.indptr))
        left = np.zeros(count, bool)
        left[classes[self.ends]] = left[tails[tails != classes[self.chances.indices]]] = True
        return classes, ~left[classes]

    def _drifts(self, classes: np.ndarray, recurrent: np.ndarray) -> np.ndarray:
        """Return the sign of each recurrent state's long-run reward, or NaN if it swings."""
        pays, costs = (
            recurrent & (np.bincount(classes, signed)[classes] > 0)
            for signed in (self.reward > 0, self.reward < 0)
        )
        drift, mixed = pays.astype(float) - costs, pays & costs
        if mixed.any():  # The sign is that of one round trip from any state of the class.
            members = np.flatnonzero(mixed)
            _, firsts, which = np.unique(classes[members], return_index=True, return_inverse=True)
            homes, away = members[firsts], mixed.copy()
            away[homes] = False
            until_home, error, duration = np.zeros((3, len(classes)))
            until_home[away], error[away], duration[away] = self._totals(away)
            trip = (self.reward + self.chances @ until_home)[homes]
            rounding = 4 * self.eps * self.size[mixed].max() * (1 + duration)
            doubt = (self.chances @ (error + rounding))[homes]
            drift[members] = np.where(abs(trip) > doubt, np.sign(trip), np.nan)[which]
        return drift

    def _totals(self, inside: np.ndarray) -> tuple[Any, Any, Any]:
        """Return the reward until `inside` is left, a bound on its error, and one on the steps."""
        if not inside.any():
            return 0, 0, 0
        chances, reward = self.chances[inside][:, inside], self.reward[inside]
        solve, terms = _solver(chances), np.diff(chances.indptr) + 2
        values, steps = solve(reward), solve(np.ones(len(reward)))

        def residual(x: np.ndarray, right: Any) -> float:
            rounding = terms * EPS * (abs(right) + chances @ abs(x))
            return (abs(right + chances @ x - x) + rounding).max()

        # An error in one step's equation counts once for each step that is taken.
        if not (shortfall := residual(steps, 1)) < 1:
            return values, np.inf, np.inf
        duration = steps / (1 - shortfall)
        return values, residual(values, reward) * duration, duration


def _reached(edges: Any, origins: np.ndarray) -> np.ndarray:
    if not len(origins):
        return np.zeros(edges.shape[0], bool)
    return csgraph.dijkstra(edges, indices=origins, min_only=True, unweighted=True) < np.inf


def _solver(chances: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Return the solver of x = b + P x, for a chain that surely ends."""
    if np.diff(chances.indptr).max() <= 1:
        return lambda right: _by_doubling(chances, right)
    matrix = sparse.eye_array(chances.shape[0], format="csr") - chances
    factors: list[Any] = []

    def solve(right: np.ndarray) -> np.ndarray:
        # Elimination fills in on a well-mixed graph, where Krylov steps are quick; and vice versa.
        large = len(right) > _ELIMINATE_UP_TO
        if large and not factors and (x := _by_krylov(matrix, right)) is not None:
            return x
        if not factors:
            try:
                factors.append(linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0))
            except RuntimeError:  # The chance of ending is lost in rounding.
                return np.full(len(right), np.nan)
        x = factors[0].solve(right)
        return x + factors[0].solve(right - matrix @ x)

    return solve


def _by_krylov(matrix: Any, right: np.ndarray) -> np.ndarray | None:
    """Restart GMRES for as long as that halves the residual. Return None if it stops short."""
    x, residual = np.zeros(len(right)), right
    while residual.any():
        better = x + linalg.gmres(matrix, residual, rtol=1e-8, restart=30, maxiter=1)[0]
        left = right - matrix @ better
        if not np.linalg.norm(left) < np.linalg.norm(residual) / 2:
            break
        x, residual = better, left
    return x if abs(residual).max() <= 1000 * EPS * abs(x).max() else None


def _by_doubling(chances: Any, right: np.ndarray) -> np.ndarray:
    """Add up along single successors, twice as far in each round."""
    goes_on = np.diff(chances.indptr) > 0
    after, chance = np.zeros(len(right), np.int32), np.zeros(len(right))
    after[goes_on], chance[goes_on] = chances.indices, chances.data
    for _ in range(70):
        if not chance.any():
            break
        chance, after, right = doubled((chance, after, right))
    return right
