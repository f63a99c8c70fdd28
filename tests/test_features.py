import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from probes import KEY, Corridor

import jaxrl
from jaxrl import agents, envs, features

BOX = jaxrl.Box([-1, 0], [1, 4])
ON_A_BOX = [
    features.Identity(),
    features.Scaled(),
    features.Polynomial(3),
    features.Fourier(2),
    features.RadialBasis(3),
    features.TileCoding(4, 3),
    features.Aggregation(3),
    features.Neural(sizes=(5, 4)),
    features.Neural(sizes=4, inputs=features.TileCoding(2, 2)),
    features.Neural(make=lambda key: eqx.nn.MLP(2, 3, 4, 1, key=key)),
]


def built(kind, space=BOX):
    return kind.build(KEY, space)


def test_values_against_their_formulas():
    x, y = seen = np.array([0.5, 1.0])
    place = np.array([0.75, 0.25])
    np.testing.assert_allclose(built(features.Scaled())(seen), [0.5, -0.5])
    np.testing.assert_allclose(features.Polynomial(2)([2, 3]), [1, 2, 3, 4, 6, 9])
    assert features.Polynomial(0)(seen).tolist() == [1]
    lattice = np.array(list(itertools.product(range(3), repeat=2)))
    waves = np.cos(np.pi * lattice @ place)
    np.testing.assert_allclose(built(features.Fourier(2))(seen), waves, atol=1e-6)
    bumps = np.exp(-((lattice / 2 - place) ** 2).sum(axis=1) / (2 * 0.25**2))
    np.testing.assert_allclose(built(features.RadialBasis(3))(seen), bumps, 1e-5)
    own = features.RadialBasis(width=0.5, centres=[[x, y], [x, y + 2]])
    np.testing.assert_allclose(built(own)(seen), [1, np.exp(-0.5)], 1e-6)
    assert features.OneHot(3)(1).tolist() == [0, 1, 0]
    assert features.Aggregation([0, 2, 2])(1).tolist() == [0, 0, 1]
    groups = jax.vmap(built(features.Aggregation(2), jaxrl.Discrete(6)).active)(jnp.arange(6))
    assert groups.ravel().tolist() == [0, 0, 0, 1, 1, 1]


def test_two_points_share_a_tile_exactly_when_the_geometry_says_so():
    tiles, points = built(features.TileCoding(8, 5)), np.random.default_rng(0).random((200, 2))
    active = np.asarray(jax.vmap(tiles.active)(points * [2, 4] + [-1, 0]))
    shifts = np.arange(8)[:, None] * [1, 3] / 8
    cells = np.floor(points[:, None] * 5 + shifts)
    same = (cells[:, None] == cells[None]).all(axis=-1)
    np.testing.assert_array_equal(active[:, None] == active[None], same)
    assert (np.diff(active) > 0).all()


def test_every_observation_lands_on_a_tile():
    tiles = built(features.TileCoding())
    odd = jnp.array([[1, 4], [9e30, 9], [-1, 0], [-jnp.inf, -9], [jnp.nan, 1]])
    active = jax.vmap(tiles.active)(odd)
    assert ((active >= 0) & (active < tiles.count)).all()
    np.testing.assert_array_equal(active[0:4:2], active[1:4:2])


def test_the_cost_of_a_tile_coded_value_does_not_grow_with_the_tiles():
    def flops(tiles):
        values = jaxrl.LinearValues.init(KEY, envs.MountainCar(), features.TileCoding(8, tiles))
        return jax.jit(lambda q, seen: q(seen)).lower(values, jnp.zeros(2)).cost_analysis()["flops"]

    assert flops(200) == flops(4)


@pytest.mark.parametrize("kind", ON_A_BOX, ids=lambda kind: type(kind).__name__)
def test_every_head_takes_every_kind(kind):
    @jax.jit
    def probe():
        car, seen = envs.MountainCarContinuous(), jnp.array([-0.3, 0.02])
        policy = jaxrl.GaussianPolicy.init(KEY, car, features=kind, variance="state-dependent")
        slope = jax.grad(lambda policy: policy(seen).log_prob(jnp.array([2.0])))(policy)
        values = jaxrl.LinearValues.init(KEY, envs.MountainCar(), kind, 5.0)
        moved = values.add(seen, 1, 1e-2)
        return policy.features(seen), slope, values(seen), moved(seen)

    vector, slope, before, after = probe()
    np.testing.assert_allclose(slope.weights[:, 0], 2 * vector, rtol=0.02, atol=1e-7)
    assert any(leaf.any() for leaf in jax.tree.leaves(slope.features)) == kind.trainable
    np.testing.assert_allclose(before, 5, atol=0.05)
    assert after[1] > before[1]
    if not kind.trainable:
        np.testing.assert_allclose(after - before, [0, 1e-2 * vector @ vector, 0], atol=2e-6)


@pytest.mark.parametrize("name", ["q-learning", "sarsa", "expected-sarsa"])
def test_one_hot_features_equal_the_table(name):
    table, linear = (
        jaxrl.train(
            agents.make(name, step_size=0.5, discount=0.5, initial_value=2, features=kind),
            envs.CliffWalking(),
            KEY,
            steps=300,
        ).state.action_values
        for kind in (None, features.OneHot())
    )
    np.testing.assert_allclose(linear.weights, table.array, rtol=1e-6)


def test_fixed_parts_survive_weight_decay():
    env, seen = envs.Pendulum(), jnp.array([0.6, 0.8, 1.0])
    kind = features.RadialBasis(centres=[[0, 0, 0], [1, 1, 1]], width=0.4)
    options = {"features": kind, "squash": True, "std": 0.5, "variance": "fixed"}
    policy, optimiser = (
        jaxrl.GaussianPolicy.init(KEY, env, **options),
        optax.adamw(0.5, weight_decay=1),
    )
    slope = jax.grad(lambda policy: policy(seen).log_prob(jnp.ones(1)))(policy)
    by_hand = optax.apply_updates(
        policy, optimiser.update(slope, optimiser.init(policy), policy)[0]
    )
    agent = agents.ActorCritic(
        0.1,
        optimiser=lambda size: optax.adamw(size, weight_decay=1),
        actor=jaxrl.GaussianPolicy(**options),
    )
    by_agent = jaxrl.train(agent, env, KEY, steps=5).policy
    for trained in (by_hand, by_agent):
        assert trained.weights.all()
        assert len(jax.tree.leaves(trained)) == 2
        assert trained(seen).base.std == pytest.approx(0.5)
        assert (trained.low.value, trained.high.value) == (-2, 2)
        np.testing.assert_array_equal(trained.features(seen), policy.features(seen))


def test_a_policy_on_a_model_runs_on_its_source():
    mdp = jaxrl.tabulate(Corridor())
    policy = jaxrl.train(agents.ExactNaturalGradient(), mdp, KEY, iterations=20).policy
    assert jaxrl.rollout(policy, Corridor(), KEY, steps=5).terminated.tolist() == [0, 0, 0, 0, 1]


def test_a_function_serves_as_features():
    policy = jaxrl.LinearPolicy([2.0, 1.0], features=lambda x: jnp.stack([x**2, x]))
    assert policy(3.0).mode() == 21


def policy_with(kind, env=None):
    return lambda: jaxrl.BoltzmannPolicy.init(KEY, env or envs.CartPole(), features=kind)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (policy_with(features.TileCoding()), "needs finite bounds, but dimension 1"),
        (policy_with(features.Fourier(low=[0, 0], high=1)), "2 bounds in low, but .* 4 dim"),
        (policy_with(features.TileCoding(8, 100, low=0, high=1)), "832,483,208 features"),
        (policy_with(features.Fourier(99, low=0, high=1)), "past the limit"),
        (policy_with(features.OneHot()), "finitely many observations"),
        (policy_with(features.OneHot(16), envs.Taxi()), "for 16 observations, but there are 500"),
        (policy_with(features.Aggregation([0, 1]), envs.Toy()), "for 2 observations"),
        (policy_with(features.Lookup(np.eye(2)), envs.Toy()), "for 2 observations"),
        (policy_with(features.RadialBasis(centres=[[0]], low=0, high=1)), r"\[centres, 4\]"),
        (policy_with(features.Neural(make=lambda key: eqx.nn.Linear(3, 2, key=key))), r"\(4,\)"),
        (policy_with(features.TileCoding), "Call it"),
        (policy_with(lambda seen: seen[0]), "must be a vector"),
        (lambda: policy_with(eqx.nn.Linear(4, 2, key=KEY))(), "wrap it in features.Neural"),
        (lambda: features.TileCoding()(jnp.zeros(2)), "no bounds yet"),
        (lambda: features.Scaled(low=1, high=1), "low < high"),
        (lambda: features.Neural((64, 64)), "as sizes="),
        (lambda: features.Neural(activation="tan"), 'Did you mean "tanh"'),
    ],
)
def test_bad_features(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
