"""The exact model of a finite environment, which is itself an environment."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import sources
from jaxrl.core.env import State, Step
from jaxrl.core.errors import InputError
from jaxrl.core.finite import FiniteEnv, Outcomes, Starts
from jaxrl.core.numbering import Numbering
from jaxrl.core.precision import exactly, is_traced
from jaxrl.core.sampling import edges_of
from jaxrl.core.spaces import Discrete, FiniteSpace
from jaxrl.core.table import OutcomeTable
from jaxrl.core.vectors import lookup

if TYPE_CHECKING:
    import pandas


class Labels:
    """What the states and actions are called. It is hashed once, however many there are."""

    def __init__(self, states: Sequence[Any], actions: Sequence[Any]) -> None:
        self.states, self.actions = (
            labels if isinstance(labels, range) else tuple(labels) for labels in (states, actions)
        )
        self._hash = hash((self.states, self.actions))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and vars(self) == vars(other)


class MDP(FiniteEnv):
    """A sparse finite Markov decision process. Get one from `tabulate` or a `from_` method.

    Its states are row numbers, and it shows the observations of the environment that it came
    from, so a policy from either side runs on the other.
    """

    _table: OutcomeTable
    _starts: Starts
    _edges: Any  # The starts' cumulative probabilities, or None if they are equal.
    _mask: Any  # bool[actions, states], or None if all is allowed
    _observed: Any  # int[states]: the number of each row's observation, or None for the row's own
    _numbering: Numbering | None = eqx.field(static=True)  # of the source's states, if searched
    _space: FiniteSpace = eqx.field(static=True)
    _labels: Labels = eqx.field(static=True)
    time_limit: int | None = eqx.field(static=True)

    def __init__(
        self,
        table: OutcomeTable,
        starts: Starts,
        mask: Any,
        labels: Labels,
        time_limit: int | None = None,
        numbering: Numbering | None = None,
        space: FiniteSpace | None = None,
        observed: Any = None,
    ) -> None:
        self._table, self._starts, self._mask, self._labels = table, starts, mask, labels
        self._edges = None if starts.probability is None else exactly(edges_of, starts.probability)
        self._space = Discrete(len(labels.states)) if space is None else space
        self._numbering, self._observed, self.time_limit = numbering, observed, time_limit

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        layout: str,
        start: Any = 0,
        mask: Any = None,
        terminal: Any = None,
    ) -> Self:
        """Return the model of dense or SciPy sparse arrays. Dense ones may be traced.

        Args:
            transitions: Probabilities on the three axes of `layout`. A sparse matrix has the first
                two merged; a list of sparse matrices has one for each action.
            rewards: [state], [state, action], or laid out as `transitions` are.
            layout: "state,action,next_state" or "action,state,next_state".
            start: The first state, or a probability for each state.
            mask: bool[state, action]. What the arrays say of other actions is ignored.
            terminal: The states whose arrival ends the episode, as numbers or as flags.
        """
        return cls._of(sources.from_arrays(transitions, rewards, layout, start, mask, terminal))

    @classmethod
    def from_gymnasium(cls, env: Any) -> Self:
        """Return the model of a Gymnasium environment, or of its id, that has a table `P`.

        Termination flags, starts and the time limit are kept. Wrappers are not applied.
        """
        return cls._of(sources.from_gymnasium(env))

    @classmethod
    def from_table(
        cls, table: "pandas.DataFrame", *, start: Any = None, name: str = "The table"
    ) -> Self:
        """Return the model of a table with one row for each outcome.

        A state without rows is terminal, and an action without rows is masked.

        Args:
            table: Has the columns `state`, `action`, `next_state`, `probability` and `reward`,
                and perhaps `terminated`. States and actions may have any labels.
            start: A state, or a dict of probabilities by state. By default, the first row's.
            name: What errors call the table.
        """
        return cls._of(sources.from_table(table, start, name))

    @classmethod
    def _of(cls, source: sources.Source) -> Self:
        table, filled = OutcomeTable.of(source.listing, len(source.states), len(source.actions))
        labels = Labels(source.states, source.actions)
        return cls(
            table, source.starts, None if filled.all() else filled, labels, source.time_limit
        )

    def to_table(self) -> "pandas.DataFrame":
        """Return a row for each possible outcome of each allowed action, as `from_table` reads."""
        import pandas

        listing = self._table.listing(self._mask)
        states, actions = (
            pandas.Index(labels, tupleize_cols=False)
            for labels in (self._labels.states, self._labels.actions)
        )
        labelled = listing._replace(
            state=states[listing.state],
            action=actions[listing.action],
            next_state=states[listing.next_state],
        )
        return pandas.DataFrame(labelled._asdict())

    def with_rewards(self, rewards: Any | Callable[[Array, Array, Array], Array]) -> Self:
        """Return the model with other rewards. `jit`, `vmap` and `grad` apply.

        Args:
            rewards: A number; an array over [state], [state, action] or [state, action, next
                state]; or an elementwise function of arrays of those three. States are rows.
        """
        if not callable(rewards):
            rewards = sources.reward_lookup(rewards, self.state_count, self.action_count)
        table = self._table.with_rewards(rewards, self._mask)
        for leaf in jax.tree.leaves(table):
            if not is_traced(leaf) and not np.isfinite(leaf).all():
                raise InputError("Every reward must be a finite number.")
        return eqx.tree_at(lambda mdp: mdp._table, self, table)

    def __repr__(self) -> str:
        return f"MDP({self.state_count} states, {self.action_count} actions)"

    @property
    def state_count(self) -> int:
        """The number of rows."""
        return self._table.dense.probability.shape[-1]

    @property
    def action_count(self) -> int:
        """The number of actions, masked ones included."""
        return self._table.dense.probability.shape[-3]

    @property
    def observation_space(self) -> FiniteSpace:
        return self._space

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.action_count)

    @property
    def states(self) -> State:
        """Each row's label in a table, or its state in the source environment, stacked."""
        if self._numbering is not None:
            return self._numbering.unpack(self._numbering.words)
        if isinstance(self._labels.states, range):
            return np.arange(self.state_count, dtype=np.int32)
        return np.fromiter(self._labels.states, object)

    @property
    def mask(self) -> Any:
        """Which actions are allowed: bool[states, actions]. A terminal state allows none."""
        shape = self.state_count, self.action_count
        return np.ones(shape, bool) if self._mask is None else self._mask.T

    @property
    def state_labels(self) -> Sequence[Any]:
        """What to call each row: its label in a table, and otherwise its number."""
        return self._labels.states

    @property
    def action_labels(self) -> Sequence[Any]:
        return self._labels.actions

    def index(self, state: State) -> Array:
        """Return the row of one of `states`.

        A state that has none is refused if it is concrete, and gives −1 under a trace.
        """
        if not isinstance(self._labels.states, range):
            return jnp.asarray(sources.row_of(state, self._labels.states))
        if self._numbering is None:
            row = jnp.where(Discrete(self.state_count).contains(state), state, -1)
        else:
            row = self._numbering.find(state)
        if not is_traced(row) and row < 0:
            raise InputError(f"The model has no row for the state {state}.")
        return row

    def starts(self) -> Starts:
        return self._starts

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        return self._table.row(state, action)

    def step(self, key: Array, state: Array, action: Array) -> Step:
        return Step(*self._table.sample(key, state, action)[1:])

    @property
    def shows_rows(self) -> bool:
        """Whether the observation of each state has the number of its row."""
        return self._observed is None

    @property
    def observation_numbers(self) -> Any:
        """The number of each row's observation: int[states]."""
        return np.arange(self.state_count, dtype=np.int32) if self.shows_rows else self._observed

    def observe(self, state: Array) -> Array:
        number = state if self._observed is None else lookup(self._observed, state)
        return self._space.member(number)

    def action_mask(self, state: Array) -> Array:
        if self._mask is None:
            return jnp.ones(self.action_count, bool)
        return lookup(self._mask, jnp.arange(self.action_count), state)

    def _start_edges(self) -> tuple[State, Array | None]:
        return self._starts.state, self._edges
