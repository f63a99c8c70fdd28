from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray
from probes import Fixed, ShortOrLong
from scipy import stats

import jaxrl
from jaxrl import agents, envs

LABELS = ["_usé $\\bad{$", "[bold]x"]


def scored(rows):
    scores = xarray.DataArray(np.array(rows, float)[..., None], dims=("agent", "seed", "step"))
    return xarray.Dataset(
        {
            "score": scores,
            "episodes": xarray.ones_like(scores),
            "diverged": scores[..., 0].isnull(),
        },
        {"agent": LABELS[: len(rows)], "step": [1]},
    )


def test_episodes_are_pooled():
    results = jaxrl.sweep(Fixed(), ShortOrLong(), seeds=2048, steps=5000, points=10)
    assert results["return"][:, -1].mean() > 110  # The mean of means favours long episodes.
    assert jaxrl.stats.curve(results)["mean"][-1] == pytest.approx(100, abs=3)
    assert jaxrl.stats.summary(results)["mean"].item() == pytest.approx(100, abs=3)


def test_failures_are_counted_and_never_win():
    table = jaxrl.stats.summary(scored([[10, np.nan, np.nan, np.nan], [9, 9, 9, 9]]), "score")
    assert table[["mean", "failed"]].values.tolist() == [[9, 0], [10, 3]]


def test_the_interval_is_students():
    scores = [1.0, 4.0, 2.5, 7.0, 3.0]
    row = jaxrl.stats.summary(scored([scores]), "score").iloc[0]
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(scores, 0).confidence_interval()
    )


def test_labels_are_drawn_as_text():
    ax = jaxrl.plot.learning_curves(scored([[1, 2], [3, np.nan]]), "score")
    ax.figure.canvas.draw()
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts == [LABELS[0], f"{LABELS[1]}, 1 failed"]
    assert [line.get_ydata()[0] for line in ax.lines] == [1.5, 3]
    plt.close(ax.figure)


def test_results_survive_saving(tmp_path):
    learners = dict.fromkeys(LABELS, agents.Sarsa())
    grid = {"exploration": [jaxrl.Boltzmann(), jaxrl.EpsilonGreedy()], "env.masked": [True]}
    results = jaxrl.sweep(learners, envs.Taxi(), grid, seeds=2, episodes=2, metrics="regret")
    jaxrl.save(results, tmp_path / "new" / "results.nc")
    xarray.testing.assert_identical(jaxrl.load(tmp_path / "new" / "results.nc"), results)
    xarray.testing.assert_equal(xarray.load_dataset(tmp_path / "new" / "results.nc"), results)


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
