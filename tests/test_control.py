import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from probes import KEY
from scipy import stats

import jaxrl
from jaxrl import envs, features
from jaxrl.core.trigonometry import sine_and_cosine

PORTS = {
    "cart-pole": "CartPole-v1",
    "mountain-car": "MountainCar-v0",
    "mountain-car-continuous": "MountainCarContinuous-v0",
    "pendulum": "Pendulum-v1",
    "acrobot": "Acrobot-v1",
}
SPANS = {
    "cart-pole": ([-2.5, -3, -0.25, -3], [2.5, 3, 0.25, 3]),
    "mountain-car": ([-1.2, -0.07], [0.6, 0.07]),
    "mountain-car-continuous": ([-1.2, -0.07], [0.6, 0.07]),
    "pendulum": ([-9, -8], [9, 8]),
    "acrobot": ([-3.14, -3.14, -6, -12], [3.14, 3.14, 6, 12]),
}


@pytest.mark.parametrize("name", PORTS)
def test_steps_equal_gymnasium(name, precision):
    env, source, rng = envs.make(name), gymnasium.make(PORTS[name]), np.random.default_rng(0)
    assert env.time_limit == source.spec.max_episode_steps
    source = source.unwrapped
    np.testing.assert_allclose(env.observation_space.high, source.observation_space.high, 1e-6)
    np.testing.assert_allclose(env.observation_space.low, source.observation_space.low, 1e-6)
    states = rng.uniform(*SPANS[name], (1000, len(SPANS[name][0]))).astype(np.float32)
    if isinstance(env.action_space, jaxrl.Discrete):
        assert env.action_space.n == source.action_space.n
        actions = rng.integers(env.action_space.n, size=1000)
    else:
        assert env.action_space.high == source.action_space.high
        actions = rng.uniform(-3, 3, (1000, 1)).astype(np.float32).astype(float)
    theirs = []
    for state, action in zip(states.astype(float), actions, strict=True):
        source.reset(seed=0)
        source.state = state
        theirs.append(source.step(action)[:3])

    def step(state, action):
        after = env.step(KEY, type(env.reset(KEY))(*state), action)
        return env.observe(after.state), after.reward, after.terminated

    ours = jax.jit(jax.vmap(step))(jnp.asarray(states, float), actions)
    tolerance = 2e-7 if precision == "float64" else 1e-4  # Gymnasium rounds what it shows.
    for mine, other in zip(ours, zip(*theirs, strict=True), strict=True):
        np.testing.assert_allclose(mine, np.array(other), tolerance, tolerance)
    assert name == "pendulum" or 0 < ours[2].sum() < 1000


@pytest.mark.parametrize("name", PORTS)
def test_starts_are_distributed_as_gymnasiums(name):
    env, source = envs.make(name), gymnasium.make(PORTS[name])
    source.reset(seed=0)
    theirs = np.array([source.reset()[0] for _ in range(2000)])
    ours = jax.jit(jax.vmap(lambda key: env.observe(env.reset(key))))(jax.random.split(KEY, 2000))
    assert stats.ks_2samp(np.asarray(ours), theirs, method="asymp").pvalue.min() > 1e-4


def test_sines_and_cosines():
    angles = np.concatenate([np.linspace(-7, 7, 9999), np.linspace(-1e4, 1e4, 9999)], dtype="f")
    exact = np.sin(angles.astype(float)), np.cos(angles.astype(float))
    np.testing.assert_allclose(sine_and_cosine(angles), exact, rtol=0, atol=2e-7)
    slopes = jax.jvp(sine_and_cosine, (angles,), (np.ones_like(angles),))[1]
    np.testing.assert_allclose(slopes, (exact[1], -exact[0]), rtol=0, atol=2e-7)
    assert np.isnan(sine_and_cosine(np.float32([np.nan, np.inf]))).all()


def test_pushing_with_the_velocity_takes_113_to_125_steps():
    policy = jaxrl.RulePolicy(lambda seen: jnp.where(seen[1] >= 0, 2, 0))
    returns = jaxrl.episode_returns(policy, envs.MountainCar(), KEY, episodes=2000)
    assert (returns.max(), returns.min()) == (-113, -125)


@pytest.mark.parametrize("throttle", [0.0, 1.0])
def test_the_throttle_moves_the_velocity(throttle):
    env = envs.MountainCarContinuous()
    slope = jax.grad(lambda action: env.step(KEY, env.reset(KEY), action).state.velocity)
    assert slope(jnp.array([throttle])) == pytest.approx(0.0015)


@pytest.mark.parametrize("name", [*PORTS, "regulator", "driving"])
def test_constants_can_be_differentiated(name):
    env = envs.make(name)

    @jax.jit
    def outcome(env):
        space = env.action_space
        step = env.step(KEY, env.reset(KEY), jnp.full(space.shape, 0.5).astype(space.dtype))
        return env.observe(step.state), step.reward

    with jax.enable_x64(True):
        check_grads(outcome, (env,), 1, ("rev",), eps=1e-7)
        slopes = jax.grad(lambda env: outcome(env)[0].sum())(env)
    assert any(np.any(leaf) for leaf in jax.tree.leaves(slopes))


def test_riccati_against_the_closed_form_and_by_simulation():
    one = [[1.0]]
    gain, cost, value = envs.Regulator(one, one, one, one).riccati()
    golden = (1 + 5**0.5) / 2
    assert (gain.item(), cost.item(), value) == pytest.approx((1 / golden, golden, -golden))
    env = envs.Regulator(noise=0.3, time_limit=150)
    gain, _, value = env.riccati(0.9)
    earned = jaxrl.episode_returns(
        jaxrl.LinearPolicy(-gain.T), env, KEY, episodes=4000, discount=0.9
    )
    assert abs(earned.mean() - value) < 4 * earned.std() / 4000**0.5


def test_a_careful_driver_lasts_and_one_who_swerves_does_not():
    def careful(seen):
        speed, gap, left, right = seen
        push = 0.25 + 0.1 * (gap - 30) + 0.5 * (20 - speed)
        return jnp.stack([0.5 * (right - left) - 0.1, push, -push])

    env = envs.Driving()
    assert jaxrl.episode_returns(jaxrl.RulePolicy(careful), env, KEY).min() > 170
    steps = jaxrl.rollout([[1.0, 0.3, 0.0]] * 50, env, KEY)
    end = steps.terminated.argmax()
    assert steps.reward[end] == -10
    assert steps.next_observation[end, 2:].tolist() == [4, 0]


@pytest.mark.parametrize("p", [0.05, 2 - 2**0.5, 0.95])
def test_the_short_corridor(p):
    policy = jaxrl.BoltzmannPolicy(np.log([[1 - p, p]]))
    value = jaxrl.expected_return(jaxrl.tabulate(envs.ShortCorridor()), policy, 1)
    assert value == pytest.approx((2 * p - 4) / (p * (1 - p)))


def test_bairds_expected_updates_diverge_as_published():
    env = envs.Baird()
    vectors = features.Lookup(env.feature_vectors)
    with jax.enable_x64(True):

        def change(weights, state):
            chances, states, reward, _ = env.outcomes(state, 1)
            ahead = chances @ jax.vmap(vectors.combine, (None, 0))(weights, states)
            return (reward + 0.99 * ahead - vectors.combine(weights, state)) * vectors(state)

        def sweep(_, weights):
            return weights + 0.01 * jax.vmap(change, (None, 0))(weights, jnp.arange(7)).mean(axis=0)

        weights = jax.lax.fori_loop(0, 1000, sweep, env.initial_weights)
        np.testing.assert_allclose(weights, [114.433716] * 6 + [6.850030, 335.001209], atol=1e-6)
    visits = jaxrl.occupancy(jaxrl.tabulate(env), env.behaviour, 0.5).sum(axis=1)
    np.testing.assert_allclose(visits, 2 / 7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.CartPole(pole_mass=0), "pole_mass must be above 0"),
        (lambda: envs.Regulator(dynamics=np.eye(3)), r"dynamics must have shape \(2, 2\)"),
        (lambda: envs.Regulator([[2.0]], [[0.0]], [[1.0]], [[1.0]]).riccati(), "No gain keeps"),
    ],
)
def test_bad_constants(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
