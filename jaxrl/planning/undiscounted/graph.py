"""A model's allowed actions as the rows of a sparse matrix, and what its graph alone decides."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jaxrl.core.listing import Listing

NONE = -1
"""In place of a state's row: it stops."""


@dataclasses.dataclass
class Choices:
    """One row for each allowed action in each state, ordered by state."""

    owner: np.ndarray  # int[rows]: the state
    action: np.ndarray  # int[rows]
    chances: Any  # sparse [rows, states]: the probabilities of going on
    ending: np.ndarray  # float[rows]: the probability of termination
    reward: np.ndarray  # float[rows]
    size: np.ndarray  # float[rows]: the mean of |r|
    width: int  # the most outcomes in a row
    eps: float  # the precision in which the model was given

    @classmethod
    def of(cls, listing: Listing, states: int, eps: float) -> "Choices":
        """Gather a listing that is ordered by state and action."""
        new = np.ones(len(listing.state), bool)
        new[1:] = (np.diff(listing.state) != 0) | (np.diff(listing.action) != 0)
        firsts = np.flatnonzero(new).astype(np.int32)
        counts = np.diff(firsts, append=np.int32(len(new)))

        def sums(values: np.ndarray) -> np.ndarray:
            return values if new.all() else np.add.reduceat(values, firsts)

        probability = listing.probability.astype(float)
        probability /= np.repeat(sums(probability), counts)
        paid = probability * listing.reward
        reward, size = sums(paid), sums(abs(paid))
        reward = np.where(abs(reward) <= eps * counts * size, 0, reward)  # A fair bet pays 0.
        ending = sums(probability * listing.terminated)
        probability[listing.terminated] = 0
        offsets = np.append(firsts, np.int32(len(new)))
        chances = sparse.csr_array(
            (probability, listing.next_state, offsets), (len(firsts), states)
        )
        chances.eliminate_zeros()
        owner, action = listing.state[firsts], listing.action[firsts]
        return cls(owner, action, chances, ending, reward, size, int(counts.max(initial=1)), eps)

    @property
    def states(self) -> int:
        """The number of states."""
        return self.chances.shape[1]

    @functools.cached_property
    def incoming(self) -> Any:
        """The rows that can lead to each state: sparse [states, rows]."""
        return self.chances.T.tocsr()

    def owns(self, rows: Any) -> np.ndarray:
        """Tell which states have one of some rows."""
        found = np.zeros(self.states, bool)
        found[self.owner[rows]] = True
        return found

    def may_enter(self, states: np.ndarray) -> np.ndarray:
        """Tell which rows can lead to one of the flagged states."""
        return self.chances @ states > 0

    def first(self, rows: np.ndarray) -> np.ndarray:
        """Return each state's first of the flagged rows, or NONE."""
        numbers = np.flatnonzero(rows)[::-1]
        chosen = np.full(self.states, NONE)
        chosen[self.owner[numbers]] = numbers
        return chosen

    def closed(self, usable: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Return the most `usable` rows that lead only to each other's states or `kept` ones."""
        usable, left = usable.copy(), np.bincount(self.owner[usable], minlength=self.states)
        if not usable.any():
            return usable
        lost = np.flatnonzero((left == 0) & ~kept)
        while len(lost):
            rows = self.incoming[lost].indices
            rows = np.unique(rows[usable[rows]])
            usable[rows] = False
            owners, counts = np.unique(self.owner[rows], return_counts=True)
            left[owners] -= counts
            lost = owners[(left[owners] == 0) & ~kept[owners]]
        return usable

    def head_for(self, targets: np.ndarray, usable: np.ndarray, *, ending: bool) -> np.ndarray:
        """Return for each state a row that may bring it nearer a target, or NONE if there is none.

        If `ending`, termination is a target too. A step's length is its cost over its chance, so
        this is the optimal policy of a shortest-path problem and a fair first guess for others.
        """
        cost = np.maximum(-self.reward, 0)
        cost += 1e-9 * (cost.max(initial=0) or 1)  # Of free steps, prefer few and likely ones.
        cost[~usable | targets[self.owner]] = np.inf
        exits = np.flatnonzero((self.ending > 0) & ending).astype(np.int32)
        # The edges run backwards, from each state and from one more node for termination.
        rows = np.append(self.incoming.indices, exits)
        lengths = cost[rows]
        lengths /= np.maximum(np.append(self.incoming.data, self.ending[exits]), 1e-30)
        offsets = np.append(self.incoming.indptr, np.int32(len(rows)))
        owners = self.owner[rows]
        edges = sparse.csr_array((lengths, owners, offsets), (self.states + 1,) * 2)
        origins = np.append(np.flatnonzero(targets), self.states)
        nearer = csgraph.dijkstra(
            edges, indices=origins, min_only=True, return_predecessors=True, limit=1e300
        )[1]
        heads = np.repeat(np.arange(self.states + 1, dtype=np.int32), np.diff(offsets))
        tree = np.flatnonzero(nearer[owners] == heads)
        tree = tree[np.argsort(-lengths[tree], kind="stable")]  # The shortest is written last.
        chosen = np.full(self.states, NONE)
        chosen[owners[tree]] = rows[tree]
        return chosen

    def surely_reach(self, targets: np.ndarray) -> np.ndarray:
        """Return rows that end or reach a target with probability 1, with NONE where none can."""
        usable = np.ones(len(self.owner), bool)
        while True:
            chosen = self.head_for(targets, usable, ending=True)
            risky = self.may_enter((chosen == NONE) & ~targets)
            if not risky[chosen[chosen != NONE]].any():
                return chosen
            usable = self.closed(usable & ~risky, targets)
