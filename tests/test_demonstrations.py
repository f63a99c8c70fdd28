import jax
import numpy as np
import optax
import pytest
from probes import KEY, model

import jaxrl
from jaxrl import Demonstrations, agents, envs, features


def test_a_rollout_of_several_environments_becomes_whole_episodes():
    steps = jaxrl.rollout(
        jaxrl.RandomPolicy(2), envs.Toy(time_limit=2), KEY, steps=3, environments=2
    )
    shown = Demonstrations.of(steps)
    assert shown.episode.tolist() == [0, 0, 1, 2, 2, 3]
    assert shown.action.tolist() == steps.action.T.ravel().tolist()


def test_cloning_a_table_finds_the_frequencies():
    shown = Demonstrations(np.arange(8), [0] * 4 + [1] * 4, [0, 1, 1, 1, 0, 0, 1, 1])
    agent = agents.BehaviourCloning(2, optimiser=optax.sgd, demonstrations=shown)
    policy = jaxrl.train(agent, envs.Toy(), KEY, iterations=200).policy
    np.testing.assert_allclose(
        [policy(cell).probabilities[1] for cell in (0, 1)], [0.75, 0.5], atol=1e-4
    )


def test_cloning_a_gaussian_from_minibatches_finds_least_squares():
    generator = np.random.default_rng(0)
    seen = generator.normal(size=(2000, 2))
    acted = seen @ [[1.0], [-2]] + 0.5 + 0.3 * generator.normal(size=(2000, 1))
    step_size = jaxrl.schedules.Linear(0.05, 0, 1500)
    agent = agents.BehaviourCloning(
        step_size,
        demonstrations=Demonstrations(np.arange(2000), seen, acted),
        actor=jaxrl.GaussianPolicy(),
        batch_size=256,
    )
    policy = jaxrl.train(agent, envs.MountainCarContinuous(), KEY, iterations=1500).policy
    fitted, [squares], *_ = np.linalg.lstsq(np.hstack([seen, np.ones((2000, 1))]), acted)
    np.testing.assert_allclose([*policy.weights, policy.bias], fitted, atol=0.01)
    assert np.exp(policy.std_bias[0]) == pytest.approx((squares / 2000) ** 0.5, abs=0.01)


def test_a_recurrent_clone_remembers():
    env = envs.TMaze(2)
    shown = Demonstrations([0] * 3 + [1] * 3, [0, 2, 3, 1, 2, 3], [1, 1, 0, 1, 1, 2])
    agent = agents.BehaviourCloning(demonstrations=shown, actor=jaxrl.RecurrentPolicy(4))
    assert (
        jaxrl.episode_returns(jaxrl.train(agent, env, KEY, iterations=300).policy, env, KEY).mean()
        > 3.8
    )


@pytest.mark.parametrize("reward_for", ["arrival", "action"])
def test_inverse_learning_matches_the_frequencies_of_a_soft_expert(reward_for):
    # Each action leads to its own state, so the soft policy is the softmax of the arrival rewards.
    env = model("a x a 1 9; a y b 1 9; b x a 1 9; b y b 1 9")
    actions = [0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 0]
    shown = Demonstrations([0] * 16, [0, *actions[:-1]], actions)
    agent = agents.InverseRL(0.05, 0.9, demonstrations=shown, reward_for=reward_for, penalty=0)
    run = jaxrl.train(agent, env, KEY, iterations=300)
    np.testing.assert_allclose(
        [run.policy(cell).probabilities[1] for cell in (0, 1)], 0.25, atol=2e-3
    )
    if reward_for == "arrival":
        rewards = agent.rewarded(run.state, env).to_table()["reward"]
        assert rewards[0] - rewards[1] == pytest.approx(np.log(3), abs=0.01)


def test_a_neural_reward_is_learnt_without_the_models_own():
    env = envs.GridWorld("S.x.G\n.....", {"G": 5, "x": -3}, step_reward=-0.1)
    mdp = jaxrl.tabulate(env)
    shown = jaxrl.rollout(jaxrl.solve(mdp, 0.9).policy, env, KEY, steps=30)
    agent = agents.InverseRL(0.03, 0.9, demonstrations=shown, features=features.Neural(sizes=(8,)))
    learnt = agent.rewarded(jaxrl.train(agent, mdp.with_rewards(0), KEY, iterations=200).state, mdp)
    earned = jaxrl.expected_return(mdp, jaxrl.solve(learnt, 0.9).policy, 0.9)
    assert earned == pytest.approx(jaxrl.solve(mdp, 0.9).start_value)


@pytest.mark.parametrize(
    ("env", "observations", "actions", "message"),
    [
        (
            envs.Toy(),
            [0, 0, 2],
            [0, 0, 0],
            "Episode 1, step 1 .* the step before cannot lead there",
        ),
        (envs.Toy(), [0, 1, 2], [0, 1, 0], "Episode 1, step 0 .* no episode begins there"),
        (envs.Toy(), [0, 0, 7], [0, 0, 0], "step 1 .* Toy has no such observation"),
        (envs.Toy(), [0, 0, 1], [0, 0, 0.5], "step 1 .* Toy has no such action"),
        (envs.Toy(), [[0]] * 3, [0] * 3, r"has shape \(\), but"),
        (model("a x b 1 0; b y a 1 0"), [0, 0, 1], [0, 0, 0], "step 1 .* not allowed there"),
        (envs.Tiger(), [2, 2, 0], [0, 0, 0], "Episode 1, step 1 .* cannot lead there"),
    ],
)
def test_what_the_model_cannot_produce_is_reported_with_its_place(
    env, observations, actions, message
):
    with pytest.raises(jaxrl.InputError, match=message):
        Demonstrations([0, 1, 1], observations, actions).require_possible(env, jaxrl.tabulate(env))


def test_each_environment_of_a_sweep_must_be_able_to_produce_them():
    agent = agents.InverseRL(demonstrations=Demonstrations([0, 0], [0, 4], [2, 2]))
    with pytest.raises(jaxrl.InputError, match="cannot lead there"):
        jaxrl.sweep(agent, envs.FrozenLake(), {"env.slip": [0.5, 0]}, iterations=1)
    with pytest.raises(jaxrl.InputError, match="must see the state"):
        jaxrl.sweep(agent, envs.Tiger(), iterations=1)
    with pytest.raises(jaxrl.InputError, match="needs demonstrations="):
        jaxrl.sweep(agents.BehaviourCloning(), envs.Toy(), iterations=1)


@pytest.fixture
def read(tmp_path):
    def read(text, env):
        (tmp_path / "shown.csv").write_text(text, "utf-8")
        shown = jaxrl.read(tmp_path / "shown.csv", env=env)
        return jax.tree.map(np.ndarray.tolist, (shown.episode, shown.observation, shown.action))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "episode,observation,action\n1,0,0\n1,1,1\n2,0,1\n",
        "\ufeffEpisode;State;Action;Reward\r\nx;0;A;1\r\ny;0;b;10\r\nx;1,0;B;1\r\nx;2;;\r\n\r\n",
        "# A log\nep\tt\tobs\tact\n7\t2\t1\t1\n7\t1\t0\t0\n8\t1\t0\t1\n",
    ],
)
def test_a_table_reads_alike_however_it_is_saved(read, text):
    assert read(text, envs.Toy()) == ([0, 0, 1], [0, 1, 0], [0, 1, 1])


@pytest.mark.parametrize(
    "text",
    [
        "episode,action,obs_1,obs_0\n1,0.5,0.01,-0.5\n",
        'episode,observation,action\n1,"[-0.5, 0.01]",[0.5]\n',
        "episode,observation,action[0]\n1,[-5.e-01  1.e-02],0.5\n",
    ],
)
def test_vectors_come_in_columns_or_in_one_cell(read, text):
    assert read(text, envs.MountainCarContinuous()) == ([0], [[-0.5, 0.01]], [[0.5]])


def test_labels_that_are_numbers_are_not_taken_for_rows(read):
    env = model("1 1 2 1 0; 2 2 1 1 0")
    assert read("episode,state,action\n1,1,1\n1,2,2\n", env) == ([0, 0], [0, 1], [0, 1])
    with pytest.raises(jaxrl.InputError, match='row 2: there is no observation "0"'):
        read("episode,state,action\n1,0,1\n", env)


@pytest.mark.parametrize(
    ("text", "env", "message"),
    [
        ("episode,observation,action\n1,0,0\n", None, "Read it with env="),
        ("episode,observation\n1,0\n", envs.Toy(), "no column for action"),
        ("episode,observation,action\n", envs.Toy(), "has no rows"),
        ("episode,observation,action\n1,0,0\n\n1,2,0\n", envs.Toy(), "Row 4 of the demonstrations"),
        ("episode,observation,action\n1,0,\n1,1,0\n", envs.Toy(), "row 2: the action is missing"),
        ("episode,observation,action\n1,0,rigth\n", envs.FrozenLake(), 'Did you mean "right"'),
        ("episode,step,observation,action\n1,1,0,0\n1,1,1,0\n", envs.Toy(), "step 1 twice"),
        ("episode,observation,action\n1,0.5,0\n", envs.MountainCar(), "has 1 numbers, not 2"),
    ],
)
def test_bad_tables(read, text, env, message):
    with pytest.raises(jaxrl.InputError, match=message):
        read(text, env)
