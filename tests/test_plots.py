import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from probes import KEY, Drift, Loop, scored

import jaxrl
from jaxrl import agents, envs, plot

LABELS = ["_usé $\\bad{$", "[bold]x"]


@pytest.fixture(autouse=True)
def drawn_and_closed():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_labels_are_drawn_as_text():
    ax = plot.learning_curves(scored([[1, 2], [3, np.nan]]).assign_coords(agent=LABELS), "score")
    assert legend(ax) == [LABELS[0], f"{LABELS[1]}, 1 failed"]
    assert [line.get_ydata()[0] for line in ax.lines] == [1.5, 3]


def test_each_metric_has_its_own_optimum():
    options = {"seeds": 2, "steps": 10, "metrics": ("return", "suboptimality")}
    results = jaxrl.sweep(agents.Sarsa(discount=0.5), Loop(time_limit=5), **options)
    for metric, best in {"return": 5, "policy_value": 2, "suboptimality": 0}.items():
        ax = plot.learning_curves(results, metric)
        assert (legend(ax), ax.lines[-1].get_ydata()[0]) == (["optimum"], pytest.approx(best))


@pytest.fixture
def grid():
    scores = np.arange(6.0).reshape(2, 3, 1) + np.array([-1, 1])
    scores[1, 0, 0] = np.nan
    return scored(scores, ("agent", "step_size")).assign_coords(
        agent=LABELS, step_size=[1, 0.01, 0.1]
    )


def test_sensitivity_joins_the_settings_in_order(grid):
    ax = plot.sensitivity(grid, "step_size", "score")
    assert ax.lines[0].get_xydata().tolist() == [[0.01, 1], [0.1, 2], [1, 0]]
    assert (ax.get_xscale(), legend(ax)) == ("log", [LABELS[0], f"{LABELS[1]}, 1 failed"])
    ticks = plot.sensitivity(grid, "agent", "score").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == LABELS


def test_a_heat_map_puts_each_score_in_its_cell(grid):
    ax = plot.heat_map(grid, "step_size", "agent", "score")
    assert ax.images[0].get_array().tolist() == [[1, 2, 0], [4, 5, 4]]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0.01", "0.1", "1.0"]
    assert ax.texts[-1].get_text() == "4\n1 failed"
    with pytest.raises(jaxrl.InputError, match="also vary discount"):
        plot.heat_map(grid.expand_dims(discount=[0.5, 1]), "step_size", "agent", "score")


def test_a_list_of_settings_is_drawn_as_points():
    labels = {"step_size": ("setting", [0.3, 0.1]), "discount": ("setting", [0.5, 0.9])}
    results = scored([[1, 1], [2, 2]], ("setting",)).assign_coords(labels)
    ax = plot.sensitivity(results, "step_size", "score")
    assert ax.lines[0].get_xydata().tolist() == [[0.3, 1], [0.1, 2]]
    points = plot.heat_map(results, "step_size", "discount", "score").collections[0]
    assert (points.get_offsets().tolist(), [*points.get_array()]) == (
        [[0.3, 0.5], [0.1, 0.9]],
        [1, 2],
    )
    assert legend(plot.learning_curves(results, "score"))[0] == "step_size=0.3, discount=0.5"


def test_value_surfaces():
    ax = plot.value_surface(lambda x: jnp.stack([x[0], -9]), envs.MountainCar(), resolution=2)
    np.testing.assert_allclose(ax.collections[0].get_array(), [[-1.2, 0.6]] * 2)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("position", "velocity")
    cells = plot.value_surface(lambda cell: cell, envs.GridWorld("S#\n.G")).collections[0]
    assert cells.get_array().tolist() == [[0, None], [2, None]]
    with pytest.raises(jaxrl.InputError, match="limits="):
        plot.value_surface(jnp.sum, envs.CartPole())
    relief = plt.figure().add_subplot(projection="3d")
    assert plot.value_surface(jnp.sum, envs.Pendulum(), resolution=3, ax=relief) is relief


@pytest.mark.parametrize(
    "env",
    [
        *map(
            envs.make,
            [
                "cliff-walking",
                "taxi",
                "sokoban",
                "cart-pole",
                "pendulum",
                "acrobot",
                "mountain-car",
            ],
        ),
        Drift(),
    ],
    ids=lambda env: type(env).__name__,
)
def test_a_film_has_a_frame_for_each_observation(env, tmp_path):
    space, actions = env.observation_space, env.action_space
    seen = np.broadcast_to(np.arange(3).reshape(3, *[1] * len(space.shape)), (3, *space.shape))
    taken, no = np.zeros((2, *actions.shape), actions.dtype), np.zeros(2, bool)
    steps = jaxrl.Transition(seen[:2], None, taken, np.ones(2), seen[1:], None, no, no)
    ax = plot.animate(steps, env, tmp_path / "film.gif", ax=plt.subplots(dpi=40)[1])
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames == 3
    assert ax.get_title("left").startswith("step 2, return 2")


def test_a_film_shows_how_each_episode_ends(tmp_path):
    env, shown = envs.GridWorld("S.G"), []
    steps = jaxrl.rollout([1, 1, 1], env, KEY)
    plot.animate(steps, env, tmp_path / "film.gif", draw=lambda ax, cell: shown.append(cell))
    assert shown[-5:] == [0, 1, 2, 0, 1]
