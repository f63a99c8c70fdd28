import jax
import numpy as np
import optax
import pytest
from probes import KEY, Loop

import jaxrl
from jaxrl import agents, envs
from jaxrl.core.loops import rematerialised_scan
from jaxrl.returns import standardised


def grid(prize):
    return envs.GridWorld("S.\n.G", {"G": prize}, step_reward=-0.1, time_limit=8)


def learnt_values(step_size, prize):
    agent = agents.QLearning(step_size, 0.9, jaxrl.EpsilonGreedy(1))
    return jaxrl.train(agent, grid(prize), KEY, steps=262, points=2).state.action_values.array[0, 1]


def after_reinforce(step_size, prize):
    run = jaxrl.train(agents.Reinforce(step_size, environments=2), grid(prize), KEY, iterations=4)
    return run.policy(0).log_prob(1)


def after_natural_steps(step_size, cost):
    agent = agents.NaturalPolicyGradient(step_size, baseline=False, solver_iterations=2)
    env = envs.Regulator(action_cost=cost[None, None], time_limit=3)
    return jaxrl.train(agent, env, KEY, iterations=2, points=1).policy.weights.sum()


def after_ppo(step_size, cost):
    agent = agents.PPO(
        step_size / 10, features=None, environments=2, rollout_steps=4, epochs=1, minibatches=1
    )
    env = envs.Regulator(action_cost=cost[None, None], time_limit=3)
    return jaxrl.train(agent, env, KEY, iterations=2, points=1).policy.weights.sum()


@pytest.mark.parametrize(
    "outcome", [learnt_values, after_reinforce, after_natural_steps, after_ppo]
)
def test_gradients_through_training_agree_with_finite_differences(outcome):
    """The table's unvisited rows give Adam a gradient of exactly 0."""
    with jax.enable_x64(True):
        both, point = jax.jit(jax.value_and_grad(lambda x: outcome(*x))), np.array([0.05, 2.0])
        known = [(both(point + h)[0] - both(point - h)[0]) / 2e-7 for h in 1e-7 * np.eye(2)]
        assert np.abs(known).min() > 1e-4
        np.testing.assert_allclose(both(point)[1], known, rtol=1e-4)


def test_a_long_gradient_has_the_closed_form_and_fits_in_memory():
    def value(step_size, env):
        agent = agents.QLearning(step_size, 0.5)
        return jaxrl.train(agent, env, KEY, steps=100_000, points=1).state.action_values.array.max()

    with jax.enable_x64(True):  # Q = 2 (1 − (1 − α/2)ⁿ)
        assert jax.grad(value)(1e-5, Loop()) == pytest.approx(1e5 * (1 - 5e-6) ** 99_999, 1e-8)
    compiled = jax.jit(jax.grad(value)).lower(0.1, envs.Taxi()).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**25  # Every table would be 1.2 GB.


@pytest.mark.parametrize("length", [5, 144, 263])
def test_a_rematerialised_scan_takes_every_step(length):
    last, rows = rematerialised_scan(lambda count: (count + 1, count), 0, length)
    assert last == length
    assert rows.tolist() == list(range(length))


def test_adam_is_not_changed_by_its_guard():
    plain, descent = optax.adam(0.1), jaxrl.Descent(optax.adam, 0.1)
    start, slope = np.float32([1, 2, 3]), np.float32([1e-5, 0, -3])
    known = start + plain.update(slope, plain.init(start))[0]
    np.testing.assert_allclose(descent.move(descent.begin(start), slope, 0).parameters, known, 1e-6)


def test_huge_numbers_are_scaled_and_not_lost():
    descent, huge = jaxrl.Descent(optax.sgd, 1.0, 5.0), np.float32([3e30, -4e30])
    moved = descent.move(descent.begin(np.zeros(2, np.float32)), huge, 0).parameters
    np.testing.assert_allclose(moved, [-3, 4], 1e-6)
    np.testing.assert_allclose(standardised(huge), [1, -1], 1e-6)
