import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from probes import KEY, Chain, Loop

import jaxrl
from jaxrl import agents, envs, features
from jaxrl.core.keys import seed_from

SMALL = features.Neural(sizes=8)


def test_several_environments_are_independent_and_counted_together():
    steps = jaxrl.rollout(
        jaxrl.BoltzmannPolicy(np.zeros((4, 2))), envs.CartPole(), KEY, steps=2049, environments=3
    )
    starts = np.concatenate([steps.observation[0], steps.observation[1:][steps.done[:-1]]])
    assert steps.reward.shape == (2049, 3)
    assert len(np.unique(starts[:, 0])) == len(starts) > 200
    goes_on = ~steps.done[:-1]
    np.testing.assert_array_equal(
        steps.observation[1:][goes_on], steps.next_observation[:-1][goes_on]
    )
    assert abs(np.corrcoef(steps.action.T) - np.eye(3)).max() < 4 / 2049**0.5
    agent = agents.PPO(features=None, environments=3, rollout_steps=4, minibatches=2)
    run = jaxrl.train(agent, Chain(), KEY, steps=24, points=2, metrics=("length", "reward"))
    assert jax.tree.map(np.ndarray.tolist, jax.device_get(run.metrics)) == {
        "length": [3, 3],
        "reward": [1, 1],
        "episodes": [3, 3],
        "steps": [12, 12],
    }


def test_whole_episodes_are_the_same_with_and_without_a_gradient():
    policy = jaxrl.GaussianPolicy.init(KEY, env := envs.Driving(), squash=True)
    runner = jaxrl.Runner.start(env, seed_from(KEY), 5)
    after, steps, real = jax.jit(jaxrl.Runner.collect_episodes)(runner, policy)
    lengths = real.sum(axis=0)
    assert len(set(lengths.tolist())) > 1
    assert (after.position.steps, after.position.episodes) == (lengths.sum(), 5)
    np.testing.assert_array_equal(steps.done.argmax(axis=0) + 1, lengths)
    assert after.position.returns.value == pytest.approx(float(steps.reward.sum()), abs=1e-3)
    rewards = jax.jvp(lambda p: runner.collect_episodes(p)[1].reward, (policy,), (policy,))[0]
    np.testing.assert_allclose(rewards, steps.reward, atol=1e-4)


@pytest.mark.parametrize("baseline", [False, True])
def test_reinforce_is_unbiased(baseline):
    env = envs.GridWorld("S.\nxG", {"G": 3, "x": -1}, step_reward=-0.5, slip=0.2, time_limit=6)
    policy = jaxrl.BoltzmannPolicy(np.random.default_rng(0).normal(size=(4, 4)))
    agent = agents.Reinforce(
        1, 0.8, optimiser=optax.sgd, actor=policy, baseline=baseline, environments=2
    )

    def estimate(key):
        state = agent.init(key, env)
        if baseline:
            critic = jax.tree.map(lambda zeros: zeros + jnp.arange(4), state.critic.parameters)
            state = state._replace(critic=state.critic._replace(parameters=critic))
        state, _ = agent.iterate(key, state, jaxrl.Runner.start(env, seed_from(key), 2))
        return agent.policy(state).weights - policy.weights

    drawn = jax.jit(jax.vmap(estimate))(jax.random.split(KEY, 40_000))[:, :3]
    exact = jax.grad(lambda p: jaxrl.expected_return(jaxrl.tabulate(env), p, 0.8, horizon=6))(
        policy
    )
    errors = drawn.std(axis=0) / 200
    assert (abs(drawn.mean(axis=0) - exact.weights[:3]) < 4 * errors).all()
    assert abs(exact.weights).max() > 30 * errors.max()


def test_published_short_corridor_returns():
    start = jaxrl.BoltzmannPolicy(np.log([[0.95, 0.05]]))
    agent = agents.Reinforce(
        2**-13, 1, optimiser=optax.sgd, actor=start, baseline=False, environments=1
    )
    results = jaxrl.sweep(agent, envs.ShortCorridor(), seeds=100, episodes=1000, points=10)
    last = results["return"][:, -1]
    assert abs(last.mean() + 12.35) < 4 * np.hypot(0.1, last.std() / 10)


def test_an_actor_critic_update_by_hand():
    agent = agents.ActorCritic(
        0.5, 0.9, optimiser=optax.sgd, critic_step_size=0.25, trace_decay=0.5
    )
    no, yes = jnp.array(False), jnp.array(True)
    state = agent.update(
        KEY, agent.init(KEY, envs.Toy()), jaxrl.Transition(0, None, 1, 4.0, 1, None, no, no)
    )
    state = agent.update(KEY, state, jaxrl.Transition(1, None, 0, 1.1, 0, None, no, yes))
    # The errors are 4, and then 1.1 + 0.9 × 1 = 2, when the first step's trace is 0.45.
    np.testing.assert_allclose(state.critic.parameters.weights, [1 + 0.225, 0.5, 0], 1e-6)
    known = [[-1.225, 1.225], [0.5, -0.5], [0, 0]]
    np.testing.assert_allclose(agent.policy(state).weights, known, 1e-6)
    assert not any(leaf.any() for leaf in jax.tree.leaves(state.traces))


@pytest.mark.parametrize(
    "agent",
    [
        agents.ActorCritic(0.2, 0.9, optimiser=optax.sgd),
        agents.PPO(0.5, 0.9, optimiser=optax.sgd, features=None, environments=2, rollout_steps=6),
        agents.DQN(
            0.5, 0.9, optimiser=optax.sgd, features=None, environments=1, warm_up=0, target_rate=1
        ),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_a_time_limit_is_not_termination(agent):
    state = jaxrl.train(agent, Loop(time_limit=5), KEY, steps=3000).state
    values = state.online if isinstance(agent, agents.DQN) else state.critic
    assert values.parameters(0) == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize("double", [False, True])
def test_dqn_finds_the_optimal_action_values(double):
    agent = agents.DQN(
        1.0, 0.9, jaxrl.EpsilonGreedy(1), optimiser=optax.sgd, features=None,
        double=double, capacity=500, target_period=10, target_rate=1,
    )  # fmt: skip
    learnt = jaxrl.train(agent, envs.Toy(), KEY, steps=32_000).state.online.parameters.weights
    np.testing.assert_allclose(learnt, [[82.9, 100], [90, 91], [81.9, 100]], rtol=1e-4)


def test_replay_draws_evenly_from_the_latest_transitions_alone():
    steps = jaxrl.rollout(jaxrl.TabularPolicy([[1.0]]), Loop(), KEY, steps=1, environments=2)
    batch, replay = jax.tree.map(lambda leaf: leaf[0], steps), agents.Replay.init(Loop(), 4, 2)
    for first, held in ((1, [1, 2]), (3, [1, 2, 3, 4]), (5, [3, 4, 5, 6])):
        replay = replay.add(batch._replace(reward=jnp.arange(2.0) + first))
        rewards, counts = np.unique(replay.sample(KEY, 4000).reward, return_counts=True)
        assert rewards.tolist() == held
        assert abs(counts - 4000 / len(held)).max() < 130


def test_each_epoch_of_ppo_uses_every_step_once():
    rows = np.asarray(agents.PPO(environments=3, rollout_steps=10, minibatches=5)._deal(KEY, 30))
    assert rows.shape == (20, 6)
    assert (np.sort(rows.reshape(4, 30)) == np.arange(30)).all()
    assert len(np.unique(rows, axis=0)) > 15


def test_pathwise_training_reaches_the_riccati_gain():
    env = envs.Regulator(time_limit=60)
    agent = agents.Pathwise(
        jaxrl.schedules.Linear(0.05, 0, 600 * 32 * 60), 0.95, max_gradient_norm=1
    )
    policy = jaxrl.train(agent, env, KEY, iterations=600).policy
    np.testing.assert_allclose(-policy.weights.T, env.riccati(0.95).gain, rtol=2e-3)


@pytest.mark.parametrize("step_size", [0.05, 5.0])
def test_natural_policy_gradient_meets_the_published_bound(step_size):
    rng = np.random.default_rng(0)
    chances, rewards = rng.dirichlet(np.full(12, 0.1), (12, 4)), rng.random((12, 4))
    mdp = jaxrl.MDP.from_arrays(chances, rewards, layout="state,action,next_state")
    agent, count = agents.ExactNaturalGradient(step_size, 0.8), np.arange(1, 401)
    with jax.enable_x64(True):
        run = jaxrl.train(agent, mdp, KEY, iterations=400, points=400, metrics="suboptimality")
        gaps = np.asarray(run.metrics["suboptimality"])
        first = np.asarray(jaxrl.train(agent, mdp, KEY, iterations=1).policy.weights)
    assert (np.diff(gaps) < 1e-7).all()
    assert (gaps <= np.log(4) / (step_size * count) + 1 / (0.2**2 * count)).all()
    uniform = np.linalg.solve(np.eye(12) - 0.8 * chances.mean(axis=1), rewards.mean(axis=1))
    advantages = rewards + 0.8 * chances @ uniform - uniform[:, None]
    np.testing.assert_allclose(first, step_size / 0.2 * advantages, atol=1e-6)


def test_solving_for_the_natural_gradient_gives_the_closed_form():
    table, solved = (
        jaxrl.train(agent, envs.Toy(), KEY, iterations=2).policy
        for agent in (
            agents.ExactNaturalGradient(0.01, 0.9),
            agents.ExactNaturalGradient(
                0.01, 0.9, features=features.Lookup(np.eye(3)), damping=1e-6
            ),
        )
    )
    for state in range(3):
        np.testing.assert_allclose(solved(state).probabilities, table(state).probabilities, 1e-3)


def test_exact_ascent_finds_the_best_stochastic_policy():
    run = jaxrl.train(
        agents.ExactGradient(0.02, 1, optimiser=optax.sgd), envs.ShortCorridor(), KEY, iterations=60
    )
    assert run.policy(0).probabilities[1] == pytest.approx(2 - 2**0.5, abs=1e-4)


def test_the_exact_gradient_agrees_with_finite_differences():
    mdp, rng = jaxrl.tabulate(envs.FrozenLake()), np.random.default_rng(0)
    weights, direction = rng.normal(size=(2, 16, 4))

    def value(shift):
        return jaxrl.expected_return(mdp, jaxrl.BoltzmannPolicy(weights + shift * direction), 0.9)

    with jax.enable_x64(True):
        assert jax.grad(value)(0.0) == pytest.approx((value(1e-5) - value(-1e-5)) / 2e-5, 1e-5)


def test_a_natural_step_moves_the_policy_by_its_stated_length():
    agent = agents.NaturalPolicyGradient(0.1, damping=1e-6, baseline=False)
    policy = jaxrl.train(agent, envs.ShortCorridor(), KEY, iterations=1).policy
    divergence = jaxrl.losses.kl(jaxrl.Categorical.from_logits(jnp.zeros(2)), policy(0))
    assert divergence == pytest.approx(0.1**2 / 2, 1e-2)


def test_search_trains_the_parameters_of_a_rule():
    rule = jaxrl.RulePolicy(lambda weights, seen: weights @ seen > 0, np.zeros(4))
    policy = jaxrl.train(
        agents.EvolutionStrategy(actor=rule), envs.CartPole(), KEY, steps=10**6
    ).policy
    assert jaxrl.episode_returns(policy, envs.CartPole(), KEY).mean() > 475


def test_steps_are_a_floor_for_agents_that_take_whole_episodes():
    agent = agents.Reinforce(environments=2)
    results = jaxrl.sweep(agent, Chain(time_limit=9), seeds=2, steps=20, points=4)
    assert results["step"].values.tolist() == [5, 10, 15, 20]
    assert results["steps"].values.tolist() == [[6, 6, 6, 6]] * 2
    run = jaxrl.train(agent, Chain(time_limit=3), KEY, episodes=3, points=3)
    assert run.metrics["episodes"].tolist() == [2, 0, 2]
    assert not run.unfinished


def test_iterations_are_limited_by_the_steps_that_they_really_take():
    agent, env = agents.MonteCarlo(), Chain(time_limit=10**6)
    run = jaxrl.train(agent, env, KEY, iterations=5000, points=1)
    assert run.steps == 15_000
    late = eqx.tree_at(lambda run: run.checkpoint.learning.position.steps, run, np.int32(2**31 - 9))
    with pytest.raises(jaxrl.InputError, match="steps at most"):
        jaxrl.train(agent, env, KEY, iterations=5, points=1, resume=late)


@pytest.mark.parametrize("optimiser", [optax.lbfgs, optax.adafactor])
def test_any_optimiser_will_do(optimiser):
    env, agent = (
        envs.Regulator(time_limit=10),
        agents.Pathwise(
            0.5,
            optimiser=optimiser,
            environments=256,
            actor=jaxrl.LinearPolicy([[0.1], [0.1]]),
            max_gradient_norm=None,
        ),
    )
    returns = jaxrl.train(agent, env, KEY, iterations=30, points=30).metrics["return"]
    assert returns[-1] > 0.7 * returns[0]


def learn(agent, env, **length):
    return lambda: jaxrl.train(agent, env, KEY, **(length or {"iterations": 1}))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.PPO(optimiser=optax.adam(0.1)), "function of the step size"),
        (lambda: agents.PPO(minibatches=7), "cannot be cut into 7"),
        (lambda: agents.EvolutionStrategy(environments=3), "in pairs"),
        (lambda: agents.Reinforce(actor=jaxrl.TabularPolicy([[1.0]])), "table of logits"),
        (learn(agents.Reinforce(), envs.Toy()), "need a time limit"),
        (learn(agents.Reinforce(actor=jaxrl.LinearPolicy()), envs.Pendulum()), "has none"),
        (learn(agents.Pathwise(), envs.CartPole()), "needs continuous actions"),
        (
            learn(agents.Pathwise(actor=jaxrl.RulePolicy(lambda x: x[:1])), envs.Pendulum()),
            "no parameters",
        ),
        (learn(agents.DQN(), envs.Pendulum()), "need Discrete actions"),
        (learn(agents.DQN(capacity=2 * 10**9), envs.CartPole()), "GiB, past the limit"),
        (learn(agents.QLearning(), envs.CartPole()), "Give features="),
        (learn(agents.ExactGradient(), envs.CartPole()), "needs a finite model"),
        (learn(agents.ExactGradient(), envs.Toy(), steps=5), "give iterations="),
        (learn(agents.ActorCritic(optimiser=optax.lbfgs), envs.Toy()), "only a direction"),
        (
            learn(agents.Sarsa(jaxrl.schedules.CountBased(), features=SMALL), envs.Toy()),
            "cannot go with",
        ),
    ],
)
def test_bad_learners(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
