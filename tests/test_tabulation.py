import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probes import KEY, Corridor, Drift, Loop

import jaxrl
from jaxrl import agents, envs
from jaxrl.core.numbering import Numbering


def test_structured_states_are_found_by_search():
    mdp = jaxrl.tabulate(Corridor())
    found = set(zip(mdp.states["place"].tolist(), mdp.states["key"].tolist(), strict=True))
    assert found == {(1, False), (2, False), (3, False), *((place, True) for place in range(4))}
    np.testing.assert_array_equal(jax.vmap(mdp.index)(mdp.states), np.arange(7))
    with pytest.raises(jaxrl.InputError, match="no row"):
        mdp.index({"place": 0, "key": False})


def test_a_policy_from_either_side_runs_on_the_other():
    env = Corridor()
    mdp = jaxrl.tabulate(env)
    planned = jaxrl.value_iteration(mdp, 0.9).policy
    learnt = jaxrl.train(agents.QLearning(0.5), mdp, KEY, steps=3000).policy
    for policy in (planned, learnt):
        assert jaxrl.rollout(policy, env, KEY, steps=5).terminated.tolist() == [0, 0, 0, 0, 1]
        earned = jaxrl.evaluate_policy(mdp, policy, 0.9).start_value
        assert earned == pytest.approx(-(1 - 0.9**5) / 0.1)


@pytest.mark.parametrize("make", [Corridor, lambda slip: envs.GridWorld("S..G", slip=slip)])
def test_like_keeps_outcomes_of_probability_zero(make):
    def value(slip, like=None):
        return jaxrl.value_iteration(jaxrl.tabulate(make(slip), like=like), 0.9).start_value

    still = jaxrl.tabulate(make(0.0))
    refilled = jax.vmap(lambda slip: value(slip, still))(jnp.array([0.0, 0.1]))
    np.testing.assert_allclose(refilled, [value(0.0), value(0.1)], rtol=1e-5)
    assert refilled[1] < refilled[0]


def test_search_stops_at_max_states():
    class Endless(Loop):
        state_count = None

        def outcomes(self, state, action):
            return jaxrl.Outcomes(jnp.full(2, 0.5), 2 * state + jnp.array([1, 2]), 0.0)

    with pytest.raises(jaxrl.InputError, match=r"more than 50,000 states\. Raise max_states"):
        jaxrl.tabulate(Endless(), max_states=50_000)


def with_row(probability, state=0, reward=0.0):
    class Faulty(Loop):
        def outcomes(self, _, action):
            return jaxrl.Outcomes(probability, np.full(len(probability), state), reward)

    return Faulty()


def test_rounded_probabilities_are_renormalised():
    mdp = jaxrl.tabulate(with_row(np.full(11, 1 / 11, np.float32), reward=1.0))
    assert jaxrl.value_iteration(mdp, 0.99999).start_value == pytest.approx(1e5, rel=1e-9)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (with_row([0.45, 0.9, 0.45]), "state 0, action 0: the probabilities sum to 1.8, not 1"),
        (with_row([1.5, -0.5]), "a probability is -0.5"),
        (with_row([1.0], state=7), "no row for one of the states \\[7\\]"),
        (with_row([1.0], reward=np.nan), "not finite"),
        (with_row([1.0], reward=np.zeros(2)), "its reward must have shape \\(1,\\)"),
        (with_row([1.0], state=0.5), "must give state as int32"),
        (Drift(), "no finite model"),
    ],
)
def test_bad_tables(env, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.tabulate(env)


@pytest.mark.parametrize("tabulated", [False, True])
def test_unequal_starts(tabulated):
    class Uneven(envs.Toy):
        def starts(self):
            return jaxrl.Starts([0, 1, 2], [0.25, 0.75, 0])

    env = jaxrl.tabulate(Uneven()) if tabulated else Uneven()
    first = jax.vmap(env.reset)(jax.random.split(KEY, 10_000))
    np.testing.assert_allclose(np.bincount(first) / 10_000, [0.25, 0.75], atol=0.018)
    assert jaxrl.value_iteration(jaxrl.tabulate(env), 0.9).start_value == pytest.approx(93.25)


@settings(max_examples=20)
@given(st.integers(1, 3), st.integers(1, 60), st.integers(0, 99))
def test_numbering_agrees_with_a_dict(width, spread, seed):
    rows = np.random.default_rng(seed).integers(spread, size=(3000, width), dtype=np.uint32)
    numbering = Numbering(rows[0])
    numbers = np.concatenate([numbering.add(part) for part in np.array_split(rows, 7)])
    np.testing.assert_array_equal(numbering.words[numbers], rows)
    assert len(numbering) == len(set(map(tuple, rows)))
