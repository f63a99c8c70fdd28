import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Chain
from scipy import special

import jaxrl
from jaxrl import envs, rules, schedules


def test_epsilon_greedy_shares_ties_and_respects_masks():
    rule = jaxrl.EpsilonGreedy(0.3)
    np.testing.assert_allclose(rule([1, 0, 1]).probabilities, [0.45, 0.1, 0.45], rtol=1e-6)
    masked = rule([9, 0, 1], [False, True, True])
    np.testing.assert_allclose(masked.probabilities, [0, 0.15, 0.85], rtol=1e-6)
    assert masked.log_prob(0) == -np.inf
    assert masked.mode() == 2


@pytest.mark.parametrize("count", [3, 30])
def test_boltzmann_is_a_softmax(count):
    values = np.random.default_rng(0).normal(size=count)
    found = jaxrl.Boltzmann(0.5)(values)
    np.testing.assert_allclose(found.probabilities, special.softmax(2 * values), rtol=1e-5)
    assert found.entropy() == pytest.approx(special.entr(special.softmax(2 * values)).sum(), 1e-5)


@pytest.mark.parametrize("temperature", [1e-7, 1e-30, 0.0])
def test_cold_boltzmann_is_greedy_among_allowed_actions(temperature):
    def chances(values, temperature):
        return jaxrl.Boltzmann(temperature)(values, [False, True, True]).probabilities

    values = jnp.array([0.0, -200, -201])
    assert chances(values, temperature).tolist() == [0, 1, 0]
    assert all(np.isfinite(part).all() for part in jax.jacrev(chances, (0, 1))(values, temperature))


@pytest.mark.parametrize("rule", [jaxrl.EpsilonGreedy(), jaxrl.Boltzmann(), jaxrl.Greedy()])
def test_nan_values_and_empty_masks_still_give_an_action(rule):
    assert 0 <= rule(jnp.full(3, jnp.nan)).sample(KEY) < 3
    assert np.isfinite(rule(jnp.zeros(3), jnp.zeros(3, bool)).probabilities).all()


def test_entropy_with_an_impossible_action():
    entropy = jax.value_and_grad(lambda logits: jaxrl.Categorical.from_logits(logits).entropy())
    value, gradient = entropy(jnp.array([0, 0, -jnp.inf]))
    assert value == pytest.approx(np.log(2))
    np.testing.assert_allclose(gradient, 0, atol=1e-7)


def test_schedules():
    assert [schedules.Linear(1, 0.5, 10)(step) for step in (0, 5, 99)] == [1, 0.75, 0.5]
    assert schedules.Exponential(1, 0.5, half_life=10)(20) == pytest.approx(0.625)
    assert schedules.CountBased(2, 0.5)(0, visits=15) == pytest.approx(0.5)


def test_discounted_returns():
    assert jaxrl.discounted_return([10, 20, 30], 0.9) == pytest.approx(52.3)
    returns = jaxrl.discounted_returns([1, 2, 4, 8], 0.5, [False, True, False, False])
    assert returns.tolist() == [2, 2, 8, 8]


def test_no_gradient_reaches_a_target():
    def loss(value, next_value):
        return rules.td_error(value, 1.0, 0.9, next_value) ** 2 / 2

    assert jax.grad(loss, (0, 1))(0.0, 2.0) == pytest.approx((-2.8, 0))


def test_memory_restarts_with_the_episode():
    class Alternating(jaxrl.Policy):
        def __call__(self, observation, mask=None):
            raise NotImplementedError

        def initial_memory(self):
            return 0

        def recall(self, memory, observation, mask=None):
            return memory + 1, jaxrl.Categorical.from_probabilities(jax.nn.one_hot(memory % 2, 2))

    steps = jaxrl.rollout(Alternating(), envs.Toy(time_limit=3), KEY, steps=6)
    assert steps.action.tolist() == [0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxrl.TabularPolicy([[1, 0], [0.9, 0.9]]), "Row 1 of the policy sums to 1.8"),
        (lambda: jaxrl.rollout([0, 2], envs.Toy(), KEY), "Action 2 is not allowed at step 1"),
        (lambda: jaxrl.rollout([0.5], envs.Toy(), KEY), "Each action must be int32"),
        (
            lambda: jaxrl.rollout(jaxrl.TabularPolicy.uniform(Chain()), envs.Toy(), KEY, steps=1),
            "The policy observes Discrete\\(n=4\\)",
        ),
        (
            lambda: jaxrl.rollout(jaxrl.TabularPolicy(np.eye(3)), envs.Toy(), KEY, steps=1),
            "among 3 actions",
        ),
    ],
)
def test_bad_policies(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call()
