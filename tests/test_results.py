import json
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
import xarray
from probes import KEY, Fixed, Loop, scored

import jaxrl
from jaxrl import agents, envs

LABELS = ["_usé $\\bad{$", "[bold]x"]


def test_results_survive_saving(tmp_path):
    learners = dict.fromkeys(LABELS, agents.Sarsa())
    grid = {"exploration": [jaxrl.Boltzmann(), jaxrl.EpsilonGreedy()], "env.masked": [True]}
    results = jaxrl.sweep(learners, envs.Taxi(), grid, seeds=2, episodes=2, metrics="regret")
    jaxrl.save(results, tmp_path / "new" / "results.nc")
    xarray.testing.assert_identical(jaxrl.load(tmp_path / "new" / "results.nc"), results)
    xarray.testing.assert_equal(xarray.load_dataset(tmp_path / "new" / "results.nc"), results)


def test_results_say_how_they_were_made():
    results = jaxrl.sweep(agents.Sarsa(0.25), Loop(), seeds=range(3, 5), steps=2)
    assert json.loads(results.attrs["settings"])["the agent"]["step_size"] == "0.25"
    assert (results.attrs["format_version"], results.attrs["jax_version"]) == (1, jax.__version__)
    assert results["seed"].values.tolist() == [3, 4]


def test_kept_policies_are_those_of_train_and_survive_saving(tmp_path):
    agent = agents.Pathwise(environments=1, features=jaxrl.features.Neural(sizes=(2,)))
    env, grid = (
        envs.Pendulum(time_limit=3),
        {"env.max_torque": [1, 2], "features.sizes": [(2,), (3,)]},
    )
    results = jaxrl.sweep(agent, env, grid, seeds=1, iterations=2, keep="policy", store=tmp_path)
    kept = results["policy"].sel({"env.max_torque": 2, "features.sizes": "(2,)", "seed": 0}).item()
    run = jaxrl.train(agent, env, KEY, iterations=2)
    chex.assert_trees_all_close(kept, run.policy, rtol=1e-4, atol=1e-7)
    for source in (tmp_path, tmp_path / "results.nc"):
        xarray.testing.assert_identical(jaxrl.load(source), results)
    jaxrl.save(
        results.isel({"env.max_torque": 1, "features.sizes": 0, "seed": 0}), tmp_path / "one.nc"
    )
    assert jaxrl.load(tmp_path / "one.nc")["policy"].item() == kept


def test_a_kept_state_is_its_arrays_until_like_gives_its_code(tmp_path):
    results = jaxrl.sweep(
        agents.Sarsa(1, 0), Loop(), {"env.reward": [1, 2]}, seeds=2, steps=3, keep="state"
    )
    state = results["state"][1, 0].item()
    assert (state.action_values.at(0, 0), state.steps) == (2, 3)
    jaxrl.save(results, tmp_path / "a.nc")
    jaxrl.save(jaxrl.load(tmp_path / "a.nc"), tmp_path / "b.nc")
    arrays = jaxrl.load(tmp_path / "b.nc")["state"][1, 0].item()
    assert (arrays["action_values.array"].tolist(), arrays["steps"].dtype) == ([[2]], np.int32)
    chex.assert_trees_all_equal(
        jaxrl.load(tmp_path / "b.nc", like=state)["state"][1, 0].item(), state
    )
    with pytest.raises(jaxrl.InputError, match="built as like= is"):
        jaxrl.load(tmp_path / "b.nc", like=Fixed())


def test_format_1_still_opens():
    results = jaxrl.load(Path(__file__).parent / "data" / "results-format-1.nc")
    assert results["return"].dims == ("step_size", "seed", "step")
    assert jaxrl.stats.summary(results, "regret")["runs"].tolist() == [2, 2]


def test_files_that_are_not_results(tmp_path):
    path, results = tmp_path / "results.nc", scored([[1, 2]])
    jaxrl.save(results, path)
    whole = path.read_bytes()
    for content in (b"", b"state,action\n", whole[:30], whole[:-8]):
        path.write_bytes(content)
        with pytest.raises(jaxrl.InputError, match="not a whole NetCDF file"):
            jaxrl.load(path)
    results.assign_attrs(format_version=99).to_netcdf(path, engine="scipy")
    with pytest.raises(jaxrl.InputError, match="format version 99"):
        jaxrl.load(path)
