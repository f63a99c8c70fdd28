"""Small random models against SciPy's linear program and against trying every policy."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import jaxrl
from jaxrl.planning import undiscounted
from jaxrl.planning.dynamics import Model

STATES, ACTIONS = 5, 3
seeds = st.integers(0, 2**32 - 1)


def draw(seed, sparse):
    """Return arrays whose last state is terminal, and the model of them."""
    generator = np.random.default_rng(seed)
    chances = generator.dirichlet(np.ones(STATES), (STATES, ACTIONS))
    if sparse:
        chances = np.eye(STATES)[generator.integers(STATES, size=(2, STATES, ACTIONS))]
        chances = np.where(
            generator.random((STATES, ACTIONS, 1)) < 0.6, chances[0], chances.mean(0)
        )
    rewards = generator.choice([-2.0, -1, 0, 1], (STATES, ACTIONS), p=[0.2, 0.3, 0.35, 0.15])
    mask = generator.random((STATES, ACTIONS)) < 0.6
    mask[:, 0], mask[-1] = True, False
    mdp = jaxrl.MDP.from_arrays(chances, rewards, layout="state,action,next_state", mask=mask)
    return chances, rewards, mask, mdp


@pytest.mark.parametrize(
    "planner", [jaxrl.value_iteration, jaxrl.policy_iteration, jaxrl.modified_policy_iteration]
)
@settings(max_examples=40)
@given(seeds, st.sampled_from([0, 0.5, 0.9, 0.999]), st.sampled_from([1.0, 1e-3, 1e-8]))
def test_discounted_errors_are_within_the_bound(planner, seed, discount, tolerance):
    chances, rewards, mask, mdp = draw(seed, sparse=False)
    excess = (discount * chances - np.eye(STATES)[:, None])[mask]
    bounds = [(None, None)] * (STATES - 1) + [(0, 0)]
    truth = optimize.linprog(np.ones(STATES), excess, -rewards[mask], bounds=bounds).x
    best = planner(mdp, discount, tolerance=tolerance)
    assert best.converged
    assert abs(best.values - truth).max() <= best.error_bound <= tolerance
    earned = jaxrl.evaluate_policy(mdp, best.policy, discount)
    assert abs(earned.values - best.values).max() <= best.error_bound + earned.error_bound


@jax.jit
def in_float32(mdp, discount):
    return jaxrl.solve(mdp, discount)


@settings(max_examples=40)
@given(seeds, st.sampled_from([0.9, 0.9999, 1.0]))
def test_the_bound_covers_float32(seed, discount):
    mdp = draw(seed, sparse=False)[-1]
    rough = in_float32(mdp, discount)
    assert abs(rough.values - jaxrl.solve(mdp, discount).values).max() <= rough.error_bound


def total_reward(chances, rewards):
    """Sum a chain's rewards over 2¹⁵ steps, with ±inf where any loop it can reach drifts."""
    power, total = chances, rewards
    for _ in range(15):
        power, total = power @ power, total + power @ total
    window = [np.linalg.matrix_power(chances, n) @ power for n in range(12)]
    drift, reach = np.mean(window, axis=0) @ rewards, np.mean(window, axis=0) > 1e-9
    gains, loses = reach @ (drift > 1e-9), reach @ (drift < -1e-9)
    swings = reach @ ((abs(drift) < 1e-9) & (rewards != 0))
    return np.select([swings | (gains & loses), gains, loses], [np.nan, np.inf, -np.inf], total)


@settings(max_examples=150)
@given(seeds)
def test_discount_one_against_every_policy(seed):
    chances, rewards, mask, mdp = draw(seed, sparse=True)
    chances[-1], rewards[-1], rows = np.eye(STATES)[-1], 0, np.arange(STATES)

    def earned(actions):
        return total_reward(chances[rows, actions], rewards[rows, actions])

    policies = itertools.product(*map(np.flatnonzero, mask[:-1]), [0])
    truth = np.fmax.reduce([earned(list(actions)) for actions in policies])
    # The solver alone: each new shape of table would compile the step that attaches derivatives.
    best = undiscounted.solve(Model.of(mdp), None, 1, None, 1000, visits=False)
    defined = ~np.isnan(best.values)
    assert not (truth[~defined] > -np.inf).any()
    slack = best.error_bound + 1e-14  # The reference rounds too.
    np.testing.assert_allclose(best.values[defined], truth[defined], rtol=0, atol=slack)
    np.testing.assert_allclose(earned(best.actions)[defined], truth[defined], rtol=0, atol=slack)
    assert best.error_bound < 1e-9
