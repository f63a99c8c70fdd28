import errno
import os
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from probes import Fixed, Loop

import jaxrl
from jaxrl import agents, envs
from jaxrl.storage.store import Store
from jaxrl.sweeps import workers
from jaxrl.sweeps.identity import code_digest


@pytest.fixture
def runs(monkeypatch):
    """The number of runs in each block that is stored."""
    write, sizes = Store.write, []
    monkeypatch.setattr(
        Store, "write", lambda *given: (write(*given), sizes.append(len(given[1].seeds)))
    )
    return sizes


def sweep(store, **changes):
    usual = {
        "agent": agents.Sarsa(),
        "env": envs.Toy(time_limit=9),
        "grid": {"step_size": [0.25, 0.5]},
    }
    return jaxrl.sweep(**usual | {"seeds": 4, "steps": 90, "points": 2, "store": store} | changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_what_is_missing_is_run(tmp_path, runs):
    first, before = sweep(tmp_path), contents(tmp_path)
    xarray.testing.assert_identical(sweep(tmp_path), first)
    assert (sum(runs), contents(tmp_path)) == (8, before)
    more = {"grid": {"step_size": [1, 0.5, 0.25]}, "seeds": 5}
    xarray.testing.assert_identical(sweep(tmp_path, **more), sweep(None, **more))
    assert sum(runs) == 15
    xarray.testing.assert_identical(sweep(tmp_path, seeds=range(1, 3)), first.isel(seed=[1, 2]))
    assert sum(runs) == 15
    whole = sweep(None, **more).sel(step_size=[0.25, 0.5, 1])
    xarray.testing.assert_identical(jaxrl.load(tmp_path), whole)
    xarray.testing.assert_equal(
        xarray.load_dataset(tmp_path / "results.nc").sortby("step_size"), whole
    )


def test_a_longer_random_search_and_another_agent_go_on(tmp_path, runs):
    ranges, learners = {"step_size": jaxrl.log_uniform(0.01, 1)}, {"a": agents.Sarsa()}
    sweep(tmp_path, agent=learners, grid=jaxrl.random_settings(ranges, 2))
    learners["b"] = agents.Sarsa(discount=0.5)
    results = sweep(tmp_path, agent=learners, grid=jaxrl.random_settings(ranges, 3))
    assert sum(runs) == 24
    xarray.testing.assert_identical(jaxrl.load(tmp_path), results)


def test_runs_that_no_call_has_made_are_unfinished(tmp_path):
    sweep(tmp_path)
    sweep(tmp_path, grid={"step_size": [1, 0.75]}, seeds=range(4, 8))
    results = jaxrl.load(tmp_path / "results.nc")
    assert (
        results["unfinished"].values.tolist()
        == [[False] * 4 + [True] * 4] * 2 + [[True] * 4 + [False] * 4] * 2
    )
    assert (results["return"].isnull() == results["unfinished"]).all()


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"agent": agents.Sarsa(discount=0.9)}, "discount of the agent was 0.99 and is 0.9"),
        ({"agent": agents.QLearning()}, "the class of the agent was Sarsa and is QLearning"),
        ({"env": envs.Toy(time_limit=3)}, "time_limit of the environment was 9 and is 3"),
        ({"steps": 100}, "steps of the sweep was 90 and is 100"),
        ({"metrics": "reward"}, r"metrics of the sweep was \['return'\] and is \['reward'\]"),
        ({"grid": {"discount": [0.5]}}, r"the grid of the sweep was \['step_size'\] and is"),
        ({"keep": "policy"}, "keep of the sweep was None and is policy"),
    ],
)
def test_other_settings_are_refused_with_the_difference(tmp_path, changes, difference):
    sweep(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(jaxrl.InputError, match=difference):
        sweep(tmp_path, **changes)
    assert contents(tmp_path) == before


def edited(table=0.0, rate=1.0, scale=1.0):
    """Return a sweep's arguments as a script would define them, after some edits to it."""
    rewards = np.append(np.ones(5000), np.full(1, table))

    class World(Loop):
        def outcomes(self, state, action):
            return jaxrl.Outcomes(1.0, state, jnp.asarray(rewards)[state - 1])

    class Learner(Fixed):
        def update(self, key, state, transition):
            return state + rate

    metrics = {"sum": lambda agent, state: scale * state.sum()}
    return {"agent": Learner(), "env": World(), "grid": {"env.reward": [1]}, "metrics": metrics}


def test_changed_code_is_refused_even_for_new_settings(tmp_path, runs):
    sweep(tmp_path, **edited())
    sweep(tmp_path, **edited())
    assert sum(runs) == 4
    owners = {"table": "the environment", "rate": "the agent", "scale": "the metrics of the agent"}
    for name, owner in owners.items():
        with pytest.raises(jaxrl.InputError, match=f"the tables of {owner} have changed"):
            sweep(tmp_path, **edited(**{name: 2.0}) | {"grid": {"env.reward": [2]}})


def test_a_changed_function_in_the_grid_is_refused(tmp_path):
    def features(scale):
        return {"grid": {"features": [lambda seen: scale * jnp.ones(1)]}, "seeds": 1}

    sweep(tmp_path, **features(0.5))
    with pytest.raises(jaxrl.InputError, match="the setting"):
        sweep(tmp_path, **features(0.25))


def test_a_digest_heeds_tables_inside_loops_and_no_names():
    def program(table, name):
        inner = jax.jit(
            lambda x: jax.lax.fori_loop(0, 2, lambda n, x: x + jnp.asarray(table)[n], x)
        )
        inner.__name__ = name
        return code_digest(inner, 0.0)

    table = np.zeros(10_000)
    assert (
        program(table, "a")
        == program(table.copy(), "b")
        != program(np.eye(1, 10_000, 5000)[0], "a")
    )


def test_another_jax_reads_a_store_but_adds_nothing(tmp_path, monkeypatch):
    first = sweep(tmp_path)
    monkeypatch.setattr(workers, "platform", lambda: "JAX 9.9 on cpu")
    xarray.testing.assert_identical(sweep(tmp_path), first)
    before = contents(tmp_path)
    with pytest.raises(jaxrl.InputError, match=r"written by JAX 0\..* and this is JAX 9\.9"):
        sweep(tmp_path, seeds=5)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:200] + b"?" + data[201:],
    ],
)
def test_a_damaged_block_is_redone(tmp_path, runs, spoil):
    first, block = sweep(tmp_path), next(tmp_path.glob("blocks/*"))
    block.write_bytes(spoil(block.read_bytes()))
    assert jaxrl.load(tmp_path)["unfinished"].sum() == 4
    xarray.testing.assert_identical(sweep(tmp_path), first)
    assert (runs, "unfinished" in jaxrl.load(tmp_path)) == ([4, 4, 4], False)


@pytest.mark.parametrize("room", [0, 2, 3])
def test_a_full_disk_loses_nothing(tmp_path, runs, monkeypatch, room):
    flushes = iter(range(room))

    def flush(file):
        if next(flushes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush)
        with pytest.raises(OSError, match=r"No space left.* is intact"):
            sweep(tmp_path)
    assert len(contents(tmp_path)) == room
    xarray.testing.assert_identical(sweep(tmp_path), sweep(None))
    assert sum(runs) == 8
    assert (tmp_path / "results.nc").exists()


def test_of_two_different_calls_that_begin_together_one_is_refused(tmp_path, monkeypatch):
    record = Store._record

    def after_another(*given):
        monkeypatch.setattr(Store, "_record", record)
        sweep(tmp_path, steps=50)
        record(*given)

    monkeypatch.setattr(Store, "_record", after_another)
    with pytest.raises(jaxrl.InputError, match="was 50 and is 90"):
        sweep(tmp_path)
    assert jaxrl.load(tmp_path)["step"][-1] == 50


def test_a_folder_of_other_things_is_no_store(tmp_path):
    (tmp_path / "results.nc").write_text("mine")
    with pytest.raises(jaxrl.InputError, match="holds other things"):
        sweep(tmp_path)
    with pytest.raises(jaxrl.InputError, match="not the store of a sweep"):
        jaxrl.load(tmp_path)


def test_format_1_still_opens(tmp_path):
    shutil.copytree(Path(__file__).parent / "data" / "store-format-1", tmp_path / "store")
    results = jaxrl.load(tmp_path / "store")
    assert results["return"].values.tolist() == [[[3, 3]] * 2, [[6, 6]] * 2]
    assert results["policy"][0, 0].item()(0).mode() == 0
    [call] = (tmp_path / "store").glob("calls/*")
    call.write_text(call.read_text().replace('{"format_version": 1', '{"format_version": 2', 1))
    with pytest.raises(jaxrl.InputError, match="format version 2"):
        jaxrl.load(tmp_path / "store")
