import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY, Loop, model

import jaxrl
from jaxrl import envs

PLANNERS = [jaxrl.value_iteration, jaxrl.policy_iteration, jaxrl.modified_policy_iteration]
every_planner = pytest.mark.parametrize("planner", PLANNERS)
OPTIMA = {
    "frozen-lake": (0.06889090, 0.54202593),
    "frozen-lake-8x8": (0.00641111, 0.41464036),
    "cliff-walking": (-7.45813417, -12.24789770),
    "cliff-walking-slippery": (-9.93641728, -46.35267218),
    "taxi": (-1.26332310, 6.32746431),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_gymnasium_optima(name):
    mdp = jaxrl.tabulate(envs.make(name))
    for discount, optimum in zip((0.9, 0.99), OPTIMA[name], strict=True):
        best = jaxrl.value_iteration(mdp, discount)
        assert best.converged
        assert isinstance(best.values, np.ndarray)
        assert best.start_value == pytest.approx(optimum, abs=6e-9)
        earned = jaxrl.evaluate_policy(mdp, best.policy, discount)
        np.testing.assert_allclose(earned.values, best.values, rtol=0, atol=2e-9)


def test_toy_values():
    mdp = jaxrl.tabulate(envs.Toy())
    np.testing.assert_allclose(jaxrl.value_iteration(mdp, 0.9).values, [100, 91, 100])
    uniform = jaxrl.evaluate_policy(mdp, jaxrl.TabularPolicy.uniform(mdp), 0.9)
    np.testing.assert_allclose(uniform.values, [37.232759, 33.784483, 36.732759], atol=1e-6)


def test_the_bound_covers_float32_rounding():
    mdp = jaxrl.tabulate(Loop())
    assert jaxrl.value_iteration(mdp, 0.9999).start_value == pytest.approx(10_000, abs=1e-7)
    rough = jax.jit(lambda discount: jaxrl.value_iteration(mdp, discount, tolerance=1e-3))(0.9999)
    assert rough.values.dtype == np.float32
    assert 0 < abs(rough.start_value - 10_000) <= rough.error_bound
    assert not rough.converged


def test_concrete_inputs_stay_float64_inside_jit():
    mdp = jaxrl.tabulate(envs.FrozenLake())
    jax.jit(lambda key: mdp.step(key, 0, 0))(jax.random.key(0))
    found = []
    jax.jit(lambda: found.append(jaxrl.value_iteration(mdp, 0.99).start_value))()
    assert found[0] == pytest.approx(0.54202593, abs=6e-9)


@pytest.mark.parametrize("options", [{"max_iterations": 30}, {"tolerance": 1e-2}])
def test_an_early_stop_is_honest(options):
    mdp = jaxrl.tabulate(envs.FrozenLake())
    early, exact = jaxrl.value_iteration(mdp, 0.99, **options), jaxrl.value_iteration(mdp, 0.99)
    assert early.converged == ("tolerance" in options)
    assert 1e-6 < abs(early.values - exact.values).max() <= early.error_bound


@every_planner
def test_all_rewards_zero(planner):
    best = planner(jaxrl.tabulate(Loop(0)), 0.9)
    assert (best.start_value, best.converged) == (0, True)


@every_planner
def test_a_discount_near_one_stays_exact(planner):
    mdp = model("a x a 0.3 1; a x b 0.7 1; b x a 0.1 1; b x b 0.9 1")
    np.testing.assert_allclose(planner(mdp, 0.99999).values, 1e5, rtol=1e-10)


def test_duplicated_actions_do_not_make_policy_iteration_loop():
    generator = np.random.default_rng(0)
    chances, rewards = generator.dirichlet(np.ones(30), (30, 2)), generator.normal(size=(30, 2))
    twice = np.repeat(chances, 2, axis=1), np.repeat(rewards, 2, axis=1)
    mdp = jaxrl.MDP.from_arrays(*twice, layout="state,action,next_state")
    assert jaxrl.policy_iteration(mdp, 0.99, tolerance=0).iterations < 10


@every_planner
def test_forest(planner):
    mdp = jaxrl.tabulate(envs.Forest())
    np.testing.assert_allclose(planner(mdp, 0.9).values, [26.244, 29.484, 33.484])
    np.testing.assert_allclose(planner(mdp, 0.96).values, [74.6496, 78.1056, 82.1056])


def test_jacks_car_rental():
    mdp = jaxrl.tabulate(envs.CarRental())
    best = jaxrl.policy_iteration(mdp, 0.9, initial_policy=np.full(441, 5))
    assert best.iterations == 4
    np.testing.assert_allclose(best.values[[0, -1]], [421.414063, 636.989607], rtol=0, atol=6e-7)


def test_the_five_by_five_grid():
    mdp = jaxrl.tabulate(envs.Grid5x5())
    uniform = jaxrl.evaluate_policy(mdp, np.full((25, 4), 0.25), 0.9).values[:5]
    np.testing.assert_allclose(
        uniform, [3.308996, 8.789292, 4.427619, 5.322368, 1.492179], atol=6e-7
    )
    best = jaxrl.solve(mdp, 0.9).values[:5]
    np.testing.assert_allclose(
        best, [21.977485, 24.419428, 21.977485, 19.419428, 17.477485], atol=6e-7
    )


@pytest.mark.parametrize(
    ("name", "optimum"),
    [("frozen-lake", 0.74419029), ("frozen-lake-8x8", 0.91322015), ("taxi", 7.93)],
)
def test_optima_within_the_time_limit(name, optimum):
    mdp = jaxrl.tabulate(envs.make(name))
    best = jaxrl.value_iteration(mdp, 1, horizon=mdp.time_limit)
    assert best.start_value == pytest.approx(optimum, abs=6e-9)
    earned = jaxrl.expected_return(mdp, best.policy, 1, horizon=mdp.time_limit)
    assert earned == pytest.approx(optimum, abs=6e-9)


def test_a_timed_policy_depends_on_the_step():
    mdp = model("a wait a 1 1; a cash end 1 2")
    best = jaxrl.solve(mdp, 1, horizon=3)
    assert best.values[:, 0].tolist() == [4, 3, 2]
    assert jaxrl.rollout(best.policy, mdp, KEY, steps=6).action.tolist() == [0, 0, 1] * 2
    assert jaxrl.occupancy(mdp, best.policy, 1, horizon=3).tolist() == [[2, 1], [0, 0]]
    with pytest.raises(jaxrl.InputError, match="plans for 3 steps"):
        jaxrl.evaluate_policy(mdp, best.policy, 0.9)


@every_planner
def test_soft_values_in_closed_form(planner):
    mdp = model("a x a 1 1; a y a 1 0; b x end 1 3")
    best, soft = planner(mdp, 0.9, temperature=0.5), 0.5 * np.log(np.exp(2) + 1)
    np.testing.assert_allclose(best.values, [soft / 0.1, 3, 0], atol=1e-9)
    np.testing.assert_allclose(
        best.policy.probabilities[:2], [[1 / (1 + np.exp(-2)), 1 / (1 + np.exp(2))], [1, 0]]
    )


def test_soft_values_with_a_horizon_and_when_cold():
    mdp = model("a x a 1 1; a y a 1 0")
    assert jaxrl.solve(mdp, 1, horizon=4, temperature=1).start_value == pytest.approx(
        4 * np.log(np.e + 1)
    )
    cold = jax.vmap(lambda warmth: jaxrl.solve(mdp, 0.5, temperature=warmth).start_value)
    np.testing.assert_allclose(cold(jnp.array([0, 1e-7])), 2, rtol=1e-5)


@every_planner
def test_vmap_over_discounts_one_included(planner, precision):
    mdp = jaxrl.tabulate(envs.FrozenLake())
    best = jax.jit(jax.vmap(lambda discount: planner(mdp, discount)))(jnp.array([0.9, 0.99, 1]))
    assert best.values.dtype == precision
    assert best.converged.all()
    errors = abs(np.asarray(best.start_value, float) - [0.06889090, 0.54202593, 14 / 17])
    assert (errors <= best.error_bound + 5e-9).all()
    assert (best.error_bound < (1e-3 if precision == "float32" else 1e-8)).all()


def test_occupancy_against_a_dense_solve():
    generator = np.random.default_rng(1)
    chances, policy = generator.dirichlet(np.ones(6), (6, 2)), generator.dirichlet(np.ones(2), 6)
    mdp = jaxrl.MDP.from_arrays(chances, 0, layout="state,action,next_state", start=2)
    visits = np.linalg.inv(np.eye(6) - 0.9 * np.einsum("sa,san->sn", policy, chances))[2]
    np.testing.assert_allclose(
        jaxrl.occupancy(mdp, policy, 0.9), visits[:, None] * policy, rtol=1e-12
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: jaxrl.solve(envs.Toy(), 0.9), "Use jaxrl.tabulate"),
        (lambda mdp: jaxrl.solve(mdp, 1.5), "between 0 and 1"),
        (lambda mdp: jaxrl.solve(mdp, [0.5, 0.9]), "use jax.vmap"),
        (lambda mdp: jaxrl.solve(mdp, 0.9, horizon=0), "horizon must be at least 1"),
        (lambda mdp: jaxrl.solve(mdp, 0.9, horizon=10**9), "action values"),
        (lambda mdp: jaxrl.solve(mdp, 1, temperature=1), "discount below 1, or a horizon"),
        (
            lambda mdp: jaxrl.evaluate_policy(mdp, [0, 1], 0.9),
            "action 1 in row 1, where it is masked",
        ),
        (lambda mdp: jaxrl.evaluate_policy(mdp, [0, 7], 0.9), "Row 1 of the policy"),
        (lambda mdp: jaxrl.evaluate_policy(mdp, [0, 0, 0], 0.9), "each of the 2 states"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(jaxrl.InputError, match=message):
        call(model("a x b 1 0; a y b 1 0; b x a 1 0"))


@every_planner
@pytest.mark.parametrize(("actions", "branching"), [(12, 13), (13, 12)])
def test_either_side_of_the_unrolling_limit(planner, actions, branching):
    mdp = jaxrl.tabulate(envs.Garnet(20, actions, branching))
    table, best = mdp.to_table(), planner(mdp, 0.9)
    terms = table["probability"] * (table["reward"] + 0.9 * best.values[table["next_state"]])
    backup = terms.groupby([table["state"], table["action"]]).sum().unstack().to_numpy()
    np.testing.assert_allclose(best.values, backup.max(axis=1), rtol=1e-10)
    np.testing.assert_array_equal(best.actions, backup.argmax(axis=1))


@pytest.mark.parametrize("planner", [jaxrl.solve, jaxrl.policy_iteration])
@pytest.mark.parametrize("slip", [None, 0.0])
def test_long_paths_break_no_linear_solve(planner, slip):
    layout = envs.Maze.generate(40, 40).layout
    mdp = jaxrl.tabulate(envs.GridWorld(layout, {}, step_reward=-1, slip=slip))
    best, moves = planner(mdp, 0.9999), -jaxrl.solve(mdp, 1).values
    assert best.converged
    assert abs(best.values + (1 - 0.9999**moves) / 0.0001).max() <= best.error_bound < 1e-6


def test_a_traced_row_at_fault_is_never_hidden():
    def best(chance):
        transitions = jnp.ones((40, 2, 1)).at[7, 0].set(chance) * jnp.eye(40)[:, None]
        mdp = jaxrl.MDP.from_arrays(transitions, 1, layout="state,action,next_state")
        return jaxrl.solve(mdp, 0.5)

    found = jax.vmap(best)(jnp.array([1.0, 2.0]))
    np.testing.assert_allclose(found.start_value, [2, np.nan])
    assert found.converged.tolist() == [True, False]
