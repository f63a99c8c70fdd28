import jax
import numpy as np
import pytest
from probes import KEY, Chain, Drift, Loop, learn_from, model

import jaxrl
from jaxrl import agents, envs, features, schedules

WORLD = envs.GridWorld("S.\n.G", step_reward=-0.3, slip=0.3, time_limit=6)
TARGET = np.tile([0.1, 0.4, 0.3, 0.2], (4, 1))
VECTORS = np.random.default_rng(0).normal(size=(4, 2))
OFF = {"target_policy": TARGET, "behaviour_policy": jaxrl.RandomPolicy(4)}
LINEAR = {"features": features.Lookup(VECTORS)}


@pytest.fixture(scope="module")
def steps():
    steps = jax.device_get(jaxrl.rollout(jaxrl.RandomPolicy(4), WORLD, KEY, steps=80))
    last = np.flatnonzero(steps.done)[-1] + 1
    assert min(steps.terminated.sum(), steps.truncated.sum()) > 2
    return jax.tree.map(lambda leaf: leaf[:last], steps)


def episodes(steps):
    """Yield the features (with a last row for the end), rewards and ratios of each episode."""
    for rows in np.split(np.arange(len(steps.done)), np.flatnonzero(steps.done)[:-1] + 1):
        last = VECTORS[steps.next_observation[rows[-1]]] * ~steps.terminated[rows[-1]]
        x = np.vstack([VECTORS[steps.observation[rows]], last])
        yield x, steps.reward[rows].astype(float), 4 * TARGET[0, steps.action[rows]]


def n_step_return(x, rewards, weights, start, end):
    paid = 0.9 ** np.arange(end - start) @ rewards[start:end]
    return paid + 0.9 ** (end - start) * x[end] @ weights


def learnt(agent, steps):
    return agent.values(learn_from(agent, WORLD, steps)).weights


@pytest.mark.parametrize("n", [1, 3, 9])
def test_n_step_td_against_the_definition(n, steps):
    weights = np.zeros(2)
    for x, rewards, ratios in episodes(steps):
        for t in range(last := len(rewards)):
            if t <= max(last - n, 0):  # The updates at an episode's end share one bootstrap.
                then = weights.copy()
            error = n_step_return(x, rewards, then, t, min(t + n, last)) - x[t] @ weights
            weights += 0.05 * ratios[t : t + n].prod() * error * x[t]
    found = learnt(agents.NStepTD(0.05, 0.9, n=n, **OFF, **LINEAR), steps)
    np.testing.assert_allclose(found, weights, 1e-4)


def test_td_lambda_against_the_definition(steps):
    weights = np.zeros(2)
    for x, rewards, ratios in episodes(steps):
        trace = 0
        for t, reward in enumerate(rewards):
            trace = ratios[t] * (0.9 * 0.7 * trace + x[t])
            weights += 0.05 * (reward + (0.9 * x[t + 1] - x[t]) @ weights) * trace
    found = learnt(agents.TDLambda(0.05, 0.9, trace_decay=0.7, **OFF, **LINEAR), steps)
    np.testing.assert_allclose(found, weights, 1e-4)


def test_true_online_td_equals_the_online_lambda_return_algorithm(steps):
    weights = np.zeros(2)
    for x, rewards, _ in episodes(steps):
        found = [weights]
        for horizon in range(1, len(rewards) + 1):
            weights = found[0].copy()
            for t in range(horizon):
                ends = range(t + 1, horizon + 1)
                returns = [n_step_return(x, rewards, found[end - 1], t, end) for end in ends]
                shares = 0.7 ** np.arange(len(ends)) * ([0.3] * (len(ends) - 1) + [1])
                weights += 0.2 * (shares @ returns - x[t] @ weights) * x[t]
            found.append(weights)
    found = learnt(agents.TrueOnlineTD(0.2, 0.9, trace_decay=0.7, **LINEAR), steps)
    np.testing.assert_allclose(found, weights, 1e-4)


def test_tdc_and_lstd_against_their_definitions(steps):
    weights, second, matrix, vector = np.zeros(2), np.zeros(2), 0, 0
    for x, rewards, ratios in episodes(steps):
        for here, ahead, reward, ratio in zip(x, 0.9 * x[1:], rewards, ratios, strict=False):
            error = reward + (ahead - here) @ weights
            weights += 0.05 * ratio * (error * here - ahead * (here @ second))
            second += 0.1 * ratio * (error - here @ second) * here
            matrix, vector = (
                matrix + ratio * np.outer(here, here - ahead),
                vector + ratio * reward * here,
            )
    found = learnt(agents.TDC(0.05, 0.9, correction_step_size=0.1, **OFF, **LINEAR), steps)
    np.testing.assert_allclose(found, weights, 1e-4)
    found = learnt(agents.LSTD(0.9, **OFF, **LINEAR), steps)
    np.testing.assert_allclose(found, np.linalg.solve(matrix, vector), 1e-4)


@pytest.mark.parametrize(
    "agent",
    [
        agents.NStepTD(n=1),
        agents.TDLambda(trace_decay=0),
        agents.TrueOnlineTD(trace_decay=0),
        agents.TDC(correction_step_size=0),
        agents.TD(features=features.OneHot()),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_special_cases_equal_td(agent, steps):
    np.testing.assert_allclose(learnt(agent, steps), learnt(agents.TD(), steps), 1e-5)


def test_lstd_is_the_same_on_sparse_and_dense_features(steps):
    dense = agents.LSTD(features=features.Lookup(np.eye(4)))
    np.testing.assert_allclose(learnt(agents.LSTD(), steps), learnt(dense, steps), 1e-5)


@pytest.mark.parametrize("name", ["td", "n-step-td", "true-online-td", "lstd", "monte-carlo"])
def test_a_time_limit_is_not_termination(name):
    agent = agents.make(name, discount=0.9, **({} if name == "lstd" else {"step_size": 0.3}))
    run = jaxrl.train(agent, Loop(time_limit=5), KEY, steps=2000, metrics="value_error")
    assert agent.values(run.state)(0) == pytest.approx(10, abs=1e-3)
    assert run.metrics["value_error"][-1] < 1e-3


@pytest.mark.parametrize(("first_visit", "value"), [(True, 1.75), (False, (1.75 + 1.5 + 1) / 3)])
def test_first_and_every_visit(first_visit, value):
    class Alike(Chain):
        observation_space = jaxrl.Discrete(1)

        def observe(self, state):
            return 0 * state

    agent = agents.MonteCarlo(discount=0.5, first_visit=first_visit)
    assert agent.values(jaxrl.train(agent, Alike(), KEY, episodes=3).state)(0) == pytest.approx(
        value
    )


def test_ordinary_importance_sampling_is_unbiased_and_weighted_is_consistent():
    env, policy = (
        model("a x b 1 0; a y end 1 5; b x end 1 1; b y end 1 3"),
        np.tile([0.9, 0.1], (3, 1)),
    )
    policies = {"target_policy": policy, "behaviour_policy": jaxrl.RandomPolicy(2)}
    agent, exact = agents.MonteCarlo(discount=1, max_episode_steps=2, **policies), 0.5 + 0.9 * 1.2
    metric = {"value": lambda agent, state: agent.values(state)(0)}
    grid = {"importance": ["ordinary", "weighted"]}
    values = jaxrl.sweep(agent, env, grid, seeds=512, episodes=300, points=300, metrics=metric)[
        "value"
    ]
    errors = abs(values.mean("seed") - exact) / values.std("seed") * 512**0.5
    assert errors.sel(importance="ordinary").max() < 4
    assert set(np.unique(values.sel(importance="weighted")[:, 0]).round(4)) == {1, 3, 5}
    assert errors.sel(importance="weighted")[-1] < 4


def test_a_weighted_average_with_a_constant_step_size_stays_among_its_returns():
    env = envs.RiverSwim(left_reward=1, right_reward=1, time_limit=12)
    policies = {
        "target_policy": np.tile([0.95, 0.05], (6, 1)),
        "behaviour_policy": jaxrl.RandomPolicy(2),
    }
    agent, metric = (
        agents.MonteCarlo(0.1, 0.9, **policies),
        {"values": lambda a, s: a.values(s).weights},
    )
    values = jaxrl.train(agent, env, KEY, episodes=2000, points=2000, metrics=metric).metrics[
        "values"
    ]
    assert 0 <= values.min() <= 9 <= values.max() <= 10.001


@pytest.mark.parametrize("name", ["lstd", "monte-carlo"])
def test_a_behaviour_that_leaves_out_an_action_is_reported(name):
    agent = agents.make(name, behaviour_policy=jaxrl.RulePolicy(lambda seen: 0))
    with pytest.warns(RuntimeWarning, match="behaviour policy never does"):
        assert jaxrl.train(agent, envs.Toy(time_limit=2), KEY, steps=4).unfinished


def test_lstd_is_not_biased_by_its_regulariser_or_by_shaping():
    agent, env = agents.LSTD(0.999), envs.shaped(Loop(), [300.0], discount=0.999)
    run = jaxrl.train(agent, env, KEY, steps=64, points=1, metrics="value_error")
    assert agent.values(run.state)(0) == pytest.approx(700, 1e-4)
    assert run.metrics["value_error"][0] < 0.07


def test_value_error_is_over_the_states_that_can_be_met():
    agent = agents.TD(0, 1, initial_value=0.5)
    error = jaxrl.train(agent, envs.RandomWalk(), KEY, steps=1, metrics="value_error").metrics
    assert error["value_error"][0] == pytest.approx(np.std(np.arange(1, 6) / 6))


def test_a_sweep_scores_each_policy_against_its_own_values():
    policies = [jaxrl.TabularPolicy(np.tile(row, (3, 1))) for row in ([0.0, 1], [0.5, 0.5])]
    learners = {
        name: agents.TD(0, 0.9, target_policy=p) for name, p in zip("ab", policies, strict=True)
    }
    errors = jaxrl.sweep(learners, envs.Toy(), seeds=1, steps=1, metrics="value_error")
    uniform = np.sqrt(np.mean(np.square([37.232759, 33.784483, 36.732759])))
    np.testing.assert_allclose(errors["value_error"].values.ravel(), [100, uniform], 1e-5)


def test_an_episode_that_does_not_fit_is_reported_and_not_learnt_from():
    agent = agents.MonteCarlo(max_episode_steps=50)
    with pytest.warns(RuntimeWarning, match="did not end within max_episode_steps"):
        run = jaxrl.train(agent, Loop(), KEY, steps=10**9, metrics="reward")
    assert (run.unfinished, run.steps, agent.values(run.state)(0)) == (True, 50, 0)
    assert np.isnan(run.metrics["reward"]).all()
    with pytest.warns(RuntimeWarning, match="1 of 2 runs met an episode that did not end"):
        results = jaxrl.sweep(agent, Chain(), {"max_episode_steps": [2, 3]}, seeds=1, iterations=2)
    assert results["unfinished"].values.ravel().tolist() == [True, False]


@pytest.mark.parametrize("name", ["td", "monte-carlo"])
def test_averages_and_counts_stay_right_after_a_billion_steps(name):
    class Once(Loop):
        def outcomes(self, state, action):
            return super().outcomes(state, action)._replace(terminated=True)

    agent = agents.make(name, step_size=schedules.CountBased())
    run = jaxrl.train(agent, Once(100, time_limit=1), KEY, steps=1)
    aged = jax.tree.map(lambda x: x * 10**9 if x.dtype == np.int32 else x, run.state)
    learning = run.checkpoint.learning._replace(state=aged)
    run = jaxrl.Run(run.policy, {}, run.unfinished, run.checkpoint._replace(learning=learning))
    state = jaxrl.train(agent, Once(1100, time_limit=1), KEY, steps=10**5, resume=run).state
    assert state.steps == state.visits.array[0, 0] == 10**9 + 10**5
    assert agent.values(state)(0) == pytest.approx(100 + 1000 / 10_001, abs=1e-4)


def learn(agent, env, **options):
    return lambda: jaxrl.train(agent, env, KEY, steps=1, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.MonteCarlo(0.1, **OFF, **LINEAR), "needs a table"),
        (lambda: agents.TrueOnlineTD(**OFF), "on the policy alone"),
        (lambda: agents.LSTD(features=features.Neural()), "linear method"),
        (lambda: agents.MonteCarlo(importance="weighed"), 'Did you mean "weighted"'),
        (learn(agents.TD(target_policy=TARGET), envs.Toy()), "The policy observes"),
        (learn(agents.TD(initial_weights=[1, 2]), envs.Toy()), r"shape \(3,\)"),
        (learn(agents.TDLambda(schedules.CountBased()), envs.Toy()), "cannot be CountBased"),
        (
            learn(agents.MonteCarlo(0.1, first_visit=True, features=features.Identity()), Drift()),
            "finitely many",
        ),
        (learn(agents.LSTD(), envs.Garnet(states=20_000)), "20,000 features"),
        (learn(agents.Sarsa(), envs.Toy(), metrics="value_error"), "has no values"),
        (learn(agents.TD(discount=1), Loop(), metrics="value_error"), "not all finite"),
    ],
)
def test_bad_predictors(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
