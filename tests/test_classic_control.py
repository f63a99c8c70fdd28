import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Chain, Drift, Loop, learn_from
from scipy import stats

import jaxrl
from jaxrl import agents, envs, features
from jaxrl.core import sampling

RANDOM = jaxrl.EpsilonGreedy(1)
TOY_Q = [[82.9, 100], [90, 91], [81.9, 100]]


def table_of(agent, env, **length):
    return jaxrl.train(agent, env, KEY, **length).policy.action_values.weights


def path(*rows):
    """Return the transitions of rows of observation, action, reward and next observation."""
    observation, action, reward, after = np.transpose(rows)
    no = np.zeros(len(rows), bool)
    return jaxrl.Transition(observation, None, action, 1.0 * reward, after, None, no, no)


@pytest.mark.parametrize(
    ("agent", "plain"),
    [
        (agents.NStepSarsa(n=1), agents.Sarsa),
        (agents.SarsaLambda(trace_decay=0), agents.Sarsa),
        (agents.WatkinsQLambda(trace_decay=0), agents.QLearning),
        (agents.DynaQ(planning_steps=0), agents.QLearning),
        (agents.CountBonus(scale=0), agents.QLearning),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_special_cases_equal_the_one_step_methods(agent, plain):
    found, known = (table_of(a, envs.WindyGrid(time_limit=30), steps=300) for a in (agent, plain()))
    np.testing.assert_allclose(found, known, 1e-6)


@pytest.mark.parametrize(
    "name", ["n-step-sarsa", "sarsa-lambda", "double-q-learning", "monte-carlo-control"]
)
def test_one_hot_features_equal_the_table(name):
    found, known = (
        table_of(agents.make(name, features=kind), envs.Toy(time_limit=7), episodes=20)
        for kind in (features.OneHot(), None)
    )
    np.testing.assert_allclose(found, known, 1e-5)


@pytest.mark.parametrize(
    ("agent", "values"),
    [
        (agents.SarsaLambda(1, 1, trace_decay=1), [2, 1, 0, 0]),
        (agents.NStepSarsa(1, 1, n=5), [2, 1, 0, 0]),
        (agents.WatkinsQLambda(1, 1, trace_decay=1), [2, 1, 0, 0]),
    ],
)
def test_traces_and_windows_end_at_a_truncation(agent, values):
    """A third step, from the start again, would otherwise change the values of the first two."""
    env = Chain(time_limit=2)
    steps = jaxrl.rollout([0] * 3, env, KEY)._replace(reward=jnp.array([1.0, 1, 9]))
    found = learn_from(agent, env, steps).action_values.array[:, 0]
    assert found[1:].tolist() == values[1:]
    assert found[0] == (2 if isinstance(agent, agents.NStepSarsa) else 10)


@pytest.mark.parametrize(("action", "first"), [(0, 1 + 0.5 * 3), (1, 1)])
def test_an_action_that_is_not_greedy_cuts_watkins_traces(action, first):
    agent = agents.WatkinsQLambda(1, 1, initial_value=[[0, 0], [1, 0], [0, 0]], trace_decay=0.5)
    state = learn_from(agent, envs.Toy(), path((0, 0, 0, 1), (1, action, 4, 2)))
    assert state.action_values.at(0, 0) == first


@pytest.mark.parametrize(("replacing", "value"), [(False, 2), (True, 1)])
def test_replacing_traces(replacing, value):
    agent = agents.SarsaLambda(1, 1, trace_decay=1, replacing=replacing)
    state = learn_from(agent, Chain(), path((0, 0, 0, 0), (0, 0, 1, 1)))
    assert state.action_values.at(0, 0) == value


@pytest.mark.parametrize(
    "agent",
    [
        agents.DoubleQLearning(0.5, 0.9, RANDOM),
        agents.WatkinsQLambda(0.3, 0.9, RANDOM),
        agents.DynaQ(0.5, 0.9, RANDOM),
        agents.DynaQPlus(0.5, 0.9, RANDOM, bonus=0),
        agents.ModelBased(0.9, RANDOM),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_the_optimal_action_values_are_found_despite_a_time_limit(agent):
    np.testing.assert_allclose(table_of(agent, envs.Toy(time_limit=5), steps=20_000), TOY_Q, 1e-4)


def test_monte_carlo_control_finds_the_best_soft_policy():
    env = envs.GridWorld("xS.G", {"x": 1, "G": 4}, "xG", step_reward=-0.5, time_limit=50)
    agent = agents.MonteCarloControl(
        jaxrl.schedules.CountBased(), 1, jaxrl.EpsilonGreedy(0.5), first_visit=True
    )
    run = jaxrl.train(agent, env, KEY, episodes=20_000)
    exact = jaxrl.evaluate_policy(jaxrl.tabulate(env), run.policy, 1).action_values
    assert [run.policy(state).mode() for state in (1, 2)] == [1, 1]
    np.testing.assert_allclose(run.state.action_values.array[1:3], exact[1:3], atol=0.12)


def test_dyna_plans_with_allowed_actions_and_pays_for_neglect():
    agent = agents.DynaQPlus(1, 0, planning_steps=40, bonus=2)
    steps = path(*[(0, 0, 7, 0)] * 10)
    mask = np.tile(np.arange(10) < 2, (10, 1))
    state = learn_from(agent, envs.MaximisationBias(), steps._replace(mask=mask, next_mask=mask))
    np.testing.assert_allclose(state.action_values.array[0], [7, 2 * 9**0.5] + [0] * 8)


def test_imagined_steps_are_not_visits_and_starts_are_counted():
    steps, agent = path((1, 0, 0, 0), (0, 0, 1, 1)), agents.ModelBased()
    dyna = learn_from(agents.DynaQ(jaxrl.schedules.CountBased()), envs.Toy(), steps)
    assert dyna.visits.array.sum() == 2
    estimate = agent.estimate(learn_from(agent, envs.Toy(), steps))
    assert jaxrl.solve(estimate, 0.5).start_value == pytest.approx(0.5 / 0.75)


def test_the_estimated_model_approaches_the_true_one_and_can_be_solved():
    agent, env = agents.ModelBased(0.9, RANDOM), envs.FrozenLake()
    state = jaxrl.train(agent, env, KEY, steps=200_000).state
    estimate, exact = (jaxrl.solve(m, 0.9) for m in (agent.estimate(state), jaxrl.tabulate(env)))
    np.testing.assert_allclose(state.values, estimate.values, atol=2e-3)
    assert estimate.start_value == pytest.approx(exact.start_value, abs=0.015)
    with pytest.warns(RuntimeWarning, match="Raise successors"):
        assert jaxrl.train(agents.ModelBased(successors=1), env, KEY, steps=100).unfinished


def test_bonuses_find_what_chance_does_not_and_metrics_ignore_them():
    plain = agents.QLearning(0.5, 0.99, jaxrl.EpsilonGreedy(0.03))
    learners = {
        "plain": plain,
        "counts": agents.CountBonus(plain),
        "curious": agents.Curiosity(plain),
        "model": agents.ModelBased(0.99, jaxrl.Greedy(), 1),
    }
    results = jaxrl.sweep(learners, envs.DeepSea(12), seeds=8, steps=120_000, points=2)
    assert results["return"].max() < 0.9901
    found = results["return"][..., -1].median("seed")
    assert found.sel(agent="plain") < 0.01
    assert (found.drop_sel(agent="plain") > 0.5).all()


def test_the_count_bonus_by_hand():
    agent = agents.CountBonus(agents.QLearning(jaxrl.schedules.CountBased(), 0), scale=2)
    run = jaxrl.train(agent, Loop(), KEY, steps=4, points=1, metrics="reward")
    known = 1 + np.mean(2 / np.sqrt([1, 2, 3, 4]))
    assert run.state.learner.action_values.at(0, 0) == pytest.approx(known)
    assert run.metrics["reward"][0] == 1


@pytest.mark.parametrize("kind", [agents.CountBonus, agents.Curiosity])
def test_a_bonus_serves_batches_of_continuous_steps_and_fades(kind):
    env, learner = envs.Pendulum(time_limit=8), agents.Reinforce(environments=4, baseline=False)
    agent = kind(learner)
    steps = jaxrl.rollout(jaxrl.GaussianPolicy.init(KEY, env), env, KEY, steps=64)
    before, after = agent.init(KEY, env), jaxrl.train(agent, env, KEY, iterations=100).state
    paid = [agent.pay(state.memory, env, steps, ~steps.done)[1].mean() for state in (before, after)]
    assert 0 < paid[1] < 0.7 * paid[0]


def test_regret_is_the_pseudo_regret():
    agent = agents.UCB()
    run = jaxrl.train(agent, envs.GaussianBandit([0, 0.7, 1]), KEY, steps=500, metrics="regret")
    assert run.metrics["regret"][-1] == pytest.approx(
        float(run.state.visits(0) @ np.array([1, 0.3, 0]))
    )


@pytest.mark.parametrize(
    ("name", "settings", "known"),
    [
        ("epsilon-greedy-bandit", {}, 1.306),
        ("optimistic-bandit", {"initial_value": 1}, 1.453),
        ("ucb", {}, 1.381),
        ("gradient-bandit", {"step_size": 0.25}, 1.404),
    ],
)
def test_the_published_testbed(name, settings, known):
    agent = agents.make(name, **settings)
    rewards = jaxrl.sweep(agent, envs.GaussianBandit(), seeds=512, steps=1000, points=1)["return"]
    assert abs(rewards.mean() - known) < 4 * np.hypot(0.009, rewards.std() / 512**0.5)


@pytest.mark.parametrize("count", [3, 13])
def test_normal_draws_against_scipy(count):
    drawn = jax.jit(jax.vmap(lambda key: sampling.normals(key, count)))(
        jax.random.split(KEY, 10**4)
    )
    assert stats.kstest(np.ravel(drawn), "norm").pvalue > 1e-3
    for moment in (drawn, drawn**2):
        assert abs(np.corrcoef(moment.T) - np.eye(count)).max() < 0.045


def test_beta_draws_against_scipy():
    first, second = np.float32([1, 1, 2.5, 40, 3e6]), np.float32([1, 7, 1.5, 9, 1e6])
    drawn = jax.vmap(lambda key: sampling.betas(key, first, second))(jax.random.split(KEY, 20_000))
    assert stats.kstest(stats.beta(first, second).cdf(drawn), "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize(
    ("agent", "chance"),
    [
        (agents.ThompsonSampling("bernoulli"), 3 / 4),  # The mean of Beta(3, 1).
        (agents.ThompsonSampling(noise=2, prior_mean=-1), stats.norm.cdf(2 / 3 / (5 / 3) ** 0.5)),
    ],
)
def test_thompson_sampling_pulls_an_arm_as_often_as_it_is_best(agent, chance):
    state = learn_from(agent, envs.BernoulliBandit(2), path((0, 1, 1, 0), (0, 1, 1, 0)))
    pulls = jax.jit(jax.vmap(lambda key: agent.act(key, state, 0, None)[1]))(
        jax.random.split(KEY, 20_000)
    )
    assert stats.binomtest(int(pulls.sum()), 20_000, chance).pvalue > 1e-3


def test_a_bernoulli_likelihood_reports_other_rewards():
    with pytest.warns(RuntimeWarning, match=r"outside \[0, 1\]"):
        assert jaxrl.train(agents.ThompsonSampling("bernoulli"), Loop(5), KEY, steps=2).unfinished


def learn(agent, env):
    return lambda: jaxrl.train(agent, env, KEY, steps=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (learn(agents.DynaQ(features=features.Identity()), Drift()), "Dyna's model is a table"),
        (
            learn(agents.SarsaLambda(replacing=True, features=features.Identity()), Drift()),
            "sparse",
        ),
        (learn(agents.DoubleQLearning(features=features.Neural()), Drift()), "share one network"),
        (learn(agents.QLearning(initial_value=[1, 2]), envs.Toy()), r"table of shape \(3, 2\)"),
        (lambda: agents.CountBonus(agents.ExactGradient()), "takes no steps"),
        (lambda: agents.Curiosity("sarsa"), "learner must be an agent"),
    ],
)
def test_bad_learners(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
