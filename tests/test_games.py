import itertools

import chess
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY
from scipy import stats

import jaxrl
from jaxrl import agents, bridges, envs, games
from jaxrl.envs.kuhn_poker import HISTORIES
from jaxrl.games.tree import game_tree

NOUGHTS, KUHN = envs.TicTacToe(), envs.KuhnPoker()


def test_tic_tac_toe_has_the_known_positions_and_value():
    tree = game_tree(NOUGHTS)
    assert (len(tree.movers), (tree.movers < 0).sum()) == (5478, 958)
    perfect = games.minimax(NOUGHTS)
    assert (perfect.start_value, games.exploitability(NOUGHTS, perfect.policy)) == (0, 0)
    # To a corner, only the centre is a sound reply.
    assert perfect.action_values[1].tolist() == [-np.inf, -1, -1, -1, 0, -1, -1, -1, -1]


@pytest.mark.parametrize(("player", "known"), [(0, 0.994792), (1, 0.924868)])
def test_the_best_outcome_against_chance_by_two_routes(player, known):
    best = games.best_response(NOUGHTS, jaxrl.RandomPolicy(9), player=player)
    env = games.against(NOUGHTS, player=player)
    planned = jaxrl.solve(jaxrl.tabulate(env), 1, horizon=5).start_value
    assert [best.start_value, planned] == pytest.approx([known] * 2, abs=5e-7)
    earned = jaxrl.episode_returns(best.policy, env, KEY, episodes=20_000)
    assert abs(earned.mean() - known) < 4 * stats.sem(earned)


def test_a_win_on_the_last_move_and_an_illegal_move():
    steps = jaxrl.rollout([0, 1, 2, 3, 4, 5, 7, 6, 8], NOUGHTS, KEY)
    assert (steps.reward.tolist(), steps.terminated.tolist()) == (
        [0] * 8 + [1],
        [False] * 8 + [True],
    )
    with pytest.raises(jaxrl.InputError, match="Action 4 is not allowed at step 2"):
        jaxrl.rollout([4, 0, 4, 1, 2, 3, 5, 6, 7], NOUGHTS, KEY)


def kuhn_policy(**bets):
    """The chances of betting with the jack, the queen and the king, after each history."""
    table = np.zeros((3, len(HISTORIES)))
    for history, chances in bets.items():
        table[:, HISTORIES.index(history.strip("_"))] = chances
    return jaxrl.TabularPolicy(np.stack([1 - table.ravel(), table.ravel()], axis=1))


@pytest.mark.parametrize("bluff", [0, 0.2, 1 / 3])
def test_kuhns_own_strategies_cannot_be_exploited(bluff):
    policy = kuhn_policy(
        _=[bluff, 0, 3 * bluff], pb=[0, bluff + 1 / 3, 1], p=[1 / 3, 0, 1], b=[0, 1 / 3, 1]
    )
    values = [games.best_response(KUHN, policy, player=player).start_value for player in (0, 1)]
    assert values == pytest.approx([-1 / 18, 1 / 18], abs=1e-12)
    assert games.exploitability(KUHN, policy) == pytest.approx(0, abs=1e-12)


def test_minimax_finds_kuhns_value():
    perfect = games.minimax(KUHN)
    assert perfect.start_value == pytest.approx(-1 / 18, abs=1e-9)
    assert games.exploitability(KUHN, perfect.policy) < 1e-9


def test_a_best_response_is_the_best_of_all_pure_strategies():
    bets = dict(zip(["_", "p", "b", "pb"], np.random.default_rng(0).random((4, 3)), strict=True))

    def first_wins(first, second):
        total = 0
        for mine, theirs in itertools.permutations(range(3), 2):
            shown = np.sign(mine - theirs)
            bet, call, probe, answer = (
                first["_"][mine],
                first["pb"][mine],
                second["p"][theirs],
                second["b"][theirs],
            )
            total += bet * (answer * 2 * shown + 1 - answer)
            total += (1 - bet) * ((1 - probe) * shown + probe * (call * 2 * shown - (1 - call)))
        return total / 6

    pure = [
        dict(zip(["_", "pb", "p", "b"], np.reshape(2 * bits, (4, 3)), strict=True))
        for bits in itertools.product([0, 1], repeat=6)
    ]
    gains = max(first_wins(one, bets) for one in pure), max(-first_wins(bets, one) for one in pure)
    policy = kuhn_policy(**bets)
    assert games.exploitability(KUHN, policy) == pytest.approx(np.mean(gains), abs=1e-12)
    assert jax.jit(lambda policy: games.exploitability(KUHN, policy))(policy) == pytest.approx(
        np.mean(gains), abs=1e-6
    )
    env = jaxrl.tabulate(games.against(KUHN, policy, player=0))
    assert jaxrl.expected_return(env, policy, 1, horizon=2) == pytest.approx(first_wins(bets, bets))


class Grab(jaxrl.FiniteGame):
    """Player 0 moves twice, is paid for each 1, and then player 1 moves. A first 1 ends it all."""

    replies: int | None = jaxrl.field(2, static=True)
    blind: bool = jaxrl.field(False, static=True)
    observation_space, action_space, time_limit = jaxrl.Discrete(16), jaxrl.Discrete(2), 3

    def starts(self):
        return jaxrl.Starts([1])

    def moves(self, state, action):
        return 1.0, 2 * state + action

    def player(self, state):
        return (state >= 4).astype(jnp.int32)

    def view(self, state, player):
        return jnp.where(self.blind & (state < 4), 0, state)

    def rewards(self, state):
        return (state % 2) * (1.0 - 2 * (state >= 8)) * jnp.array([1, -1])

    def is_over(self, state):
        return (state >= 8) | (state == 3)


@pytest.mark.parametrize("replies", [2, None])
def test_what_happens_before_a_players_first_move_is_paid(replies):
    env = games.against(Grab(replies), player=1)
    earned = jaxrl.episode_returns(jaxrl.TabularPolicy([[1, 0]] * 16), env, KEY, episodes=4000)
    assert stats.binomtest(int(-earned.sum()), 4000, 0.75).pvalue > 1e-3
    if replies:
        assert jaxrl.solve(jaxrl.tabulate(env), 0.5).start_value == pytest.approx(-0.25)


def test_fictitious_play_nears_an_equilibrium_where_self_play_does_not():
    learners = {"average": agents.FictitiousPlay(), "last": agents.SelfPlay()}
    results = jaxrl.sweep(
        learners, KUHN, seeds=2, steps=1_000_000, points=1, metrics="exploitability"
    )
    assert results["exploitability"].sel(agent="average").max() < 0.05
    assert results["exploitability"].sel(agent="last").min() > 0.1


def test_a_policy_gradient_learner_plays_itself():
    agent = agents.SelfPlay(agents.Reinforce(0.01, 1, environments=32), noise=0)
    run = jaxrl.train(agent, KUHN, KEY, iterations=600, points=3, metrics="exploitability")
    assert run.metrics["exploitability"].min() < 0.5 * 11 / 24  # That of even play is 11/24.


def test_independent_learners_defect_though_a_team_would_not():
    learner = agents.QLearning(0.01, 0)
    agent, game = agents.Independent(learner, agents.Sarsa(0.01, 0)), envs.MatrixGame()
    run = jaxrl.train(agent, game, KEY, steps=20_000, points=1, metrics="suboptimality")
    assert (run.policy.first(0).mode(), run.policy.second(0).mode()) == (1, 1)
    assert run.metrics["suboptimality"][0] == pytest.approx(3 - (0.95 * 1 + 0.05 * 2.5), abs=1e-5)
    uneven = envs.MatrixGame([[[0, 0], [0, 0], [0, 1]], [[1, 0], [1, 2], [1, 3]]], shows_moves=True)
    assert (
        jaxrl.train(agents.Independent(learner, learner), uneven, KEY, steps=20_000)
        .policy(6)
        .mode()
        == 5
    )


@pytest.fixture
def lenient():
    with jax.numpy_rank_promotion("allow"):  # For pgx.
        yield


def test_chess_through_the_bridge_is_legal(lenient):
    game, board = bridges.from_pgx("chess"), chess.Board()
    steps = jax.device_get(jaxrl.rollout(jaxrl.RandomPolicy.init(KEY, game), game, KEY, steps=60))
    for mask, seen in zip(steps.mask, steps.next_observation, strict=True):
        assert mask.sum() == board.legal_moves.count()
        [move] = [
            move
            for move in board.legal_moves
            if np.array_equal(pieces(board, move), seen[..., :12])
        ]
        board.push(move)


def pieces(board, move):
    """The planes that pgx shows after a move: its own pieces first, from its own side."""
    board = board.copy(stack=False)
    board.push(move)
    planes = np.zeros((8, 8, 12), np.int8)
    for square, piece in (board if board.turn else board.mirror()).piece_map().items():
        planes[7 - square // 8, square % 8, piece.piece_type - 1 + 6 * (not piece.color)] = 1
    return planes


def test_player_0_of_a_bridged_game_moves_first(lenient):
    steps = jax.vmap(
        lambda key: jaxrl.rollout([0, 1] * 3 + [0], bridges.from_pgx("connect_four"), key)
    )(jax.random.split(KEY, 8))
    assert (steps.reward[:, -1] == 1).all()
    jaxrl.check(games.against(bridges.from_pgx("leduc_holdem")))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxrl.sweep(agents.Sarsa(), KUHN, steps=1), "Use agents.SelfPlay"),
        (lambda: jaxrl.sweep(agents.SelfPlay(), envs.Toy(), steps=1), "needs a jaxrl.Game"),
        (
            lambda: jaxrl.sweep(agents.SelfPlay(), KUHN, steps=1, metrics="regret"),
            "needs a fixed opponent",
        ),
        (
            lambda: jaxrl.sweep(agents.Sarsa(), games.against(KUHN), steps=1, metrics="regret"),
            "hides its state",
        ),
        (
            lambda: jaxrl.sweep(agents.Sarsa(), envs.Toy(), steps=1, metrics="exploitability"),
            "is for games",
        ),
        (lambda: jaxrl.tabulate(KUHN), "depends on the opponent"),
        (lambda: games.against(KUHN, player=2), "at most 1"),
        (lambda: games.against(KUHN, jaxrl.RandomPolicy(9)), "among 9 actions"),
        (lambda: games.minimax(Grab(blind=True)), "recall all"),
        (lambda: games.minimax(bridges.from_pgx("connect_four")), "need a jaxrl.FiniteGame"),
        (lambda: jaxrl.check(Grab(replies=1)), "probabilit"),
        (lambda: bridges.from_pgx("connect4"), 'Did you mean "connect_four"'),
        (
            lambda: jaxrl.sweep(agents.Independent(agents.DQN()), envs.MatrixGame(), steps=1),
            "step-by-step",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call()
