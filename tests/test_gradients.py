import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from probes import Corridor, Loop, model

import jaxrl
from jaxrl import envs

LAYOUT = "state,action,next_state"


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd])
def test_an_early_stop_does_not_cut_the_gradient(derivative):
    def value(reward):
        return jaxrl.value_iteration(jaxrl.tabulate(Loop(reward)), 0.99).start_value

    assert derivative(value)(0.0) == pytest.approx(100, rel=1e-4)


@pytest.mark.parametrize("ties", [2, 3])
def test_tied_actions_share_the_gradient(ties):
    mdp = model(";".join(f"a {action} a 1 0" for action in range(ties)))
    gradient = jax.grad(lambda rewards: jaxrl.solve(mdp.with_rewards(rewards), 0.99).start_value)
    np.testing.assert_allclose(gradient(jnp.ones((1, ties))), 100 / ties, rtol=1e-4)


def test_the_hessian_by_the_discount():
    mdp = jaxrl.tabulate(Loop())
    second = jax.hessian(lambda discount: jaxrl.policy_iteration(mdp, discount).start_value)
    assert second(0.5) == pytest.approx(2 / 0.5**3)


def test_the_policy_gradient_of_wide_rows_is_that_of_a_dense_solve():
    generator = np.random.default_rng(0)
    chances, rewards = generator.dirichlet(np.ones(15), (15, 2)), generator.normal(size=(15, 2))
    mdp = jaxrl.MDP.from_arrays(chances, rewards, layout=LAYOUT)

    def planned(logits):
        return jaxrl.expected_return(mdp, jaxrl.TabularPolicy(jax.nn.softmax(logits)), 0.9)

    def solved(logits):
        policy = jax.nn.softmax(logits)
        matrix = jnp.eye(15) - 0.9 * jnp.einsum("sa,san->sn", policy, chances)
        return jnp.linalg.solve(matrix, (policy * rewards).sum(axis=1))[0]

    logits = generator.normal(size=(15, 2))
    found, known = (jax.jit(jax.grad(function))(logits) for function in (planned, solved))
    np.testing.assert_allclose(found, known, atol=1e-5)


def arrays(logits, rewards):
    return jaxrl.MDP.from_arrays(jax.nn.softmax(logits), rewards, layout=LAYOUT, terminal=[3])


@pytest.mark.parametrize(
    ("outcome", "order"),
    [
        (lambda mdp, policy, x: jaxrl.solve(mdp, x).action_values[:3], 1),
        (lambda mdp, policy, x: jaxrl.solve(mdp, 1).values, 1),
        (lambda mdp, policy, x: jaxrl.value_iteration(mdp, x, temperature=x).values, 2),
        (
            lambda mdp, policy, x: (
                jaxrl.solve(mdp, x, horizon=3, temperature=x).policy.probabilities
            ),
            1,
        ),
        (lambda mdp, policy, x: jaxrl.expected_return(mdp, policy, x), 1),
        (lambda mdp, policy, x: jaxrl.expected_return(mdp, policy, 1), 1),
        (lambda mdp, policy, x: jaxrl.occupancy(mdp, policy, x), 1),
    ],
)
def test_against_finite_differences(outcome, order):
    @jax.jit
    def function(logits, rewards, preferences, number):
        return outcome(
            arrays(logits, rewards), jaxrl.TabularPolicy(jax.nn.softmax(preferences)), number
        )

    generator = np.random.default_rng(0)
    given = *(generator.normal(size=shape) for shape in ((4, 2, 4), (4, 2), (4, 2))), 0.8
    with jax.enable_x64(True):
        check_grads(function, given, order, modes=["fwd", "rev"] if order == 1 else ["rev"])


@pytest.mark.parametrize("make", [Corridor, lambda slip: envs.CliffWalking(slip=slip)])
def test_the_gradient_by_an_environment_parameter(make):
    def value(slip):
        return jaxrl.solve(jaxrl.tabulate(make(slip), like=still), 1).start_value

    still = jaxrl.tabulate(make(0.0))
    assert jax.grad(value)(0.1) == pytest.approx(
        (value(0.1 + 1e-6) - value(0.1 - 1e-6)) / 2e-6, 1e-4
    )


def test_a_dead_end_spoils_no_other_gradient():
    mdp = model("a go a 0.5 -1; a go end 0.5 -1; a trap b 1 0; b go b 1 -1")
    gradient = jax.grad(lambda rewards: jaxrl.solve(mdp.with_rewards(rewards), 1).start_value)
    np.testing.assert_allclose(gradient(-jnp.ones((3, 2))), [[2, 0], [0, 0], [0, 0]])


def test_memory_does_not_grow_with_iterations():
    mdp = jaxrl.tabulate(envs.FrozenLake())
    pullback = jax.vjp(lambda discount: jaxrl.value_iteration(mdp, discount).values, 0.99)[1]
    assert max(leaf.size for leaf in jax.tree.leaves(pullback)) <= 16 * 4 * 3
