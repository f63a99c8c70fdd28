import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import special

import jaxrl
from jaxrl import losses, rules

RNG = np.random.default_rng(0)


def by_definition(rewards, next_values, terminated, truncated, discount, decay):
    """The λ-return as a weighted mean of n-step returns."""
    for start in range(len(rewards)):
        paid, mean = 0, 0
        for n, now in enumerate(range(start, len(rewards))):
            paid += discount**n * rewards[now]
            estimate = paid + discount ** (n + 1) * next_values[now] * ~terminated[now]
            last = terminated[now] or truncated[now] or now == len(rewards) - 1
            mean += decay**n * (1 if last else 1 - decay) * estimate
            if last:
                break
        yield mean


@pytest.mark.parametrize("decay", [0, 0.6, 1])
def test_lambda_returns_and_advantages_against_the_definition(decay):
    rewards, values, next_values = RNG.normal(size=(3, 30, 2))
    terminated, truncated = RNG.random((2, 30, 2)) < 0.1
    values[1:] = np.where(terminated | truncated, values, next_values)[:-1]
    columns = zip(rewards.T, next_values.T, terminated.T, truncated.T, strict=True)
    known = np.array([list(by_definition(*column, 0.9, decay)) for column in columns]).T
    rest = next_values, 0.9, decay, terminated, truncated
    np.testing.assert_allclose(jaxrl.lambda_returns(rewards, *rest), known, atol=1e-5)
    advantages = jaxrl.generalised_advantages(rewards, values, *rest)
    np.testing.assert_allclose(advantages, known - values, atol=1e-5)


def test_mismatched_steps_are_refused():
    with pytest.raises(jaxrl.InputError, match=r"values must have shape \(3,\)"):
        jaxrl.generalised_advantages(np.ones(3), np.ones(4), np.ones(3), 0.9, 0.9)


def test_half_the_squared_error_does_not_reach_the_next_value():
    loss = jax.grad(lambda v, ahead: rules.td_error(v, 1.0, 0.9, ahead) ** 2 / 2, (0, 1))
    assert loss(0.0, 2.0) == pytest.approx((-2.8, 0))


def test_the_double_estimate_chooses_with_one_and_values_with_the_other():
    choosing, values = jnp.array([9.0, 2, 2, 1]), jnp.array([5.0, 1, 3, 7])
    assert rules.double_q_target(1.0, 0.5, choosing, values) == 3.5
    assert rules.double_q_target(1.0, 0.5, choosing, values, jnp.arange(4) > 0) == 2


def test_the_policy_gradient_loss():
    slopes = jax.value_and_grad(losses.policy_gradient_loss, (0, 1))
    assert slopes(-2.0, 3.0) == (6, (-3, 0))
    assert slopes(-2.0, 3.0, through_advantage=True) == (6, (-3, 2))
    assert slopes(-jnp.inf, 0.0) == (0, (0, 0))


@pytest.mark.parametrize("advantage", [-2.0, 2.0])
def test_the_clipped_loss(advantage):
    ratios = np.array([0.5, 0.9, 1.1, 1.5])
    slopes = jax.vmap(jax.value_and_grad(lambda x: losses.clipped_loss(x, advantage, 0.2)))
    value, slope = slopes(np.log(ratios))
    known = -np.minimum(ratios * advantage, ratios.clip(0.8, 1.2) * advantage)
    np.testing.assert_allclose(value, known, 1e-6)
    np.testing.assert_allclose(slope, np.where(known == -ratios * advantage, known, 0), 1e-6)
    assert np.isfinite(slopes(jnp.array([-jnp.inf, 200]))).all()


def test_kl_against_scipy():
    p, q = [0.2, 0.8, 0], [0.5, 0.25, 0.25]
    first, second = map(jaxrl.Categorical.from_probabilities, (p, q))
    assert losses.kl(first, second) == pytest.approx(special.rel_entr(p, q).sum())
    assert losses.kl(second, first) == np.inf
    with pytest.raises(jaxrl.InputError, match="Categorical and Gaussian"):
        losses.kl(first, jaxrl.Gaussian(0.0, 0.0))


def test_fisher_products_equal_the_covariance_of_the_scores():
    policy = jaxrl.BoltzmannPolicy(RNG.normal(size=(2, 3)), RNG.normal(size=3), temperature=2)
    seen, masks = RNG.normal(size=(4, 2)), ~np.eye(4, 3, dtype=bool)
    flat, unravel = ravel_pytree(policy)
    chances = jax.jit(lambda flat: jax.vmap(unravel(flat))(seen, masks).probabilities.ravel())
    p, slopes = np.asarray(chances(flat)), np.asarray(jax.jacobian(chances)(flat))
    fisher = (slopes[p > 0] / p[p > 0, None]).T @ slopes[p > 0] / 4
    vector = RNG.normal(size=9).astype(np.float32)
    product = jax.jit(losses.fisher_vector_product)(policy, unravel(vector), seen, masks)
    np.testing.assert_allclose(ravel_pytree(product)[0], fisher @ vector, atol=1e-6)
    natural = losses.natural_gradient(policy, unravel(vector), seen, masks, damping=0.1)
    known = np.linalg.solve(fisher + 0.1 * np.eye(9), vector)
    np.testing.assert_allclose(ravel_pytree(natural)[0], known, rtol=1e-3, atol=1e-3)


def test_a_gaussians_fisher_information():
    policy = jaxrl.GaussianPolicy([0.3], std=0.5)
    ones = jax.tree.map(np.ones_like, policy)
    product = losses.fisher_vector_product(policy, ones, jnp.array([[3.0]]))
    assert (product.weights[0], product.std_bias) == pytest.approx((9 / 0.25, 2))
