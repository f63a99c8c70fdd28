import jax
import numpy as np
import pytest
from probes import KEY
from scipy import ndimage

import jaxrl
from jaxrl import envs


def test_the_cube_has_the_published_counts_near_solved():
    cube = envs.PocketCube()
    turn = jax.jit(jax.vmap(jax.vmap(cube.outcomes, (None, 0)), (0, None)))
    frontier = np.array([envs.PocketCube(name).starts().state[0] for name in cube.action_labels])
    seen, counts = np.append(frontier, 0), [1, len(frontier)]
    for _ in range(6):
        after = turn(np.resize(frontier, 10_000), np.arange(6)).state
        frontier = np.setdiff1d(after, seen)
        seen, counts = np.append(seen, frontier), [*counts, len(frontier)]
    assert counts == [1, 6, 27, 120, 534, 2256, 8969, 33058]  # OEIS A079762


def test_a_scramble_is_undone_by_its_inverse():
    steps = jaxrl.rollout([5, 5, 2, 1], envs.PocketCube("R U' F2"), KEY)
    assert steps.terminated.tolist() == [False, False, False, True]


def shortest_solution(level):
    """Plain breadth-first search, which knows nothing of dead squares."""
    cells = {complex(r, c): x for r, row in enumerate(level) for c, x in enumerate(row)}
    [player], boxes, goals = ({at for at in cells if cells[at] in x} for x in ("@+", "$*", ".*+"))
    frontier, seen, moves = {(player, frozenset(boxes))}, set(), 0
    while frontier and all(boxes != goals for _, boxes in frontier):
        seen |= frontier
        frontier = {
            (at + d, boxes - {at + d} | {at + 2 * d} if at + d in boxes else boxes)
            for at, boxes in frontier
            for d in (1, -1, 1j, -1j)
            if cells[at + d] != "#"
            and not (at + d in boxes and (cells[at + 2 * d] == "#" or at + 2 * d in boxes))
        } - seen
        moves += 1
    return moves if frontier else np.inf


@pytest.mark.parametrize(
    "env",
    [
        envs.Sokoban(),
        envs.Sokoban(["######", "#    #", "# *$ #", "#+ # #", "#    #", "######"]),
        envs.Sokoban(["#######", "#@$$..#", "#######"]),
        envs.Sokoban(["####", "#@*#", "####"]),
    ],
)
def test_sokoban_against_plain_search(env):
    assert jaxrl.solve(jaxrl.tabulate(env), 1).start_value == -shortest_solution(env.level)


def test_a_generated_maze_is_a_tree():
    floor = ~envs.Maze.generate(6, 9, seed=3).marked("#").reshape(11, 17)
    assert ndimage.label(floor)[1] == 1
    assert floor.sum() == 2 * 6 * 9 - 1


def test_garnet_outcomes_are_distinct():
    table = jaxrl.tabulate(envs.Garnet(6, 3, 5)).to_table()
    assert (table.groupby(["state", "action"])["next_state"].nunique() == 5).all()
