import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Loop

import jaxrl
from jaxrl import agents, envs, schedules
from jaxrl.core.settings import settings

TABULAR = ["q-learning", "sarsa", "expected-sarsa"]
LIGHT = {
    "dqn": {"features": None, "warm_up": 0},
    "ppo": {"features": None, "rollout_steps": 8, "environments": 2},
    "lstd": {"features": jaxrl.features.Aggregation(5)},
    "pathwise": {"environments": 2},
    "behaviour-cloning": {"demonstrations": jaxrl.Demonstrations([0], [1], [0])},
    "inverse-rl": {"demonstrations": jaxrl.Demonstrations([0], [1], [0]), "discount": 0.5},
}
GROUNDS = {
    "pathwise": envs.Pendulum(time_limit=9),
    "self-play": envs.KuhnPoker(),
    "fictitious-play": envs.KuhnPoker(),
    "independent": envs.MatrixGame(time_limit=9),
}


def on_its_ground(name):
    env = GROUNDS.get(name, envs.Taxi(masked=True, time_limit=9))
    return agents.make(name, **LIGHT.get(name, {})), env


@pytest.mark.parametrize("name", agents.registry)
def test_contract(name):
    jaxrl.check(*on_its_ground(name))


@pytest.mark.parametrize("name", agents.registry)
def test_agents_keep_their_precision_and_trace_once(name, precision):
    (agent, env), traces = on_its_ground(name), []

    @jax.jit
    @lambda function: jax.vmap(function, (None, 0))
    def learn(agent, key):
        traces.append(None)
        return jaxrl.train(agent, env, key, iterations=4, points=2)

    others = {path: value / 2 for path, value in settings(agent) if isinstance(value, float)}
    keys = jax.random.split(KEY, 3)
    run = learn.eval_shape(agent, keys)
    assert run.metrics["return"].shape == (3, 2)
    kinds = {leaf.dtype.name for leaf in jax.tree.leaves((run.policy, run.state))}
    assert {kind for kind in kinds if "float" in kind} == {precision}
    assert all(leaf.dtype == precision for leaf in jax.tree.leaves(run.policy))
    learn.eval_shape(jaxrl.replace(agent, others), keys)
    assert len(traces) == 1


@pytest.mark.parametrize(
    ("name", "target"), [("q-learning", 4.0), ("expected-sarsa", 0.75 * 4 + 0.25 * 2)]
)
def test_one_update_by_hand(name, target):
    agent = agents.make(name, step_size=0.5, discount=0.9, exploration=jaxrl.EpsilonGreedy(0.5))
    state = agent.init(KEY, envs.CliffWalking())
    for action, value in enumerate([9.0, 4.0, 2.0]):
        state = state._replace(action_values=state.action_values.add(1, action, value))
    mask = jnp.array([False, True, True, False])
    step = jaxrl.Transition(0, mask, 2, 1.0, 1, mask, jnp.array(False), jnp.array(True))
    assert agent.update(KEY, state, step).action_values.at(0, 2) == pytest.approx(
        0.5 + 0.45 * target
    )
    ending = step._replace(terminated=jnp.array(True), next_mask=jnp.zeros(4, bool))
    assert agent.update(KEY, state, ending).action_values.at(0, 2) == 0.5


def test_sarsa_takes_the_action_that_it_bootstrapped_from():
    agent = agents.Sarsa(step_size=1, discount=1, exploration=jaxrl.EpsilonGreedy(1))
    state = agent.init(KEY, envs.Toy())
    state = state._replace(action_values=state.action_values.add(1, 1, 1.0))
    step = jaxrl.Transition(0, None, 0, 0.0, 1, None, jnp.array(False), jnp.array(False))

    def both(key, truncated):
        after = agent.update(key, state, step._replace(truncated=truncated))
        return after.action_values.at(0, 0), agent.act(jax.random.fold_in(key, 1), after, 1, None)[
            1
        ]

    keys = jax.random.split(KEY, 64)
    target, action = jax.vmap(both, (0, None))(keys, False)
    assert (target == action).all()
    assert 0 < action.sum() < 64
    target, action = jax.vmap(both, (0, None))(keys, True)
    assert (target != action).any()  # The choice does not leak into the next episode.


@pytest.mark.parametrize("name", TABULAR)
def test_a_time_limit_is_not_termination(name):
    agent = agents.make(name, step_size=0.5, discount=0.9)
    run = jaxrl.train(agent, Loop(time_limit=5), KEY, steps=1000)
    assert run.state.action_values.array[0, 0] == pytest.approx(10, abs=1e-4)


def test_published_cliff_returns():
    learners = {name: agents.make(name, step_size=0.5, discount=1) for name in TABULAR}
    results = jaxrl.sweep(learners, envs.CliffWalking(), seeds=512, episodes=100, points=1)
    for name, known in {"sarsa": -71.2, "q-learning": -80.2, "expected-sarsa": -56.2}.items():
        returns = results["return"].sel(agent=name)
        assert abs(returns.mean() - known) < 4 * np.hypot(0.4, returns.std() / 512**0.5)


@pytest.mark.parametrize(
    "exploration",
    [
        jaxrl.EpsilonGreedy(schedules.Linear(1, 0.3, 5000)),
        jaxrl.EpsilonGreedy(schedules.CountBased(power=0.1)),
        jaxrl.Boltzmann(schedules.Exponential(100, 20)),
    ],
)
def test_q_learning_finds_the_optimal_action_values(exploration):
    agent = agents.QLearning(0.5, 0.9, exploration)
    learnt = jaxrl.train(agent, envs.Toy(), KEY, steps=20_000).state.action_values.array
    np.testing.assert_allclose(learnt, [[82.9, 100], [90, 91], [81.9, 100]], rtol=1e-5)


def test_a_long_sample_average_does_not_stall():
    agent = agents.QLearning(schedules.CountBased(), discount=0)
    run = jaxrl.train(agent, Loop(100), KEY, steps=10**6)
    run = jaxrl.train(agent, Loop(101), KEY, steps=10**6, resume=run)
    assert run.state.action_values.array[0, 0] == pytest.approx(100.5, abs=1e-4)
