import collections
import itertools

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.envs.toy_text import blackjack
from probes import KEY, Corridor, model
from scipy import stats

import jaxrl
from jaxrl import agents, envs
from jaxrl.planning.evaluation import reachable


def best(env, discount=1):
    return jaxrl.solve(jaxrl.tabulate(env), discount)


@pytest.mark.parametrize(
    ("env", "value"),
    [
        (envs.WindyGrid(), -15),
        (envs.WindyGrid(moves=8), -7),
        (envs.Blackjack(), -0.04311311),
        (envs.Blackjack(sab=False), -0.04655598),
        (envs.DeepSea(7, seed=3), 0.99),
        (envs.MaximisationBias(), 0),
    ],
)
def test_optimal_start_values(env, value):
    assert best(env).start_value == pytest.approx(value, abs=1e-8)


@pytest.mark.parametrize(
    ("env", "steps"),
    [
        (envs.DynaMaze(), 14),
        (envs.BlockingMaze().before, 10),
        (envs.BlockingMaze().after, 16),
        (envs.ShortcutMaze().after, 10),
        (envs.Supermarket(), 12),
    ],
)
def test_shortest_ways(env, steps):
    assert best(env, 0.9).start_value == pytest.approx(0.9 ** (steps - 1))


def test_sizes_and_closed_forms():
    assert (~envs.DynaMaze().marked("#")).sum() == 47
    walk = jaxrl.tabulate(envs.RandomWalk(19, -1))
    np.testing.assert_allclose(
        jaxrl.solve(walk, 1).values[1:-1], np.arange(-9, 10) / 10, atol=1e-12
    )
    assert np.flatnonzero(reachable(walk, np.zeros(21, int))).tolist() == list(range(1, 20))
    sea = jaxrl.tabulate(envs.DeepSea(6, cost=0))
    assert jaxrl.expected_return(sea, jaxrl.RandomPolicy(2), 1) == pytest.approx(2**-6)
    assert 0.3 < jax.vmap(envs.DeepSea().rightward_action)(jnp.arange(100)).mean() < 0.7
    assert best(envs.RiverSwim(), 0.95).actions.tolist() == [1] * 6
    known = envs.Supermarket().known_values(0.9)
    assert known[27].tolist() == pytest.approx([0.9**13, 0, 0, 0])


def gymnasium_outcomes(source, player, shown, action, monkeypatch):
    """Run Gymnasium's own step on every sequence of cards that it can draw."""
    found, waiting = collections.Counter(), [(hidden,) for hidden in range(1, 11)]
    while waiting:
        cards = waiting.pop()
        source.player, source.dealer, drawn = list(player), [shown, cards[0]], iter(cards[1:])
        monkeypatch.setattr(blackjack, "draw_card", lambda _, drawn=drawn: next(drawn))
        try:
            seen, reward, terminated, *_ = source.step(action)
        except StopIteration:
            waiting += [(*cards, card) for card in range(1, 11)]
        else:
            chance = np.prod([blackjack.deck.count(card) / 13 for card in cards])
            found[envs.Blackjack.number(*seen), reward, terminated] += chance
    return found


@pytest.mark.parametrize("rules", [{"sab": True}, {"sab": False, "natural": True}])
def test_blackjack_equals_gymnasium_outcome_for_outcome(rules, monkeypatch):
    env, source = envs.Blackjack(**rules), gymnasium.make("Blackjack-v1", **rules).unwrapped
    hands, outcomes = (
        [(1, 10), (1, 5), (1, 1), (10, 8), (7, 7, 7), (1, 9, 6)],
        jax.jit(env.outcomes),
    )
    for player, shown, action in itertools.product(hands, (1, 6, 10), (0, 1)):
        total, usable = blackjack.sum_hand(player), bool(blackjack.usable_ace(player))
        state = env.hand(env.number(total, shown, usable))._replace(natural=player == (1, 10))
        chances, states, *others = jax.device_get(outcomes(state, action))
        ours = collections.Counter()
        for chance, *outcome in zip(chances, env.observe(states), *others, strict=True):
            ours[tuple(outcome)] += chance
        assert dict(+ours) == pytest.approx(
            gymnasium_outcomes(source, player, shown, action, monkeypatch)
        )


def test_a_maze_changes_once_in_a_run():
    through, env = [1] * 5 + [0] * 5, envs.BlockingMaze(change_at=15)
    steps = jaxrl.rollout(through * 2, env, KEY)
    assert np.flatnonzero(steps.terminated).tolist() == [9]
    assert steps.next_observation[-1] == 4 * 9 + 8
    buried = jaxrl.rollout(through[:7], envs.BlockingMaze(change_at=7), KEY)
    assert buried.next_observation[-1] == buried.observation[0]


@pytest.mark.parametrize(
    ("env", "known"),
    [(envs.GaussianBandit(3, centre=4), stats.norm(4)), (envs.BernoulliBandit(3), stats.uniform())],
)
def test_each_run_draws_its_own_arms(env, known):
    arms = jax.jit(jax.vmap(lambda key: env.instance(key).arms))(jax.random.split(KEY, 1000))
    assert stats.kstest(np.ravel(arms), known.cdf).pvalue > 1e-3


def test_rewards_and_drift():
    pulls = np.ones(4000, int)
    rewards = jaxrl.rollout(pulls, envs.GaussianBandit([0, 2], noise=3), KEY).reward
    assert stats.kstest(rewards, stats.norm(2, 3).cdf).pvalue > 1e-3
    wins = jaxrl.rollout(pulls, envs.BernoulliBandit([0.9, 0.2]), KEY).reward.sum()
    assert stats.binomtest(int(wins), 4000, 0.2).pvalue > 1e-3
    means = jaxrl.rollout(pulls, envs.DriftingBandit(2, noise=0, drift=0.5), KEY).reward
    assert stats.kstest(np.diff(means), stats.norm(0, 0.5).cdf).pvalue > 1e-3
    noisy = jaxrl.rollout([0, 7] * 2000, envs.MaximisationBias(mean=-0.5), KEY).reward
    assert stats.kstest(noisy[1::2], stats.norm(-0.5).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "env",
    [envs.FrozenLake(), model("a x b .5 1; a x end .5 0; a y end 1 .7; b x a 1 0; b y end 1 -1")],
    ids=["terminating outcomes", "a state with no action"],
)
@pytest.mark.parametrize("discount", [0.9, 1])
def test_shaping_changes_no_optimal_action_even_with_a_potential_at_the_end(env, discount):
    potential = np.random.default_rng(0).normal(0, 10, env.observation_space.n)
    plain, guided = (
        best(env, discount),
        best(envs.shaped(env, potential, discount=discount), discount),
    )
    live = jaxrl.tabulate(env).mask
    known = plain.action_values - potential[:, None]
    np.testing.assert_allclose(guided.action_values[live], known[live], atol=1e-7)


def test_shaping_cancels_over_a_whole_episode_that_a_time_limit_ends():
    env = envs.shaped(envs.Toy(time_limit=3), [5.0, 100, 200], discount=0.9)
    runner = jaxrl.Runner.start(env, (jnp.uint32(0), jnp.uint32(0)), 1)
    _, steps, _ = jax.jit(jaxrl.Runner.collect_episodes)(runner, jaxrl.RulePolicy(lambda seen: 1))
    assert jaxrl.discounted_return(steps.reward, 0.9)[0] == pytest.approx(27.1 - 5, 1e-5)
    with pytest.raises(jaxrl.InputError, match=r"discount of 0\.9, but the learner's is 0\.99"):
        jaxrl.train(agents.Sarsa(), env, KEY, steps=1)


def test_metrics_report_the_task_and_the_learner_sees_the_shaping():
    agent = agents.QLearning(1, 0.9, jaxrl.EpsilonGreedy(1))
    options = {"steps": 2000, "points": 4, "metrics": ("return", "reward", "regret")}
    guided = envs.shaped(Corridor(), lambda seen: 0.37 * seen[0] + seen[1], discount=0.9)
    assert jaxrl.rollout([0], guided, KEY).reward[0] == pytest.approx(-1 + 0.37 * (0.9 - 2))
    agent = jaxrl.replace(agent, {"features": jaxrl.features.TileCoding(1, 4)})
    plain, shaped = (jaxrl.train(agent, env, KEY, **options) for env in (Corridor(), guided))
    jax.tree.map(np.testing.assert_array_equal, shaped.metrics, plain.metrics)
    assert (shaped.state.action_values.weights != plain.state.action_values.weights).any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.BernoulliBandit([0.5, 1.5]), "between 0 and 1, not 1.5"),
        (lambda: envs.GaussianBandit(0), "number of arms must be at least 1"),
        (lambda: envs.GaussianBandit([]), "a count or a list of means"),
        (lambda: envs.WindyGrid(5), "4, 8 or 9"),
        (lambda: envs.Supermarket(known_route=[0]).known_values(1), "does not lead"),
        (lambda: envs.shaped(envs.Toy(), [1, 2], discount=1), r"must have shape \(3,\)"),
        (lambda: envs.shaped(envs.CartPole(), [1, 2], discount=1), "must be a function"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()
