import collections

import gymnasium
import jax
import numpy as np
import pytest
from probes import KEY
from scipy import stats

import jaxrl
from jaxrl import envs
from jaxrl.core.signatures import require_env

CUSTOM = ["FSFHF", "HFFFS", "FFGHF"]
PORTS = [
    (envs.Taxi(), "Taxi-v4", {}),
    (envs.Taxi(slip=0.2), "Taxi-v4", {"is_rainy": True}),
    (envs.FrozenLake(), "FrozenLake-v1", {}),
    (envs.FrozenLake("8x8"), "FrozenLake8x8-v1", {}),
    (envs.FrozenLake(slip=0), "FrozenLake-v1", {"is_slippery": False}),
    (
        envs.FrozenLake(CUSTOM, slip=0.3, time_limit=100),
        "FrozenLake-v1",
        {"desc": CUSTOM, "success_rate": 0.7},
    ),
    (envs.CliffWalking(), "CliffWalking-v1", {}),
    (envs.make("cliff-walking-slippery"), "CliffWalkingSlippery-v1", {}),
]


@pytest.mark.parametrize(("env", "name", "options"), PORTS)
def test_tables_equal_gymnasium_entry_for_entry(env, name, options):
    source, mdp = gymnasium.make(name, **options), jaxrl.tabulate(env)
    assert env.time_limit == source.spec.max_episode_steps
    states, actions = np.arange(mdp.state_count), np.arange(mdp.action_count)
    with jax.enable_x64(True):
        table = jax.device_get(
            jax.vmap(jax.vmap(mdp.outcomes, (None, 0)), (0, None))(states, actions)
        )
    assert len(source.unwrapped.P) == len(states)
    for state, row in source.unwrapped.P.items():
        for action, entries in row.items():
            ours = np.stack([column[state, action] for column in table], axis=1)
            np.testing.assert_allclose(ours[ours[:, 0] > 0], np.array(entries, float), atol=1e-15)
    first = np.bincount(mdp.starts().state, minlength=len(states)) / len(mdp.starts().state)
    np.testing.assert_allclose(first, source.unwrapped.initial_state_distrib)


def test_taxi_masks_only_when_asked():
    source, states = gymnasium.make("Taxi-v4").unwrapped, np.arange(500)
    assert jax.vmap(envs.Taxi().action_mask)(states).all()
    expected = [source.action_mask(state) for state in states]
    np.testing.assert_array_equal(jax.vmap(envs.Taxi(masked=True).action_mask)(states), expected)


@pytest.mark.parametrize("name", envs.registry)
def test_contract(name):
    jaxrl.check(envs.make(name))


@pytest.mark.parametrize("name", envs.registry)
def test_environments_keep_their_precision_and_trace_once(name, precision):
    env, traces = envs.make(name), []
    require_env(env)

    @jax.jit
    @lambda function: jax.vmap(function, (None, 0))
    def first_step(env, key):
        traces.append(None)
        env = env.instance(key)
        return env.step(key, env.reset(key), env.action_space.sample(key))

    keys = jax.random.split(KEY, 3)
    step = first_step.eval_shape(env, keys)
    assert step.reward.dtype == precision
    assert step.reward.shape == step.terminated.shape == (3,)
    first_step.eval_shape(jax.tree.map(lambda x: x / 2 if isinstance(x, float) else x, env), keys)
    assert len(traces) == 1


@pytest.mark.parametrize("tabulated", [False, True])
def test_steps_follow_the_table(tabulated):
    env = envs.FrozenLake(slip=0.3)
    env = jaxrl.tabulate(env) if tabulated else env
    drawn = jax.vmap(lambda key: env.step(key, 6, 1).state)(jax.random.split(KEY, 20_000))
    counts = collections.Counter(drawn.tolist())
    assert set(counts) == {5, 10, 7}
    assert stats.chisquare([counts[5], counts[10], counts[7]], [3000, 14000, 3000]).pvalue > 1e-3


def test_toy_worked_example():
    steps = jaxrl.rollout([0, 0, 1, 1, 0, 1], envs.Toy(), KEY)
    assert (steps.next_observation + 1).tolist() == [2, 1, 3, 3, 2, 3]
    assert steps.reward.tolist() == [1, 0, 10, 10, 0, 1]


def test_grid_world_walls_rewards_and_ends():
    env = envs.GridWorld("S#G\r\n.x.\r\n", {"G": 5, "x": -2}, step_reward=-1)
    steps = jaxrl.rollout([1, 0, 2, 1, 1, 0], env, KEY)
    assert steps.next_observation.tolist() == [0, 0, 3, 4, 5, 2]
    assert steps.reward.tolist() == [-1, -1, -1, -3, -1, 4]
    assert steps.terminated.tolist() == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.GridWorld("S..\n.G"), "Row 1 of the layout has 2 cells"),
        (lambda: envs.GridWorld("S?G"), 'column 1 of the layout is "\\?"'),
        (lambda: envs.GridWorld("..G"), "no start"),
        (lambda: envs.GridWorld(""), "no start"),
        (lambda: envs.FrozenLake("5x5"), 'is "5"'),
        (lambda: envs.FrozenLake(slip=1.5), "slip must be between 0 and 1"),
        (lambda: envs.Taxi(time_limit=0), "time_limit must be at least 1"),
        (lambda: envs.Taxi(masked="no"), "true or false"),
        (lambda: envs.make("taxy"), 'Did you mean "taxi"'),
    ],
)
def test_bad_environments(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
