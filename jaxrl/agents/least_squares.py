"""Least-squares TD."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import lu_factor, lu_solve

from jaxrl.agents.predictor import Predictor, Standing
from jaxrl.core.env import Env, Transition
from jaxrl.core.errors import InputError
from jaxrl.core.precision import Sum
from jaxrl.core.settings import Real, field, positive_field
from jaxrl.core.vectors import stored_together
from jaxrl.features import Features, SparseFeatures
from jaxrl.features.plain import usual_features
from jaxrl.values import StateValues

_MAX_FEATURES, _SOLVES = 2**14, 3


class LeastSquaresState(NamedTuple):
    """Sums over the steps so far, where x and x′ are the features before and after a step."""

    features: Features
    here: Sum  # Σ ρ x xᵀ
    ahead: Sum  # Σ ρ γ x x′ᵀ
    rewards: Sum  # Σ ρ r x, as a column
    prediction: Standing


class LSTD(Predictor):
    """Solves for the weights at which TD(0) would rest, on all its steps (Bradtke and Barto, 1996).

    It keeps two matrices with a row and a column for each feature. A step touches only the entries
    of its sparse features, and the solve is left until the values are asked for.

    Attributes:
        discount: γ.
        regulariser: Added to the diagonal, after each row is divided by its feature's Σ x².
            The solve is repeated on what that leaves over, which takes its bias away.
    """

    discount: Real = field(0.99, minimum=0, maximum=1)
    regulariser: Real = positive_field(1e-6, kw_only=True)

    def __check_init__(self) -> None:
        self.require_linear()

    def init(self, key: Array, env: Env) -> LeastSquaresState:
        shown = env.observation_space
        features = (self.features or usual_features(shown)).build(key, shown)
        if (size := features.size(shown)) > _MAX_FEATURES:
            raise InputError(
                f"LSTD keeps the square of its {size:,} features, and takes {_MAX_FEATURES:,} at "
                "most. Use fewer, or TD."
            )
        square, column = Sum(*jnp.zeros((2, size, size))), Sum(*jnp.zeros((2, size, 1)))
        return LeastSquaresState(features, square, square, column, self.first_standing(key, env))

    def update(self, key: Array, state: LeastSquaresState, transition: Transition) -> Any:
        features, ratio = state.features, self.ratio(state, transition)
        sparse = isinstance(features, SparseFeatures)
        read = features.active if isinstance(features, SparseFeatures) else features
        here, ahead = read(transition.observation), read(transition.next_observation)
        add, one = (_add_at, jnp.zeros(1, jnp.int32)) if sparse else (_add_outer, jnp.ones(1))
        discount = jnp.where(transition.terminated, 0, self.discount)
        return state._replace(
            here=add(state.here, here, here, ratio),
            ahead=add(state.ahead, here, ahead, ratio * discount),
            rewards=add(state.rewards, here, one, ratio * transition.reward),
        )

    def values(self, state: LeastSquaresState) -> StateValues:
        squares = jnp.diag(state.here.value)[:, None]
        squares = jnp.where(squares > 0, squares, 1)
        matrix = (state.here.value - state.ahead.value) / squares
        factors = lu_factor(matrix + self.regulariser * jnp.eye(len(matrix)))
        wanted, weights = state.rewards.value / squares, jnp.zeros_like(squares)
        for _ in range(_SOLVES):
            weights += lu_solve(factors, wanted - jnp.matmul(matrix, weights, precision="highest"))
        return StateValues(weights[:, 0], None, state.features)


def _add_outer(sums: Sum, rows: Array, columns: Array, amount: Any) -> Sum:
    return sums.add(amount * jnp.outer(rows, columns))


def _add_at(sums: Sum, rows: Array, columns: Array, amount: Any) -> Sum:
    places = rows[:, None], columns[None]
    changed = Sum(*stored_together(*Sum(sums.value[places], sums.excess[places]).add(amount)))
    return jax.tree.map(lambda part, new: part.at[places].set(new), sums, changed)
