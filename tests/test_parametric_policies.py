import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from probes import KEY
from scipy import integrate, special, stats

import jaxrl
from jaxrl import envs, features, losses

STANDARD = jaxrl.SquashedGaussian(jaxrl.Gaussian(np.float32(0), 0.0))


def is_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def test_the_linear_worked_example():
    seen = jnp.array([1, 2, 0.1])
    assert jaxrl.LinearPolicy([4, 5, 1], 1)(seen).mode() == pytest.approx(15.1)
    assert jaxrl.LinearPolicy([4, 5, 1], 1, squash=True)(seen).sample(KEY) == pytest.approx(1)
    policy = jaxrl.LinearPolicy.init(KEY, envs.Driving(), squash=True)
    assert policy(jnp.ones(4)).mode().tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("options", "std", "leaves"),
    [
        ({"variance": "fixed"}, [0.5, 0.5], 2),
        ({"std_bias": [0, 1]}, [0.5, 0.5 * np.e], 3),
        ({"variance": "state-dependent", "std_weights": [[0, -1]]}, [0.5, 0.5 / np.e**2], 4),
    ],
)
def test_a_gaussian_against_scipy(options, std, leaves):
    policy = jaxrl.GaussianPolicy([[1, -1]], [0, 1], std=0.5, **options)
    choice, known = policy(jnp.array([2.0])), stats.norm([2, -1], std)
    assert len(jax.tree.leaves(policy)) == leaves
    assert choice.log_prob([1.0, -1.1]) == pytest.approx(known.logpdf([1, -1.1]).sum(), 1e-5)
    assert choice.entropy() == pytest.approx(known.entropy().sum(), 1e-5)
    drawn = jax.vmap(choice.sample)(jax.random.split(KEY, 4000))
    assert stats.kstest(known.cdf(drawn), "uniform").pvalue.min() > 1e-3


def test_samples_are_reparameterised():
    policy = jaxrl.GaussianPolicy([1.0], 0.0, std=2)
    action, slope = jax.value_and_grad(lambda policy: policy(jnp.array([3.0])).sample(KEY))(policy)
    assert (slope.weights[0], slope.bias, slope.std_bias) == pytest.approx(
        (3, 1, float(action) - 3)
    )


def test_a_squashed_gaussian_has_the_right_density():
    with jax.enable_x64(True):
        first = jaxrl.SquashedGaussian(jaxrl.Gaussian(0.4, np.log(0.9)), -1.0, 5.0)
        second = jaxrl.SquashedGaussian(jaxrl.Gaussian(-0.2, 0.1), -1.0, 5.0)
        actions = np.linspace(-1, 5, 200_001)[1:-1]
        logs, others = (np.asarray(jax.vmap(d.log_prob)(actions)) for d in (first, second))
        cumulative = integrate.cumulative_trapezoid(np.exp(logs), actions, initial=0)
        assert cumulative[-1] == pytest.approx(1, abs=1e-5)
        assert first.entropy() == pytest.approx(
            -np.trapezoid(np.exp(logs) * logs, actions), abs=1e-4
        )
        divergence = np.trapezoid(np.exp(logs) * (logs - others), actions)
        assert losses.kl(first, second) == pytest.approx(divergence, abs=1e-4)
        drawn = jax.vmap(first.sample)(jax.random.split(KEY, 4000))
    assert stats.kstest(np.interp(drawn, actions, cumulative), "uniform").pvalue > 1e-3


def test_squashed_entropy_is_as_accurate_as_stated():
    def slope(u):
        return stats.norm.pdf(u, 0.3, 2) * 2 * (np.log(2) - np.logaddexp(u, -u))

    known = stats.norm(0, 2).entropy() + integrate.quad(slope, -30, 30)[0]
    found = jaxrl.SquashedGaussian(jaxrl.Gaussian(0.3, np.log(2))).entropy()
    assert found == pytest.approx(known, abs=1e-3)


def test_the_log_probability_of_a_preimage_of_ten():
    assert STANDARD.log_prob_of_preimage(10.0) == pytest.approx(-32.3052, abs=1e-4)
    with jax.enable_x64(True):
        wide = jaxrl.SquashedGaussian(jaxrl.Gaussian(0.0, 0.0))
        assert wide.log_prob(np.tanh(10)) == pytest.approx(-32.3052, abs=1e-4)


def test_saturated_actions_keep_the_score_unbiased():
    def score(key):
        policy = jaxrl.GaussianPolicy([8.0], std=3, squash=True)
        action = policy(jnp.ones(1)).sample(key)
        slope = jax.grad(lambda policy: policy(jnp.ones(1)).log_prob(action))(policy)
        return action, jnp.stack([slope.weights[0], slope.std_bias])

    actions, scores = jax.jit(jax.vmap(score))(jax.random.split(KEY, 100_000))
    assert (actions > 1 - 1e-6).mean() > 0.3
    assert (abs(scores.mean(axis=0)) < 4 * scores.std(axis=0) / 100_000**0.5).all()


@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize("std", [0, 1e-30, 1])
def test_extreme_gaussians_stay_finite(std, squash):
    def everything(policy, seen, action):
        choice = policy(seen[None])
        drawn = choice.sample(KEY)
        return choice.log_prob(action) + choice.log_prob(drawn) + choice.entropy() + drawn

    seen, actions = (grid.ravel() for grid in np.meshgrid([0, 1e3, -1e3], [-1.0, 0.3, 1.0]))
    policy = jaxrl.GaussianPolicy([1.0], std=std, squash=squash)
    each = jax.vmap(jax.value_and_grad(everything), (None, 0, 0))
    assert is_finite(jax.jit(each)(policy, seen, actions))


@pytest.mark.parametrize("temperature", [0, 1e-7, 2])
def test_boltzmann_policies_obey_masks_and_stay_finite(temperature):
    logits, mask = np.array([-200, -100, -201.0]), jnp.array([True, False, True])
    policy = jaxrl.BoltzmannPolicy([logits], temperature=temperature)
    best = special.expit(1 / max(temperature, 1e-9))
    np.testing.assert_allclose(policy(0, mask).probabilities, [best, 0, 1 - best], atol=1e-6)

    def everything(policy):
        choice = policy(0, mask)
        return choice.log_prob(0) + choice.entropy() + losses.kl(choice, choice)

    assert is_finite(jax.jit(jax.value_and_grad(everything))(policy))


def test_entropy_beside_an_impossible_action():
    entropy = jax.value_and_grad(lambda logits: jaxrl.Categorical.from_logits(logits).entropy())
    value, slope = entropy(jnp.array([0, 0, -jnp.inf]))
    assert value == pytest.approx(np.log(2))
    np.testing.assert_allclose(slope, 0, atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "env", "options"),
    [
        (jaxrl.BoltzmannPolicy, envs.CartPole(), {"temperature": 0.7}),
        (jaxrl.GaussianPolicy, envs.Pendulum(), {"squash": True, "variance": "state-dependent"}),
    ],
)
def test_gradients_agree_with_finite_differences(kind, env, options):
    with jax.enable_x64(True):
        policy = kind.init(KEY, env, features=features.Neural(sizes=3), **options)
        seen = jnp.linspace(-1, 1, env.observation_space.shape[0])
        action = policy(seen).sample(KEY)
        policy = jax.tree.map(lambda leaf: leaf + 0.3, policy)
        both = jax.jit(lambda policy: (policy(seen).log_prob(action), policy(seen).entropy()))
        check_grads(both, (policy,), 1, ("rev",))


def test_a_rule_is_a_policy_for_planners_and_gradients():
    always_b = jaxrl.RulePolicy(lambda state: 1)
    assert jaxrl.expected_return(jaxrl.tabulate(envs.Toy()), always_b, 0.9) == pytest.approx(100)
    assert always_b(0, jnp.array([False, False, True])).mode() == 2
    gains = jaxrl.RulePolicy.init(
        KEY, envs.Pendulum(), lambda p, x: p["gain"] * x[2:], {"gain": -2}, features.Scaled()
    )
    slope = jax.grad(lambda policy: policy(jnp.array([1, 0, 4.0])).mode()[0])(gains)
    assert slope.parameters["gain"] == 0.5


def test_a_rules_distribution_obeys_the_mask_and_its_parameters_may_be_layers():
    layers = [(np.zeros((2, 3)), np.log([1, 2, 3]))]
    policy = jaxrl.RulePolicy(lambda layers, _: jaxrl.Categorical.from_logits(layers[0][1]), layers)
    np.testing.assert_allclose(policy(0, jnp.arange(3) != 1).probabilities, [0.25, 0, 0.75], 1e-6)


def test_given_weights_take_the_bounds_and_the_features_of_their_task():
    env = envs.Pendulum()
    assert jaxrl.LinearPolicy.init(KEY, env, np.ones((3, 1)), squash=True).bounds == (-2, 2)
    agent = jaxrl.agents.Pathwise(
        features=features.Scaled(), actor=jaxrl.LinearPolicy(np.ones((3, 1)))
    )
    assert agent.policy(agent.init(KEY, env))(jnp.array([0, 0, 8.0])).mode() == 1
    with pytest.raises(jaxrl.InputError, match="would go unused"):
        jaxrl.replace(agent, {"actor.features": features.Identity()}).init(KEY, env)


def follow(policy, env):
    return lambda: jaxrl.rollout(policy, env, KEY, steps=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jaxrl.BoltzmannPolicy.init(KEY, envs.Pendulum()), "needs Discrete actions"),
        (lambda: jaxrl.GaussianPolicy.init(KEY, envs.Taxi()), "needs Box actions"),
        (lambda: jaxrl.LinearPolicy.init(KEY, envs.Regulator(), squash=True), "no finite bounds"),
        (lambda: jaxrl.LinearPolicy([1.0], low=0), "need squash=True"),
        (lambda: jaxrl.LinearPolicy([1.0], squash=True, low=2), "low < high"),
        (lambda: jaxrl.LinearPolicy([1, np.nan]), "weights must be a finite number"),
        (lambda: jaxrl.LinearPolicy([1, 2])(jnp.ones(3)), "need 3 rows"),
        (lambda: jaxrl.LinearPolicy([[1, 2]], [1, 2, 3])(jnp.ones(1)), r"bias of shape \(2,\)"),
        (lambda: jaxrl.GaussianPolicy(variance="learnt"), 'Did you mean "learned"'),
        (lambda: jaxrl.GaussianPolicy(std=-1), "std must be at least 0"),
        (lambda: jaxrl.BoltzmannPolicy(temperature=-1), "temperature must be at least 0"),
        (follow(jaxrl.BoltzmannPolicy(), envs.Toy()), "no weights yet"),
        (follow(jaxrl.BoltzmannPolicy(np.zeros((16, 6))), envs.Taxi()), r"\(500, 6\), not \(16"),
        (follow(jaxrl.LinearPolicy(np.zeros((4, 1))), envs.CartPole()), "needs Box actions"),
        (follow(jaxrl.RulePolicy(lambda seen: 0.5), envs.CartPole()), "must be int32"),
        (follow(jaxrl.RulePolicy(lambda seen: 2), envs.CartPole()), "Action 2 is not allowed"),
    ],
)
def test_bad_policies(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
