import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Chain, Corridor, Drift, Fixed, Loop

import jaxrl
from jaxrl import agents, envs

ALL = ("return", "length", "reward", "regret", "suboptimality")


def test_the_next_observation_is_from_before_the_reset():
    steps = jaxrl.rollout([0] * 4, Chain(time_limit=2), KEY)
    assert steps.observation.tolist() == [0, 1, 0, 1]
    assert steps.next_observation.tolist() == [1, 2, 1, 2]
    assert steps.truncated.tolist() == [False, True, False, True]
    assert not steps.terminated.any()


def test_termination_at_the_time_limit_is_termination():
    steps = jaxrl.rollout([0] * 3, Chain(time_limit=3), KEY)
    assert (steps.terminated[-1], steps.truncated[-1]) == (True, False)


def test_a_window_without_an_ending_is_nan():
    found = jaxrl.train(Fixed(), Chain(), KEY, steps=7, points=4, metrics=ALL[:3]).metrics
    np.testing.assert_array_equal(found["return"], [np.nan, 3, 3, np.nan])
    np.testing.assert_array_equal(found["length"], found["return"])
    assert found["episodes"].tolist() == [0, 1, 1, 0]
    assert found["steps"].tolist() == [2, 2, 2, 1]
    assert found["reward"].tolist() == [1] * 4


def test_exact_metrics_by_hand():
    # Always A alternates between states 0 and 1, whose gaps are 100 − 82.9 and 91 − 90.
    options = {"steps": 4, "points": 4, "metrics": ALL[3:], "metric_discount": 0.9}
    found = jaxrl.train(Fixed(), envs.Toy(), KEY, **options).metrics
    np.testing.assert_allclose(found["regret"], [17.1, 18.1, 35.2, 36.2], rtol=1e-6)
    np.testing.assert_allclose(found["suboptimality"], 100 - 1 / (1 - 0.81), rtol=1e-6)


def test_exact_metrics_use_one_discount_and_no_time_limit():
    # Always up never leaves the top row, so it earns 0 and loses the whole optimum.
    options = {"steps": 1, "metrics": "suboptimality", "metric_discount": 0.99}
    run = jaxrl.train(Fixed(3), envs.FrozenLake(), KEY, **options)
    assert run.metrics["suboptimality"][0] == pytest.approx(0.54202593, abs=1e-6)


def test_regret_translates_searched_states():
    class Right(Fixed):
        def init(self, key, env):
            return super().init(key, mdp)

        def policy(self, state):
            return jaxrl.TabularPolicy(state.at[:, 1].set(1), mdp.observation_space)

    mdp = jaxrl.tabulate(Corridor())
    run = jaxrl.train(Right(1), Corridor(), KEY, steps=1, metrics="regret", metric_discount=0.9)
    assert run.metrics["regret"][0] == pytest.approx(0.9**5 + 0.9**6)


def test_long_sums_stay_right():
    run = jaxrl.train(Fixed(), Loop(0.1, 10**7), KEY, steps=10**7, points=1, metrics=ALL[:3])
    assert run.metrics["return"][0] == pytest.approx(1e6, rel=1e-6)
    assert run.metrics["reward"][0] == pytest.approx(0.1, rel=1e-6)


@pytest.mark.parametrize("length", [{"steps": 1003}, {"episodes": 31}])
def test_jit_and_vmap_give_the_same_run(length):
    def learn(key):
        metrics = (*ALL, {"top": lambda agent, state: jnp.sort(state.action_values(14))})
        agent = agents.Sarsa(0.5, 0.5, initial_value=1)
        return jaxrl.train(agent, envs.FrozenLake(), key, metrics=metrics, points=4, **length)

    batch = jax.jit(jax.vmap(learn))(jax.vmap(jax.random.key)(jnp.arange(2)))
    second = jax.tree.map(lambda leaf: leaf[1], batch.metrics)
    chex.assert_trees_all_close(second, learn(jax.random.key(1)).metrics, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_a_resumed_run_equals_an_unbroken_one(unit):
    def learn(count, **options):
        options |= {unit: 100 * count, "points": count, "metrics": ("return", "regret")}
        return jaxrl.train(agents.Sarsa(0.5), envs.Taxi(), KEY, **options)

    whole, resumed = learn(4), learn(2, resume=learn(2))
    chex.assert_trees_all_equal(whole.checkpoint, resumed.checkpoint)
    chex.assert_trees_all_equal(jax.tree.map(lambda m: m[2:], whole.metrics), resumed.metrics)


def test_max_steps_caps_episodes():
    run = jaxrl.train(Fixed(), Chain(), KEY, episodes=4, max_steps=7)
    assert (run.unfinished, run.steps, run.episodes) == (True, 7, 2)
    np.testing.assert_array_equal(run.metrics["return"], [3, 3, np.nan, np.nan])
    assert not jaxrl.train(Fixed(), Chain(), KEY, episodes=4, max_steps=12).unfinished


def test_new_numbers_and_lengths_compile_nothing(compilations):
    jaxrl.train(agents.QLearning(0.5), envs.FrozenLake(), KEY, steps=300)
    compilations.clear()
    jaxrl.train(agents.QLearning(1), envs.FrozenLake(slip=0.1), KEY, steps=12_345)
    assert not compilations


def test_concrete_inputs_inside_jit():
    assert jax.jit(lambda: jaxrl.train(Fixed(), Chain(), KEY, steps=6).episodes)() == 2


def test_gradients_pass_through_train():
    def learnt(step_size):
        run = jaxrl.train(agents.QLearning(step_size, discount=0), Loop(), KEY, steps=3)
        return run.state.action_values.array[0, 0]  # 1 − (1 − α)³

    assert jax.grad(learnt)(0.5) == pytest.approx(3 * 0.5**2)


def test_each_run_draws_its_own_instance():
    class Arm(Loop):
        def instance(self, key):
            return Arm(jax.random.poisson(key, 1000.0).astype(float))

        def regret(self, state, action):
            return 2 * self.reward

    found = jaxrl.sweep(Fixed(), Arm(), seeds=4, steps=2, metrics=("reward", "regret"))
    assert len(np.unique(found["reward"])) > 1
    np.testing.assert_array_equal(found["regret"][:, 1], 4 * found["reward"][:, 0])
    first = jaxrl.train(Fixed(), Arm(), KEY, steps=1, metrics="reward")
    later = jaxrl.train(Fixed(), Arm(), jax.random.key(1), steps=1, metrics="reward", resume=first)
    assert later.metrics["reward"] == first.metrics["reward"]


class Batched(Fixed):
    declared: int = jaxrl.field(5, static=True)

    @property
    def steps_per_iteration(self):
        return self.declared

    def iterate(self, key, state, runner):
        return state, runner.collect(self.policy(state), 5)[0]


def test_an_agent_may_write_its_own_iterate():
    assert jaxrl.train(Batched(), Chain(), KEY, steps=12).steps == 15
    assert jaxrl.train(Batched(), Chain(), KEY, iterations=4).steps == 20
    with pytest.raises(jaxrl.InputError, match="took 60 steps, not 12"):
        jaxrl.train(Batched(declared=1), Chain(), KEY, steps=12)


def stepping(**wrong):
    class Wrong(Chain):
        def step(self, key, state, action):
            return super().step(key, state, action)._replace(**wrong)

    return Wrong()


class Growing(Fixed):
    def update(self, key, state, transition):
        return state[None]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 0}, "steps must be at least 1, not 0"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": 10**10}, "at most 2,000,000,000"),
        ({"steps": None}, "exactly one of"),
        ({"episodes": 5}, "exactly one of"),
        ({"points": 11}, "points must be at most 10"),
        ({"metrics": ("retrun",)}, 'Did you mean "return"'),
        ({"metrics": (lambda agent, state: 0,)}, "named function"),
        ({"key": 0}, "key must be one JAX key"),
        ({"agent": agents.QLearning}, "Call it"),
        ({"agent": agents.QLearning([0.1, 0.2])}, "step_size must be one number"),
        ({"agent": Fixed()}, "needs metric_discount"),
        ({"agent": Growing()}, "after an update has float32\\[1, 4, 1\\]"),
        ({"env": Drift()}, "A table needs Discrete observations, but those of Drift are a Box"),
        ({"env": stepping(reward=np.zeros(2))}, "reward from Wrong.step must be one number"),
        ({"env": stepping(terminated=0.0)}, "terminated from Wrong.step must be one bool"),
        ({"env": stepping(state=0.0)}, "has float32\\[\\], but reset gave int32\\[\\]"),
        ({"model": jaxrl.tabulate(Loop())}, "not a model of this Chain"),
    ],
)
def test_bad_input_is_refused_before_anything_compiles(changes, message, compilations):
    good = {"agent": agents.Sarsa(), "env": Chain(), "key": KEY, "steps": 10, "metrics": "regret"}
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.train(**good | changes)
    assert not compilations
