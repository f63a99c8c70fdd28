import csv
import io

import numpy as np
import pytest
import xarray
from markdown_it import MarkdownIt
from probes import Fixed, ShortOrLong, scored
from scipy import stats as scipy

import jaxrl
from jaxrl import stats

STATISTICS = {
    "mean": np.mean,
    "median": np.median,
    "iqm": lambda values, axis: scipy.trim_mean(values, 0.25, axis),
}


def draws(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_episodes_are_pooled():
    results = jaxrl.sweep(Fixed(), ShortOrLong(), seeds=2048, steps=5000, points=10)
    assert results["return"][:, -1].mean() > 110  # The mean of means favours long episodes.
    assert stats.curve(results)["mean"][-1] == pytest.approx(100, abs=3)
    assert stats.summary(results)["mean"].item() == pytest.approx(100, abs=3)
    last = stats.summary(results.isel(step=-1))["mean"].item()
    assert last == stats.summary(results)["mean"].item()


@pytest.mark.parametrize("statistic", STATISTICS)
def test_failures_are_counted_and_never_win(statistic):
    results = scored([[10, np.nan, np.nan, np.nan], [9, 9, 9, 9], [np.nan] * 4])
    table = stats.summary(results, "score", statistic=statistic)
    np.testing.assert_array_equal(table[[statistic, "failed"]], [[9, 0], [10, 3], [np.nan, 4]])
    assert table.iloc[0][["low", "high"]].tolist() == [9, 9]


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("runs", [201, 402])
def test_statistics_and_intervals_agree_with_scipy(statistic, runs):
    values = np.exp(draws(runs))
    row = stats.summary(scored([values]), "score", statistic=statistic).iloc[0]
    assert row[statistic] == pytest.approx(STATISTICS[statistic](values, axis=0))
    known = scipy.bootstrap([values], STATISTICS[statistic], method="percentile", rng=0)
    low, high = known.confidence_interval
    assert [row["low"], row["high"]] == pytest.approx([low, high], abs=0.06 * (high - low))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("runs", [5, 10, 32])
def test_intervals_cover_the_truth_as_often_as_they_say(statistic, runs):
    table = stats.summary(scored(draws(2000, runs)), "score", statistic=statistic)
    most = 0.99 if runs < 32 else 0.97  # Few runs leave the middle few values to take.
    assert 0.93 < ((table["low"] < 0) & (table["high"] > 0)).mean() < most


def test_the_interval_of_a_pooled_mean_covers_the_truth():
    episodes = np.random.default_rng(1).integers(1, 20, (2000, 32))
    results = scored(draws(2000, 32) / episodes**0.5).rename(score="return")
    table = stats.summary(results.assign(episodes=results["episodes"] * episodes[..., None]))
    assert 0.93 < ((table["low"] < 0) & (table["high"] > 0)).mean() < 0.97


def test_an_infinite_score_spoils_only_the_mean():
    results = scored([[*range(20), np.inf]])
    assert stats.summary(results, "score")["mean"].item() == np.inf
    row = stats.summary(results, "score", statistic="median").iloc[0]
    assert 0 < row["low"] < row["median"] == 10 < row["high"] < 20


def test_tolerance_intervals_hold_their_share_of_runs():
    table = stats.summary(scored(draws(2000, 93)), "score", coverage=0.9)
    held = scipy.norm.cdf(table["high"]) - scipy.norm.cdf(table["low"])
    assert 0.95 <= (held >= 0.9).mean() < 0.995
    # Wilks: the range of 93 runs holds 95% of all runs, with a confidence of 95%.
    row = stats.summary(scored([range(93)]), "score", coverage=0.95).iloc[0]
    assert (row["low"], row["high"]) == (0, 92)
    with pytest.raises(jaxrl.InputError, match="takes 93 seeds, and there are 92"):
        stats.summary(scored([range(92)]), "score", coverage=0.95)


def test_a_comparison_pairs_the_seeds():
    luck, first, second = 10 * draws(64), *np.random.default_rng(1).normal(size=(2, 64))
    results = scored([luck + first + 1, luck + second])
    row = stats.compare(
        results.sel(agent=0), results.sel(agent=1).isel(seed=slice(None, None, -1)), "score"
    ).iloc[0]
    low, high = scipy.ttest_rel(first + 1, second).confidence_interval()
    assert row["difference"] == pytest.approx((first + 1 - second).mean())
    assert [row["low"], row["high"]] == pytest.approx([low, high], abs=0.06 * (high - low))
    wins = scipy.mannwhitneyu(*results["score"].values[..., 0]).statistic / 64**2
    assert row["improvement_low"] < row["improvement"] == pytest.approx(wins)


def test_comparisons_cover_the_truth():
    first, second = draws(2, 600, 32)
    table = stats.compare(scored(first + 1), scored(second), "score")
    for prefix, truth in (("", 1), ("improvement_", scipy.norm.cdf(0.5**0.5))):
        covers = (table[f"{prefix}low"] < truth) & (truth < table[f"{prefix}high"])
        assert 0.92 < covers.mean() < 0.98


def test_in_a_comparison_a_failure_loses_and_ties_count_half():
    row = stats.compare(
        scored([[1, 1, np.nan]]), scored([[1, 2, 2]]), "score", lower_is_better=True
    )
    assert row[["difference", "improvement", "failed"]].values.tolist() == [[-0.5, 5 / 9, 1]]
    with pytest.raises(jaxrl.InputError, match='no "seed" in common'):
        stats.compare(scored([[1]]), scored([[1]]).assign_coords(seed=[5]), "score")


def test_the_tuned_score_of_identical_settings_is_unbiased():
    results = scored(draws(8, 500, 20), ("step_size", "agent"))
    naive = stats.summary(results, "score").groupby("agent").head(1)["mean"]
    table = stats.tuned(results, "score")
    assert naive.mean() > 10 * naive.sem()
    assert abs(table["mean"].mean()) < 3 * table["mean"].sem()
    assert 0.92 < ((table["low"] < 0) & (table["high"] > 0)).mean() < 0.98
    assert (len(table), {*table["runs"]}) == (500, {10})


def test_tuning_finds_the_best_setting_for_each_environment():
    best = np.eye(3)[:2, :, None] + draws(2, 3, 8) / 100
    table = stats.tuned(scored(best, ("env.slip", "step_size")), "score").sort_index()
    assert table.index.tolist() == [(0, 0), (1, 1)]


LABELS = [
    "=1+1",
    "a|b *c* <i>d</i> [e](f) `g` &amp;",
    "\\end{x} 5% $_^~#&",
    "\x1b[31m\nz",
    '-"x",y',
]


@pytest.fixture
def table():
    results = scored(np.tile([[-1.0, -2, -3, np.nan]], (len(LABELS), 1)))
    return stats.summary(results.assign_coords(agent=LABELS), "score")


def test_csv_keeps_numbers_and_starts_no_formula(table):
    header, *rows = csv.reader(io.StringIO(stats.format_table(table, "csv")))
    assert header == ["agent", "mean", "low", "high", "runs", "failed"]
    assert [row[0] for row in rows] == ["'=1+1", *LABELS[1:4], "'" + LABELS[4]]
    assert list(map(float, rows[0][1:])) == table.iloc[0].tolist()


def test_markdown_shows_labels_as_they_are(table):
    tokens = MarkdownIt("commonmark").enable("table").parse(stats.format_table(table, "markdown"))
    cells = [token.children for token in tokens if token.type == "inline"][4::4]
    assert {part.type for cell in cells for part in cell} == {"text"}
    shown = ["".join(part.content for part in cell) for cell in cells]
    assert shown == [*LABELS[:3], "\\x1b[31m\\nz", LABELS[4]]


def test_latex_and_the_terminal_get_no_commands(table):
    latex, text = stats.format_table(table, "latex"), stats.format_table(table)
    assert r"\textbackslash{}end\{x\} 5\% \$\_\textasciicircum{}\textasciitilde{}\#\&" in latex
    assert r"$-2.0\ [-4.7, 0.7]$" in latex
    assert "\x1b" not in text + latex
    assert len(text.splitlines()) == 1 + len(LABELS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: stats.summary(results, "scores"), 'Did you mean "score"'),
        (lambda results: stats.summary(results["score"], "score"), "whole of what sweep"),
        (lambda results: stats.summary(results.isel(seed=0), "score"), "no seed dimension"),
        (lambda results: stats.summary(results, "score", level=95), "between 0 and 1"),
        (lambda results: stats.summary(results, "score", statistic="IQM"), "Choose from"),
        (lambda results: stats.tuned(results, "score", tuning_seeds=2), "at most 1"),
        (lambda results: stats.tuned(results, "score", by="agents"), 'Did you mean "agent"'),
        (lambda results: stats.format_table(xarray.Dataset()), "Expected a table"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call(scored([[1, 2]]))
