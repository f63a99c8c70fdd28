"""However a run is compiled, it is the run that plain JAX makes of it under a user's `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY

import jaxrl
from jaxrl import agents, bridges, envs, features
from jaxrl.core import kernels, rewriting


class Dice(jaxrl.Env):
    """Draws in many ways, and keeps a key in its state."""

    observation_space = jaxrl.Discrete(7)
    action_space = jaxrl.Discrete(2)
    time_limit = 5

    def reset(self, key):
        return jax.random.randint(key, (), 0, 7), key

    def observe(self, state):
        return state[0]

    def step(self, key, state, action):
        kept, *others = jax.random.split(jax.random.fold_in(state[1], action), 3)
        faces = jax.random.bits(others[0], (2, 3), jnp.uint8).sum(dtype=jnp.int32)
        side = jax.random.categorical(others[1], jnp.zeros(7))
        return jaxrl.Step((side, kept), 1.0 * (faces + jax.random.poisson(key, 3.0)), False)


def plainly(agent, env, seed, **length):
    return jax.jit(lambda key: jaxrl.train(agent, env, key, **length))(jax.random.key(seed))


def test_an_environments_own_draws_are_jaxs():
    agent, length = agents.QLearning(0.0), {"steps": 40, "points": 4}
    swept = jaxrl.sweep(agent, Dice(), seeds=4, **length)["return"].sel(seed=3)
    np.testing.assert_allclose(swept, plainly(agent, Dice(), 3, **length).metrics["return"], 1e-6)


def test_draws_stay_jaxs_with_its_older_stream():
    with jax.threefry_partitionable(False):
        draw = rewriting.rewritten(lambda key: jax.random.bits(key, (5,)), rewriting.unroll_draws)
        np.testing.assert_array_equal(jax.jit(draw)(KEY), jax.random.bits(KEY, (5,)))


def test_runs_over_whole_tables_take_turns_and_learn_the_same(monkeypatch):
    verdicts, judge = [], kernels.suits_lockstep
    monkeypatch.setattr(
        kernels, "suits_lockstep", lambda *given: verdicts.append(judge(*given)) or verdicts[-1]
    )
    agent, env = agents.SarsaLambda(0.5, 0.5, trace_decay=0.5), envs.Taxi(time_limit=7)
    length = {"steps": 600, "points": 3}
    swept = jaxrl.sweep(agent, env, seeds=4, keep="state", **length).sel(seed=3)
    alone = plainly(agent, env, 3, **length)
    assert verdicts == [False]
    np.testing.assert_allclose(swept["return"], alone.metrics["return"], 1e-6)
    learnt = swept["state"].item().action_values.array
    np.testing.assert_allclose(learnt, alone.state.action_values.array, 1e-5)


def test_a_kernel_may_hold_arrays_that_xla_would_share_among_threads():
    agent = agents.PPO(features=None, rollout_steps=32)
    results = jaxrl.sweep(agent, envs.TMaze(), seeds=32, iterations=1, points=1)
    assert not results["diverged"].any()


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Take the paths that are meant for a GPU. Each test needs a job that is not compiled yet."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert not kernels.on_cpu()
    return monkeypatch


def test_the_path_for_a_gpu_learns_the_same(as_on_a_gpu):
    agent = agents.Sarsa(0.125, 0.5, features=features.TileCoding(2, 3))
    env, length = envs.MountainCar(time_limit=11), {"steps": 44, "points": 2}
    swept = jaxrl.sweep(agent, env, seeds=3, keep="policy", **length)["policy"].sel(seed=2).item()
    as_on_a_gpu.undo()
    alone = jaxrl.train(agent, env, jax.random.key(2), **length).policy
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, 1e-5), swept, alone)


def test_the_path_for_a_gpu_steps_a_host(as_on_a_gpu):
    env = bridges.from_gymnasium("CliffWalking-v1")
    steps = jaxrl.rollout([0, 1, 2], env, KEY)
    assert steps.next_observation.tolist() == [24, 25, 36]
    assert steps.reward.tolist() == [-1, -1, -100]
