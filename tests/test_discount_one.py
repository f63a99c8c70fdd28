import jax
import numpy as np
import pandas
import pytest
from probes import KEY, Fixed, model

import jaxrl
from jaxrl import envs

INF = np.inf


@pytest.mark.parametrize(
    ("env", "optimum"),
    [
        (envs.FrozenLake(), 14 / 17),
        (envs.FrozenLake("8x8"), 1),
        (envs.FrozenLake(slip=0), 1),
        (envs.CliffWalking(), -13),
        (envs.CliffWalking(slip=2 / 3), -64.70917591),
        (envs.Taxi(), 7.93),
        (envs.Gambler(), 0.4),
    ],
)
def test_the_policy_earns_the_known_optimum(env, optimum):
    mdp = jaxrl.tabulate(env)
    best = jaxrl.value_iteration(mdp, 1, tolerance=1e-3)
    assert best.converged
    assert best.start_value == pytest.approx(optimum, abs=6e-9)
    np.testing.assert_allclose(
        jaxrl.evaluate_policy(mdp, best.policy, 1).values, best.values, atol=1e-9
    )


def test_textbook_values():
    gambler = jaxrl.solve(jaxrl.tabulate(envs.Gambler()), 1).values
    np.testing.assert_allclose(gambler[[25, 50, 75, 99]], [0.16, 0.4, 0.64, 0.96433297], atol=6e-9)
    best = jaxrl.solve(jaxrl.tabulate(envs.Grid4x3()), 1)
    np.testing.assert_allclose(
        best.values[[0, 1, 2, 8]], [0.811558, 0.867808, 0.917808, 0.705308], atol=6e-7
    )
    grid = jaxrl.tabulate(envs.Grid4x4())
    uniform = jaxrl.evaluate_policy(grid, jaxrl.TabularPolicy.uniform(grid), 1)
    np.testing.assert_allclose(uniform.values[:8], [0, -14, -20, -22, -14, -18, -20, -20])


def test_epsilon_greedy_on_the_cliff():
    mdp = jaxrl.tabulate(envs.CliffWalking())
    with jax.enable_x64(True):
        rule = jax.vmap(jaxrl.EpsilonGreedy(0.1))(jaxrl.solve(mdp, 1).action_values)
    assert jaxrl.expected_return(mdp, np.array(rule.probabilities), 1) == pytest.approx(
        -50.8, abs=6e-5
    )
    # An ε-soft policy is a plain one in a model whose every action is blurred by ε.
    rows = mdp.to_table()
    blurred = [
        rows.assign(action=meant, probability=0.025 + 0.9 * (rows["action"] == meant))
        for meant in mdp.action_labels
    ]
    soft = jaxrl.MDP.from_table(pandas.concat(blurred), start=36)
    assert jaxrl.solve(soft, 1).start_value == pytest.approx(-20.7077, abs=6e-5)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a wait a 1 0; a go b 1 1; b go end 1 -2", [0, -2, 0]),
        ("a go b 1 1; a wait a 1 0; b go a 1 -1", [0, -1]),
        ("a go end 1 -5; a trap b 1 0; b stay b 1 -1", [-5, -INF, 0]),
        ("a go end 1 -5; a go b 0 0; b stay b 1 -1", [-5, -INF, 0]),
        ("a go end 0.999 1; a go b 0.001 1; b stay b 1 -1", [-INF, -INF, 0]),
        ("a bet a 0.25 3; a bet a 0.75 -1", [0]),
        ("a go b 1 1; b go a 1 -2; b out end 1 0", [1, 0, 0]),
        ("a loop a 1 1e-4; a go end 1 1; b go end 1 2", [INF, 2, 0]),
        ("a go b 1 -1; b go a 1 2; c go a 1 -9; c out end 1 0", [INF, INF, INF, 0]),
        ("a go b 1 1; b go a 1 -1", [np.nan, np.nan]),
        ("a go b 0.5 0; a go c 0.5 0; b x b 1 1; c x c 1 -1", [np.nan, INF, -INF]),
    ],
)
def test_loops_and_dead_ends(text, values):
    mdp = model(text)
    best = jaxrl.value_iteration(mdp, 1, tolerance=1e-3)
    np.testing.assert_allclose(best.values, values)
    np.testing.assert_allclose(jaxrl.evaluate_policy(mdp, best.policy, 1).values, values)
    assert best.unbounded == (INF in values)
    assert best.converged == (np.array(values) < INF).all()


def test_a_policy_that_never_ends():
    mdp = jaxrl.tabulate(envs.CliffWalking(slip=2 / 3))
    assert jaxrl.expected_return(mdp, np.full(48, 3), 1) == -INF


def test_occupancy_counts_endless_visits():
    mdp = model("a x a 0.5 0; a x b 0.5 0; b x c 1 0; c x b 1 0; d x d 1 0")
    np.testing.assert_allclose(jaxrl.occupancy(mdp, [0] * 4, 1)[:, 0], [2, INF, INF, 0])


def test_a_large_model_with_chance():
    # A fair walk on 0..n takes i (n − i) steps to reach an end.
    n, inner = 3000, np.arange(1, 3000)
    rows = {"state": np.tile(inner, 2), "next_state": np.append(inner - 1, inner + 1)}
    table = pandas.DataFrame(rows).assign(action=0, probability=0.5, reward=-1.0)
    best = jaxrl.solve(jaxrl.MDP.from_table(table), 1)
    assert best.converged
    assert abs(best.values[inner] + inner * (n - inner)).max() <= best.error_bound < 0.1


def test_exact_metrics():
    mdp = model("a out end 1 -1; a stay a 1 -1; a trap b 1 0; b out b 1 -1")
    options = {"steps": 2, "metrics": ("regret", "suboptimality"), "metric_discount": 1}
    stays = jaxrl.sweep(Fixed(1), mdp, seeds=4, **options)
    assert (stays["regret"] == np.array([1, 2])).all()
    assert (stays["suboptimality"] == INF).all()
    assert jaxrl.train(Fixed(2), mdp, KEY, **options).metrics["regret"].tolist() == [INF, INF]
    with pytest.raises(jaxrl.InputError, match="no finite optimum"):
        jaxrl.train(Fixed(), envs.Toy(), KEY, **options)


def test_a_large_well_mixed_model():
    # Ending with probability 0.01 at every step is the same as a discount of 0.99.
    mdp = jaxrl.tabulate(envs.Garnet(20_000, 2, 4))
    rows = mdp.to_table()
    both = [
        rows.assign(probability=share * rows["probability"], terminated=share < 0.5)
        for share in (0.99, 0.01)
    ]
    best = jaxrl.solve(jaxrl.MDP.from_table(pandas.concat(both)), 1)
    assert best.converged
    np.testing.assert_allclose(best.values, jaxrl.solve(mdp, 0.99).values, rtol=0, atol=2e-9)
