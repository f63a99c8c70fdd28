import jax
import numpy as np
import pytest
from probes import Loop

import jaxrl
from jaxrl import envs

OPTIMA = {
    "frozen-lake": (0.06889090, 0.54202593),
    "frozen-lake-8x8": (0.00641111, 0.41464036),
    "cliff-walking": (-7.45813417, -12.24789770),
    "cliff-walking-slippery": (-9.93641728, -46.35267218),
    "taxi": (-1.26332310, 6.32746431),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_gymnasium_optima(name):
    mdp = jaxrl.tabulate(envs.make(name))
    for discount, optimum in zip((0.9, 0.99), OPTIMA[name], strict=True):
        best = jaxrl.value_iteration(mdp, discount)
        assert best.converged
        assert isinstance(best.values, np.ndarray)
        assert best.start_value == pytest.approx(optimum, abs=6e-9)
        earned = jaxrl.evaluate_policy(mdp, best.policy, discount)
        np.testing.assert_allclose(earned.values, best.values, rtol=0, atol=2e-9)


def test_toy_values():
    mdp = jaxrl.tabulate(envs.Toy())
    np.testing.assert_allclose(jaxrl.value_iteration(mdp, 0.9).values, [100, 91, 100])
    uniform = jaxrl.evaluate_policy(mdp, jaxrl.TabularPolicy.uniform(mdp), 0.9)
    np.testing.assert_allclose(uniform.values, [37.232759, 33.784483, 36.732759], atol=1e-6)


def test_the_bound_covers_float32_rounding():
    mdp = jaxrl.tabulate(Loop())
    assert jaxrl.value_iteration(mdp, 0.9999).start_value == pytest.approx(10_000, abs=1e-7)
    rough = jax.jit(lambda discount: jaxrl.value_iteration(mdp, discount, tolerance=1e-3))(0.9999)
    assert rough.values.dtype == np.float32
    assert 0 < abs(rough.start_value - 10_000) <= rough.error_bound
    assert not rough.converged


def test_concrete_inputs_stay_float64_inside_jit():
    mdp = jaxrl.tabulate(envs.FrozenLake())
    jax.jit(lambda key: mdp.step(key, 0, 0))(jax.random.key(0))
    found = []
    jax.jit(lambda: found.append(jaxrl.value_iteration(mdp, 0.99).start_value))()
    assert found[0] == pytest.approx(0.54202593, abs=6e-9)


@pytest.mark.parametrize("options", [{"max_iterations": 30}, {"tolerance": 1e-2}])
def test_an_early_stop_is_honest(options):
    mdp = jaxrl.tabulate(envs.FrozenLake())
    early, exact = jaxrl.value_iteration(mdp, 0.99, **options), jaxrl.value_iteration(mdp, 0.99)
    assert early.converged == ("tolerance" in options)
    assert 1e-6 < abs(early.values - exact.values).max() <= early.error_bound


def test_all_rewards_zero():
    best = jaxrl.value_iteration(jaxrl.tabulate(Loop(0)), 0.9)
    assert (best.start_value, best.converged) == (0, True)
