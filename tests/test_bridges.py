import gc
import pickle

import gymnasium
import gymnax
import jax
import numpy as np
import pytest
import xarray
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from probes import KEY, Loop

import jaxrl
from jaxrl import agents, bridges, envs
from jaxrl.bridges.gymnasium_spaces import codec_of


# The checker also advises on bounds that Gymnasium's own environments have.
@pytest.mark.filterwarnings(
    "ignore:.*(probably too|recommend using a symmetric|unconventional shape)"
)
@pytest.mark.parametrize(
    "name", ["taxi", "blackjack", "sokoban", "gaussian-bandit", "cart-pole", "pendulum"]
)
def test_gymnasiums_checker_passes(name):
    check_env(bridges.to_gymnasium(envs.make(name)), skip_render_check=True)


def test_gymnasium_sees_the_last_observation_the_limit_and_the_mask():
    env = bridges.to_gymnasium(envs.Toy(time_limit=2))
    assert env.reset(seed=0)[0] == 0
    assert [env.step(action)[:4] for action in (0, 1)] == [
        (1, 1, False, False),
        (2, 1, False, True),
    ]
    with pytest.raises(jaxrl.InputError, match="not in Discrete"):
        env.step(2)
    masked = bridges.to_gymnasium(envs.Taxi(masked=True))
    first, info = masked.reset(seed=0)
    with pytest.warns(UserWarning, match="masked action was replaced"):
        assert masked.step(info["action_mask"].argmin())[0] != first


def test_gymnasium_can_pickle_an_episode_under_way():
    env = bridges.to_gymnasium(envs.Toy())
    env.reset(seed=0)
    env.step(0)
    assert pickle.loads(pickle.dumps(env)).step(1)[:2] == env.step(1)[:2] == (2, 1)


def test_a_bandit_keeps_its_arms_until_it_is_seeded_again():
    env = bridges.to_gymnasium(envs.GaussianBandit(noise=0))
    paid = [(env.reset(seed=seed), env.step(0)[1])[1] for seed in (0, None, 1)]
    assert paid[0] == paid[1] != paid[2]


def test_gymnax_takes_the_same_steps_and_truncates_at_its_limit():
    source, params = gymnax.make("CartPole-v1")
    env = bridges.from_gymnax(source, params.replace(max_steps_in_episode=12))
    steps = jaxrl.rollout([0, 1] * 6 + [1] * 12, env, KEY)
    assert (np.flatnonzero(steps.truncated).tolist(), steps.terminated[:12].any()) == ([11], False)
    assert steps.terminated[12:].sum() == 1
    state = env.reset(KEY)
    theirs = source.step_env(KEY, state.inner, 1, params)[0]
    np.testing.assert_array_equal(env.step(KEY, state, 1).state.observation, theirs)


def test_gymnaxs_parameters_are_swept():
    env, grid = bridges.from_gymnax("CartPole-v1"), {"env.params.force_mag": [0.1, 100]}
    agent = agents.Sarsa(0, features=jaxrl.features.Identity())
    gentle, rough = jaxrl.sweep(agent, env, grid, seeds=1, steps=500, points=1)["return"]
    assert gentle > 4 * rough


@pytest.mark.parametrize("name", ["Pendulum-v1", "Catch-bsuite", "BernoulliBandit-misc"])
def test_gymnax_environments_keep_the_contract(name):
    jaxrl.check(bridges.from_gymnax(name))


class Counting(gymnasium.Env):
    """Pays 1 a step for a random number of steps, and notes all that is done to it."""

    observation_space, action_space = spaces.Discrete(9, start=1), spaces.Discrete(2, start=-1)

    def __init__(self, log):
        self.log = []
        log.append(self.log)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.log.append("reset")
        self.left = self.np_random.integers(2, 9)
        return self.left + 1, {}

    def step(self, action):
        assert self.left > 0
        assert action in self.action_space
        self.log.append("step")
        self.left -= 1
        return self.left + 1, 1.0, False, self.left == 0, {}

    def close(self):
        self.log.append("close")


@pytest.fixture
def counting():
    log = []
    env = bridges.from_gymnasium(Counting, log=log, version="1")
    log.clear()
    return env, log


@pytest.mark.parametrize(
    "agent",
    [
        agents.QLearning(),
        agents.PPO(features=None, environments=2, rollout_steps=4, minibatches=1, epochs=1),
        agents.Reinforce(environments=3),
    ],
)
def test_a_host_is_stepped_and_reset_exactly_as_counted(agent, counting):
    env, log = counting
    run = jaxrl.train(agent, jaxrl.replace(env, {"time_limit": 20}), KEY, steps=80, points=1)
    done = [entry for instance in log for entry in instance]
    assert len(log) == (agent.environments or 1)
    assert (done.count("step"), done.count("reset")) == (run.steps, run.episodes + len(log))
    assert 2 < run.metrics["return"][0] < 8
    del run
    gc.collect()
    assert {instance[-1] for instance in log} == {"close"}


def test_a_hosts_own_truncation_is_not_termination(counting):
    steps = jaxrl.rollout([0] * 20, counting[0], KEY)
    assert not steps.terminated.any()
    assert (steps.truncated == (steps.next_observation == 0)).all()
    assert counting[1][0][-1] == "close"


def test_a_run_on_a_host_resumes_once(counting):
    def train(steps, resume=None):
        return jaxrl.train(agents.Sarsa(), counting[0], KEY, steps=steps, points=1, resume=resume)

    half = train(20)
    np.testing.assert_array_equal(train(20, half).state[0].array, train(40).state[0].array)
    with pytest.raises(jaxrl.InputError, match="resumed once"):
        train(20, half)


def test_a_host_refuses_vmap_and_grad_but_not_jit(counting):
    @jax.jit
    def earned(step_size):
        return jaxrl.train(agents.Sarsa(step_size), counting[0], KEY, steps=20, points=1).metrics[
            "return"
        ][0]

    assert earned(0.5) >= 2
    for transformed, argument in ((jax.vmap(earned), np.ones(2)), (jax.grad(earned), 0.5)):
        with pytest.raises(jaxrl.InputError, match="runs on the host"):
            transformed(argument)


def test_q_learning_solves_gymnasiums_own_lake_in_a_sweep(tmp_path):
    def sweep(version):
        env = bridges.from_gymnasium("FrozenLake-v1", is_slippery=False, version=version)
        agent = agents.QLearning(1, 0.9, jaxrl.EpsilonGreedy(0), initial_value=1)
        return jaxrl.sweep(agent, env, seeds=2, steps=1200, points=2, store=tmp_path)

    results = sweep("1")
    assert (results["return"][:, -1] == 1).all()
    xarray.testing.assert_identical(sweep("1"), results)
    for version, message in (
        ("2", "version of the environment was 1 and is 2"),
        (None, "version="),
    ):
        with pytest.raises(jaxrl.InputError, match=message):
            sweep(version)


def test_a_host_keeps_float64():
    with jax.enable_x64(True):
        steps = jaxrl.rollout(
            [0],
            bridges.from_gymnasium(
                lambda: gymnasium.wrappers.TransformReward(Counting([]), lambda _: 0.1)
            ),
            KEY,
        )
        assert steps.reward.tolist() == [0.1]


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)]), 12),
        (spaces.Dict(a=spaces.MultiDiscrete([[2, 3]], start=[[1, 0]]), b=spaces.Discrete(2)), 12),
        (spaces.Dict(a=spaces.Box(0, 1, (2, 2)), b=spaces.Discrete(2)), None),
    ],
)
def test_composite_spaces_go_there_and_back(space, size):
    codec = codec_of(space)
    space.seed(0)
    assert getattr(codec.space, "n", None) == size
    for member in (space.sample() for _ in range(20)):
        np.testing.assert_equal(codec.decode(codec.encode(member)), member)
        assert codec.decode(codec.encode(member)) in space


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bridges.from_gymnasium(Counting([])), "an instance of its own"),
        (lambda: bridges.from_gymnasium("Taxy-v4"), "Did you mean: `Taxi`"),
        (lambda: bridges.from_gymnax("Nothing-v0"), "gymnax cannot make"),
        (lambda: codec_of(spaces.Sequence(spaces.Discrete(2))), "no arrays of one shape"),
        (lambda: jaxrl.train(agents.Sarsa(), Counting([]), KEY, steps=1), "jaxrl.bridges"),
        (lambda: bridges.from_gymnax(Loop()), "Expected a gymnax environment"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call()
