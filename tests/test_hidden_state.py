import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Chain
from scipy import stats

import jaxrl
from jaxrl import agents, envs, losses

LEFT, RIGHT, NOTHING, LISTEN = 0, 1, 2, 2


@pytest.fixture(scope="module")
def tiger():
    return jaxrl.tabulate(envs.Tiger())


@pytest.mark.parametrize(("discount", "known"), [(0.75, 1.933439), (0.95, 19.371368)])
def test_tigers_values(tiger, discount, known):
    best = jaxrl.solve_beliefs(tiger, discount)
    assert best.converged
    assert best.start_value == pytest.approx(known, abs=2e-6)


def test_the_planned_policy_earns_its_value_and_survives_saving(tiger, tmp_path):
    jaxrl.save(jaxrl.solve_beliefs(tiger, 0.75).policy, tmp_path / "tiger.nc")
    policy = jaxrl.load(tmp_path / "tiger.nc")
    earned = jaxrl.episode_returns(policy, envs.Tiger(), KEY, episodes=20_000, discount=0.75)
    assert abs(earned.mean() - 1.933439) < 4 * stats.sem(earned)


def test_with_too_few_beliefs_the_bounds_still_hold(tiger):
    rough = jaxrl.solve_beliefs(tiger, 0.95, max_beliefs=3)
    assert not rough.converged
    assert rough.start_value <= 19.371368 <= rough.start_value + rough.error_bound


def test_the_maze_is_worth_what_it_is_with_the_goal_in_view():
    best = jaxrl.solve_beliefs(jaxrl.tabulate(envs.TMaze(3)), 0.9)
    assert (best.converged, best.start_value) == (True, pytest.approx(4 * 0.9**3, abs=1e-6))


def test_beliefs_follow_bayes(tiger):
    beliefs = jaxrl.track_beliefs(tiger, [NOTHING, LEFT, LEFT, NOTHING], [LISTEN, LISTEN, RIGHT])
    on_the_left, twice = beliefs.probabilities @ (tiger.states.tiger == LEFT), 0.85**2 + 0.15**2
    np.testing.assert_allclose(on_the_left, [0.5, 0.85, 0.85**2 / twice, 0.5], rtol=1e-12)
    np.testing.assert_allclose(beliefs.likelihood, [1, 0.5, twice, 1], rtol=1e-12)
    second = jaxrl.update_belief(tiger, beliefs.probabilities[1], LISTEN, LEFT)
    np.testing.assert_allclose(second.probabilities, beliefs.probabilities[2], rtol=1e-12)


def test_an_impossible_observation_is_reported_and_is_never_nan(tiger):
    with pytest.raises(
        jaxrl.InputError, match="Step 2: The observation 0 has probability 0 after action 1"
    ):
        jaxrl.track_beliefs(tiger, [NOTHING, LEFT, LEFT], [LISTEN, RIGHT])
    first = jaxrl.track_beliefs(tiger, [NOTHING]).probabilities[0]
    with pytest.raises(jaxrl.InputError, match="observation 2 has probability 0 after action 2"):
        jaxrl.update_belief(tiger, first, LISTEN, NOTHING)
    traced = jax.jit(lambda seen: jaxrl.update_belief(tiger, first, LISTEN, seen))(NOTHING)
    assert (traced.likelihood, traced.probabilities.sum()) == (0, 1)


@pytest.mark.parametrize("metric", ["regret", "suboptimality"])
def test_exact_metrics_are_refused_where_the_state_matters_and_is_hidden(metric):
    with pytest.raises(jaxrl.InputError, match="Tiger hides its state"):
        jaxrl.train(agents.Sarsa(), envs.Tiger(), KEY, steps=1, metrics=metric)
    with pytest.raises(jaxrl.InputError, match="needs a finite model"):
        jaxrl.sweep(agents.UCB(), envs.stacked(envs.GaussianBandit(), 2), steps=1, metrics=metric)


def test_hiding_and_stacking_change_only_what_is_seen():
    env, actions = envs.CartPole(time_limit=3), [0, 1, 1, 0]
    plain = jaxrl.rollout(actions, env, KEY)
    viewed = jaxrl.rollout(actions, envs.stacked(envs.hidden(env, [1, 3]), 2), KEY)
    places = plain.observation[:, ::2]
    np.testing.assert_allclose(
        viewed.observation, places[np.array([[0, 0], [0, 1], [1, 2], [3, 3]])], atol=1e-7
    )
    assert viewed.truncated.tolist() == plain.truncated.tolist()


def test_finitely_many_observations_stack_as_digits_and_keep_their_model():
    env = envs.stacked(Chain(), 3)
    steps = jaxrl.rollout([0] * 4, env, KEY)
    assert [np.base_repr(seen, 4) for seen in steps.next_observation] == ["1", "12", "123", "1"]
    assert jaxrl.solve(jaxrl.tabulate(env), 0.5).start_value == pytest.approx(1.75)


def test_blur_has_the_noise_that_is_asked_for():
    env = envs.blurred(envs.MountainCar(), [2, 0])
    seen = jax.jit(jax.vmap(env.reset))(jax.random.split(KEY, 4000))
    assert stats.kstest((seen.shown[:, 0] - seen.inner.position) / 2, "norm").pvalue > 1e-3
    assert stats.pearsonr(seen.shown[:, 0] - seen.inner.position, seen.inner.position).pvalue > 1e-3
    assert (seen.shown[:, 1] == 0).all()
    env, chances = envs.blurred(Chain(time_limit=1), 0.4), np.array([0.1, 0.7, 0.1, 0.1])
    shown = jaxrl.rollout([0] * 4000, env, KEY).next_observation
    assert stats.chisquare(np.bincount(shown), 4000 * chances).pvalue > 1e-3
    mdp = jaxrl.tabulate(env)
    listed = [jaxrl.track_beliefs(mdp, [0, seen], [0]).likelihood[1] for seen in range(4)]
    np.testing.assert_allclose(listed, chances)


def test_a_view_of_shaped_rewards_is_scored_on_the_task():
    env = envs.observed(
        envs.shaped(Chain(), np.arange(4), discount=0.5), lambda cell: cell // 2, jaxrl.Discrete(2)
    )
    run = jaxrl.train(
        agents.Sarsa(discount=0.5), env, KEY, steps=6, points=1, metrics=("return", "regret")
    )
    assert (run.metrics["return"][0], run.metrics["regret"][0]) == (3, 0)


@pytest.mark.parametrize("env", [envs.TMaze(2, time_limit=3), envs.Pendulum(time_limit=3)])
def test_memory_begins_afresh_with_each_episode_in_acting_and_in_the_loss(env, tmp_path):
    policy = jaxrl.RecurrentPolicy.init(KEY, env, size=3)
    noise = np.random.default_rng(0).normal(size=policy.head.weights.shape)
    policy = eqx.tree_at(lambda policy: policy.head.weights, policy, noise)
    jaxrl.save(policy, tmp_path / "policy.nc")
    steps = jaxrl.rollout(jaxrl.load(tmp_path / "policy.nc"), env, KEY, steps=6, environments=2)

    @jax.jit
    def by_hand(policy, observations, actions):
        memory, logs = jnp.zeros(3), []
        for observation, action in zip(observations, actions, strict=True):
            memory = policy.cell(policy.inputs(observation), memory)
            logs.append(policy.head(memory).log_prob(action))
        return logs

    found = jax.jit(losses.log_probs)(policy, steps)
    np.testing.assert_allclose(
        found[3:, 1], by_hand(policy, steps.observation[3:, 1], steps.action[3:, 1]), rtol=1e-5
    )


@pytest.mark.parametrize(
    "agent",
    [
        agents.Reinforce(0.03, actor=jaxrl.RecurrentPolicy(8), environments=16),
        # Batches of three steps, so that the sign and the turn seldom fall in one.
        agents.PPO(
            0.01,
            actor=jaxrl.RecurrentPolicy(8),
            features=None,
            rollout_steps=3,
            minibatches=2,
            epochs=2,
            environments=32,
        ),
    ],
)
def test_a_recurrent_policy_learns_a_short_maze(agent):
    run = jaxrl.train(agent, envs.TMaze(2, time_limit=8), KEY, steps=60_000, points=10)
    assert run.metrics["return"][-1] > 3.5  # Without a memory, 1.95 at most.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: envs.hidden(envs.Taxi(), [0]), "Use envs.observed"),
        (lambda: envs.hidden(envs.CartPole(), [4]), "entries 0 to 3"),
        (lambda: envs.blurred(envs.Taxi(), 2), "between 0 and 1"),
        (lambda: envs.blurred(envs.CartPole(), [1, 1]), r"cannot have shape \(2,\)"),
        (lambda: envs.stacked(envs.Taxi(), 4), "too many histories"),
        (lambda: envs.stacked(envs.TicTacToe(), 1), "for one player"),
        (lambda: jaxrl.solve_beliefs(jaxrl.tabulate(Chain()), 1), "discount below 1"),
        (lambda: jaxrl.RecurrentPolicy()(0), "Use recall"),
        (
            lambda: jaxrl.sweep(
                agents.ActorCritic(actor=jaxrl.RecurrentPolicy()), Chain(), steps=1
            ),
            "Reinforce and PPO can",
        ),
        (
            lambda: jaxrl.sweep(
                agents.PPO(actor=jaxrl.RecurrentPolicy(), environments=2), Chain(), steps=1
            ),
            "must divide",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call()
