import jax
import jax.numpy as jnp
import numpy as np
import pandas
import pytest
import xarray
from probes import Chain, Drift, Fixed, Loop
from scipy import stats

import jaxrl
from jaxrl import agents, envs
from jaxrl.training import blocks

GRID = {"step_size": [0.25, 0.5, 1], "exploration.epsilon": [0.125, 0.5]}


def sweep(grid=GRID, **options):
    options = {"seeds": 5, "steps": 2000, "points": 4, "metrics": ("return", "regret")} | options
    return jaxrl.sweep(agents.QLearning(), envs.Taxi(), grid, **options)


def test_a_seed_of_a_sweep_is_a_run_of_train(precision):
    results = sweep()
    assert results["regret"].dims == ("step_size", "exploration.epsilon", "seed", "step")
    assert results["regret"].dtype == precision
    assert results["step"].values.tolist() == [500, 1000, 1500, 2000]
    agent = agents.QLearning(1, exploration=jaxrl.EpsilonGreedy(0.125))
    run = jaxrl.train(agent, envs.Taxi(), jax.random.key(3), steps=2000, points=4, metrics="regret")
    cell = results.sel({"step_size": 1, "exploration.epsilon": 0.125, "seed": 3})
    np.testing.assert_allclose(cell["regret"], run.metrics["regret"], rtol=1e-6)
    assert cell["optimum"] == pytest.approx(6.32746431)


def test_new_numbers_compile_nothing(compilations):
    sweep()
    compilations.clear()
    sweep({"step_size": [0.1, 0.2, 0.3], "exploration.epsilon": [0, 1]}, steps=400)
    assert not compilations


@pytest.mark.parametrize("length", [{}, {"steps": None, "episodes": 12}])
def test_slices_change_no_bit(length, monkeypatch):
    expected = sweep(**length)
    monkeypatch.setattr(blocks, "_FIRST_SLICE", 37)
    monkeypatch.setattr(blocks, "_SLICE_SECONDS", 1e-3)
    xarray.testing.assert_identical(sweep(**length), expected)


def test_environment_paths_static_fields_and_agents():
    learners = {"one": agents.QLearning(), "other": agents.Sarsa()}
    grid = {"env.reward": [1, 2], "env.time_limit": np.array([3, 5]), "discount": [0.5, 0.75]}
    results = jaxrl.sweep(learners, Loop(), grid, seeds=range(7, 8), steps=15, points=1)
    assert results["return"].dims == ("agent", *grid, "seed", "step")
    found = results["return"].sel(agent="other", discount=0.5, seed=7, step=15)
    np.testing.assert_array_equal(found, [[3, 5], [6, 10]])


def test_a_list_of_settings_over_a_dict_of_environments():
    worlds = {"short": Loop(time_limit=3), "long": Loop(time_limit=5)}
    listed = [
        {"env.reward": 2, "discount": 0.5},
        {"env.reward": 3},
        {"exploration": jaxrl.Boltzmann()},
    ]
    results = jaxrl.sweep(agents.Sarsa(), worlds, listed, seeds=2, steps=15, points=1)
    assert results["return"].dims == ("env", "setting", "seed", "step")
    assert results["return"][..., 0, 0].values.tolist() == [[6, 9, 3], [10, 15, 5]]
    np.testing.assert_array_equal(results["env.reward"], [2, 3, np.nan])
    assert jaxrl.stats.summary(results).index[0][:3] == ("long", 1, 3)
    assert len(jaxrl.stats.tuned(results, by="env")) == 2


def test_random_settings_follow_their_distributions():
    ranges = {
        "a": jaxrl.log_uniform(1e-4, 1),
        "b": jaxrl.uniform(2, 3),
        "c": ["x", "y"],
        "d": stats.randint(1, 4),
    }
    drawn = pandas.concat(
        pandas.DataFrame(jaxrl.random_settings(ranges, 2000, seed=seed)) for seed in range(20)
    )
    assert stats.kstest(-np.log10(drawn["a"]) / 4, "uniform").pvalue > 1e-3
    assert stats.kstest(drawn["b"] - 2, "uniform").pvalue > 1e-3
    assert stats.chisquare(drawn[["c", "d"]].value_counts()).pvalue > 1e-3
    assert (drawn["d"].dtype, len(drawn[["c", "d"]].value_counts())) == (int, 6)
    assert stats.spearmanr(drawn["a"], drawn["b"]).pvalue > 1e-3
    assert len(jaxrl.random_settings({"a": [1, 2]}, 50)) == 2
    with pytest.raises(jaxrl.InputError, match="0 < low < high"):
        jaxrl.log_uniform(0, 1)


def test_kept_states_that_cannot_fit_are_refused(compilations):
    with pytest.raises(jaxrl.InputError, match=r"10,000,000 runs would take 2,\d\d\d"):
        jaxrl.sweep(agents.DQN(), envs.Toy(), seeds=10**7, steps=16, keep="state")
    assert not compilations


def test_each_environment_and_discount_has_its_own_optimum():
    grid = {"env.reward": [1, 2], "discount": [0.5, 0.75]}
    results = jaxrl.sweep(agents.Sarsa(), Loop(), grid, seeds=2, steps=2, metrics="suboptimality")
    np.testing.assert_allclose(results["optimum"], [[2, 4], [4, 8]])
    np.testing.assert_allclose(results["suboptimality"], 0, atol=1e-5)
    with pytest.raises(jaxrl.InputError, match="different discounts"):
        jaxrl.stats.summary(results, "suboptimality")


def test_a_diverged_run_is_flagged_and_spoils_nothing():
    with pytest.warns(RuntimeWarning, match="10 of 30 runs diverged"):
        results = sweep(GRID | {"step_size": [0.25, 1e9, 1]})
    assert results["diverged"].sum(["seed", "exploration.epsilon"]).values.tolist() == [0, 10, 0]
    assert results["regret"][1, ..., -1].isnull().all()
    xarray.testing.assert_equal(results.isel(step_size=[0, 2]), sweep().isel(step_size=[0, 2]))
    assert jaxrl.stats.summary(results, "regret")["failed"].tolist() == [0, 0, 0, 0, 5, 5]


def test_unfinished_runs_are_flagged():
    with pytest.warns(RuntimeWarning, match="4 of 4 runs reached max_steps"):
        results = jaxrl.sweep(Fixed(), Chain(), seeds=4, episodes=3, max_steps=7)
    assert results["steps"].sel(seed=0).values.tolist() == [3, 3, 0]


class Sorts(Fixed):
    """Needs a task of its own, and has a setting that XLA finds no use for."""

    unused: float = jaxrl.field(1.0)

    def update(self, key, state, transition):
        return jnp.sort(state + 1, axis=0) + jnp.where(False, self.unused, 0)


class Ignores(Sorts):
    def update(self, key, state, transition):
        return state + 1 + jnp.where(False, self.unused, 0)


@pytest.mark.parametrize("agent", [Sorts(), Ignores()])
@pytest.mark.parametrize("reduce", [jnp.mean, jnp.median])
@pytest.mark.parametrize(("length", "expected"), [({"steps": 6}, 3), ({"episodes": 4}, 6)])
def test_every_way_to_compile_agrees(agent, reduce, length, expected):
    metrics = {"level": lambda agent, state: reduce(state, axis=1)}
    options = {"seeds": 2, "points": 2, "metrics": metrics, **length}
    found = jaxrl.sweep(agent, Chain(), {"unused": [1, 2]}, **options)["level"]
    assert found.shape == (2, 2, 2, 4)
    assert (found == np.array([[expected], [2 * expected]])).all()


def test_the_progress_bar_shows_only_when_wanted(capsys):
    sweep()
    assert capsys.readouterr() == ("", "")
    sweep(progress=True)
    assert "30 of 30 runs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {}}, "The grid is empty"),
        ({"grid": {"step_size": []}}, 'no values for "step_size"'),
        ({"grid": {"step_size": 0.1}}, "a list of values"),
        ({"grid": {"step_size": [0.1, 0.1]}}, "lists 0.1 twice"),
        ({"grid": {"step_size": [0.1, np.nan]}}, "finite number"),
        ({"grid": {"discount": [0.9, 1.5]}}, "between 0 and 1, not 1.5"),
        ({"grid": {"epsilon": [0.1]}}, 'Did you mean "exploration.epsilon"'),
        ({"grid": {"slip": [0.1]}}, 'Did you mean "env.slip"'),
        ({"seeds": 0}, "seeds must be at least 1"),
        ({"seeds": [1, 2**32 + 1]}, "A seed must be at most"),
        ({"seeds": 10**6, "steps": 10**6, "points": 10**5}, "would take 745.1 GiB"),
        ({"seeds": 10**7, "grid": {"step_size": np.arange(10**5)}}, "runs would take"),
        ({"grid": []}, "list of settings is empty"),
        ({"grid": [0.1, 0.5]}, "or a list of settings"),
        ({"grid": [{"step_size": 1}, {"step_size": 1.0}]}, "twice"),
        ({"grid": {"step_size": jaxrl.uniform(0, 1)}}, "use jaxrl.random_settings"),
        ({"keep": "weights"}, 'keep must be "policy"'),
        ({"steps": 0}, "steps must be at least 1"),
        ({"env": Drift()}, "needs Discrete observations"),
    ],
)
def test_bad_input_is_refused_before_anything_compiles(changes, message, compilations):
    good = {"agent": agents.Sarsa(), "env": envs.Taxi(), "steps": 10, "metrics": "regret"}
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.sweep(**good | changes)
    assert not compilations


def test_agents_with_other_batch_sizes_share_their_points():
    batched = agents.PPO(features=None, environments=2, rollout_steps=4, minibatches=1, epochs=1)
    results = jaxrl.sweep({"a": agents.Sarsa(), "b": batched}, envs.Toy(), seeds=1, steps=21)
    assert results["step"].values.tolist() == [7, 14, 21]
    assert results["steps"].values.tolist() == [[[7, 7, 7]], [[8, 8, 8]]]
