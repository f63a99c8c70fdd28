import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pandas
import pytest
from probes import KEY, model
from scipy import sparse, stats

import jaxrl
from jaxrl import MDP, envs

BY_ACTION = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]])
BY_STATE = BY_ACTION.transpose(1, 0, 2)
REWARDS = np.array([[5, 10], [-1, 2]])
ACTION_FIRST, STATE_FIRST = "action,state,next_state", "state,action,next_state"


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout"),
    [
        (BY_ACTION, REWARDS, ACTION_FIRST),
        (BY_STATE.tolist(), REWARDS, STATE_FIRST),
        (BY_ACTION, REWARDS.T[..., None].repeat(2, axis=2), ACTION_FIRST),
        (sparse.csr_array(BY_STATE.reshape(4, 2)), REWARDS, STATE_FIRST),
        (sparse.coo_matrix(BY_ACTION.reshape(4, 2)), REWARDS, ACTION_FIRST),
        (
            [*map(sparse.csr_matrix, BY_ACTION)],
            [sparse.csr_matrix(np.outer(column, [1, 1])) for column in REWARDS.T],
            ACTION_FIRST,
        ),
    ],
)
def test_every_layout_gives_the_known_values(transitions, rewards, layout):
    best = jaxrl.solve(MDP.from_arrays(transitions, rewards, layout=layout), 0.99)
    np.testing.assert_allclose(best.values, [392.2991, 386.1607], rtol=0, atol=6e-5)


def test_vmap_over_probabilities_and_rewards():
    def value(stay, reward):
        transitions = jnp.array([[[stay, 1 - stay]], [[0, 1]]])
        mdp = MDP.from_arrays(transitions, jnp.array([reward, 0]), layout=STATE_FIRST)
        return jaxrl.solve(mdp, 0.5).start_value

    found = jax.vmap(value)(jnp.array([0, 1, 1.5]), jnp.array([1.0, 3, 1]))
    np.testing.assert_allclose(found, [1, 6, np.nan])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layout": "auto"}, "layout must be"),
        ({"transitions": np.ones((2, 3, 3)) / 3}, "are \\[state, action, next state\\]"),
        ({"transitions": BY_STATE * [1, 2]}, "state 0, action 0 sum to 1.5"),
        ({"transitions": BY_STATE * [[[1]], [[0]]]}, "state 1, action 0 sum to 0"),
        ({"transitions": 2 * BY_STATE - 0.5}, "of state 0, action 1 is -0.5"),
        ({"rewards": np.ones((2, 3))}, "rewards must be"),
        ({"rewards": [np.nan, 0]}, "not a finite number"),
        ({"start": 2}, "no state 2"),
        ({"start": [0.5, 0.6]}, "sum to 1"),
        ({"terminal": [5]}, "terminal must list states below 2"),
    ],
)
def test_bad_arrays(changes, message):
    with pytest.raises(jaxrl.InputError, match=message):
        MDP.from_arrays(
            **{"transitions": BY_STATE, "rewards": REWARDS, "layout": STATE_FIRST} | changes
        )


def with_row(row):
    return model(";".join(f"a x end{n} {chance} 1" for n, chance in enumerate(row)))


@pytest.mark.parametrize(
    "row", [[0.333] * 3, [0.33] * 3, [0.17] * 6, [float(np.float32(1 / 11))] * 11]
)
def test_typed_rounding_is_renormalised(row):
    assert jaxrl.solve(with_row(row), 1).start_value == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("row", [[0.45, 0.9, 0.45], [0.3] * 3, [0.9, 0.05, 0.01], [0.02] * 49])
def test_other_sums_are_refused(row):
    with pytest.raises(
        jaxrl.InputError, match=f'rows 0 to {len(row) - 1}: .*state "a", action "x" sum to'
    ):
        with_row(row)


def test_gymnasium_keeps_its_done_flags():
    mdp = MDP.from_gymnasium(gymnasium.make("Taxi-v4"))
    assert jaxrl.solve(mdp, 0.9).start_value == pytest.approx(-1.26332310, abs=6e-9)
    assert mdp.time_limit == 200
    with pytest.raises(jaxrl.InputError, match="no transition table"):
        MDP.from_gymnasium("CartPole-v1")


def test_a_table_round_trip():
    mdp = jaxrl.tabulate(envs.Taxi(slip=0.2, masked=True))
    again = MDP.from_table(mdp.to_table().sample(frac=1, random_state=0))
    np.testing.assert_allclose(
        jaxrl.solve(again, 0.9).values, jaxrl.solve(mdp, 0.9).values, atol=1e-8
    )


def test_labels_masks_and_repeated_outcomes():
    mdp = model("b x a 0.5 1; b x a 0.5 3; a y end 1 0", start="a")
    assert (mdp.states.tolist(), mdp.index("a"), mdp.starts().state) == (["b", "a", "end"], 1, [1])
    assert mdp.mask.tolist() == [[True, False], [False, True], [False, False]]
    assert mdp.to_table()["reward"].tolist() == [1, 3, 0]
    assert mdp.step(KEY, 1, 1).terminated


def test_with_rewards():
    mdp = model("a x a 0.5 0; a x b 0.5 0; b y a 1 0")
    assert mdp.with_rewards([1, 2]).to_table()["reward"].tolist() == [1, 1, 2]
    assert mdp.with_rewards(lambda s, a, after: 10 * a + after).to_table()["reward"].tolist() == [
        0,
        1,
        10,
    ]
    assert jaxrl.solve(mdp.with_rewards(1), 0.5).start_value == pytest.approx(2)
    with pytest.raises(jaxrl.InputError, match="finite"):
        mdp.with_rewards([1, np.nan])


@pytest.fixture(scope="module")
def hub():
    """State 0 leads to each of 2,000 others, which pay their number and lead back."""
    spokes = np.arange(1, 2001)
    out = {
        "state": 0,
        "action": 1,
        "next_state": spokes,
        "probability": spokes / spokes.sum(),
        "reward": 0,
    }
    back = {"state": spokes, "action": 0, "next_state": 0, "probability": 1, "reward": spokes}
    return MDP.from_table(pandas.concat(map(pandas.DataFrame, (out, back))))


def test_one_wide_row_pads_no_other(hub):
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(hub)) < 100 * 4000
    assert len(hub.to_table()) == 4000
    assert hub.outcomes(0, 1).probability.sum() == pytest.approx(1)
    assert hub.outcomes(5, 0).probability.sum() == 1


def test_planners_see_the_wide_row(hub):
    value = 0.5 * (2 * 2000 + 1) / 3 / (1 - 0.5**2)
    for planner in (jaxrl.value_iteration, jaxrl.solve):
        best = planner(hub, 0.5)
        assert best.start_value == pytest.approx(value)
    assert jaxrl.expected_return(hub.with_rewards(1), best.policy, 0.5) == pytest.approx(2)


def test_steps_sample_the_wide_row(hub):
    drawn = jax.vmap(lambda key: hub.step(key, 0, 1).state)(jax.random.split(KEY, 50_000))
    expected = np.arange(1, 2001).reshape(20, -1).sum(axis=1) / 2_001_000 * 50_000
    assert stats.chisquare(np.bincount((drawn - 1) // 100), expected).pvalue > 1e-3
    assert hub.step(KEY, 7, 0)[:2] == (0, 7)
