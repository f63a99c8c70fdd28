"""Measure the bias and the variance of policy-gradient estimators against the exact gradient.

Each estimate comes from one episode. On a grid, the exact gradient is `jax.grad(expected_return)`.
On the regulator, it is that of the closed form for a Gaussian policy's return.
"""

from collections import OrderedDict  # JAX would sort a plain dict.
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from reporting import expect, finish

import jaxrl
from jaxrl import envs, losses

DISCOUNT, EPISODES, KEY = 0.9, 100_000, jax.random.key(0)
DECAYS = 0, 0.5, 0.8, 0.95


def first_episode(policy: Any, env: Any, key: jax.Array) -> tuple[jaxrl.Transition, jax.Array]:
    """Return some steps, and γᵗ for those of the first episode, or else 0."""
    steps = jaxrl.rollout(policy, env, key, steps=env.time_limit)
    return steps, (steps.done.cumsum() == steps.done) * DISCOUNT ** jnp.arange(env.time_limit)


def score_estimate(policy: Any, steps: jaxrl.Transition, credit: jax.Array) -> jax.Array:
    def loss(policy: Any) -> jax.Array:
        return losses.policy_gradient_loss(losses.log_probs(policy, steps), credit).sum()

    return -jax.grad(loss)(policy).weights


def on_the_grid() -> tuple[Any, Any]:
    env = envs.GridWorld(
        "S..\n.x.\n..G", {"G": 5, "x": -2}, step_reward=-1, slip=0.2, time_limit=100
    )
    mdp, rng = jaxrl.tabulate(env), np.random.default_rng(0)
    policy = jaxrl.BoltzmannPolicy(rng.normal(0, 0.5, (9, 4)))
    values = jaxrl.evaluate_policy(mdp, policy, DISCOUNT).values
    rough = jnp.asarray(values + rng.normal(0, 1, 9))  # A critic that is still learning.

    def estimates(key: jax.Array) -> dict[str, jax.Array]:
        steps, weights = first_episode(policy, env, key)
        returns = jaxrl.discounted_returns(steps.reward, DISCOUNT, steps.done)
        here, ahead = rough[steps.observation], rough[steps.next_observation]
        credits = {
            "whole return": returns[0] * (weights > 0),
            "REINFORCE": weights * returns,
            "with a baseline": weights * (returns - here),
        }
        for decay in DECAYS:
            credits[f"critic, λ={decay}"] = weights * jaxrl.generalised_advantages(
                steps.reward, here, ahead, DISCOUNT, decay, steps.terminated, steps.truncated
            )
        return OrderedDict((n, score_estimate(policy, steps, c)) for n, c in credits.items())

    exact = jax.grad(lambda policy: jaxrl.expected_return(mdp, policy, DISCOUNT, horizon=100))
    return estimates, exact(policy).weights


def on_the_regulator() -> tuple[Any, Any]:
    env, std, noise = envs.Regulator(), 0.5, 0.2
    policy = jaxrl.GaussianPolicy([[-0.3], [-0.6]], std=std, variance="fixed")

    def closed_form(weights: jax.Array) -> jax.Array:
        loop = env.dynamics + env.control @ weights.T
        cost = env.state_cost + weights @ env.action_cost @ weights.T
        covariance, value = jnp.eye(2), 0.0
        for step in range(env.time_limit):
            value -= DISCOUNT**step * (
                jnp.trace(cost @ covariance) + std**2 * env.action_cost.trace()
            )
            covariance = loop @ covariance @ loop.T + std**2 * env.control @ env.control.T
        return value

    def earned(weights: jax.Array, key: jax.Array) -> jax.Array:
        moved = jaxrl.replace(policy, {"weights": weights})
        return jaxrl.episode_returns(moved, env, key, episodes=1, discount=DISCOUNT)[0]

    def estimates(key: jax.Array) -> dict[str, jax.Array]:
        steps, weights = first_episode(policy, env, key)
        returns = jaxrl.discounted_returns(steps.reward, DISCOUNT, steps.done)
        draw = jax.random.normal(jax.random.fold_in(key, 1), (2, 1))
        better, worse = (earned(policy.weights + sign * noise * draw, key) for sign in (1, -1))
        return OrderedDict(
            {
                "REINFORCE": score_estimate(policy, steps, weights * returns),
                "pathwise": jax.grad(earned)(policy.weights, key),
                f"evolution strategy, σ={noise}": (better - worse) / (2 * noise) * draw,
            }
        )

    with jax.default_matmul_precision("highest"):
        return estimates, jax.jit(jax.grad(closed_form))(policy.weights)


biases = {}
figure, axes = plt.subplots(
    2, 2, figsize=(10, 5.5), sharey="row", layout="constrained", height_ratios=[7, 3]
)
for (left, right), place, problem in zip(
    axes, ("grid", "regulator"), (on_the_grid, on_the_regulator), strict=True
):
    estimates, exact = problem()
    keys, length = jax.random.split(KEY, EPISODES), np.linalg.norm(exact)
    drawn = jax.jit(lambda keys, each=estimates: jax.lax.map(each, keys, batch_size=1000))(keys)
    for name, samples in drawn.items():
        samples = np.asarray(samples, float) / length
        bias, variance = np.linalg.norm(samples.mean(0) - exact / length), samples.var(0).sum()
        error, biased = (variance / EPISODES) ** 0.5, name.startswith(("critic", "evolution"))
        found = f"bias {bias:.4f} (standard error {error:.4f}), variance {variance:.1f}"
        if biased:
            biases[name] = bias
            print(f"     {place}, {name}: {found}")
        else:
            expect(f"{place}, {name} is unbiased", bias < 4 * error, found)
        left.barh(name, bias, xerr=error, color="C1" if biased else "C0")
        right.barh(name, variance, color="C1" if biased else "C0")
    left.invert_yaxis()
    left.set(title=f"Bias on the {place}", xlabel="distance of the mean from the exact gradient")
    right.set(
        title=f"Variance on the {place}",
        xlabel="total variance of one episode",
        xscale="log",
        xlim=(1, 5000),
    )
by_decay = np.array([biases[f"critic, λ={decay}"] for decay in DECAYS])
expect("The critic's bias falls as λ rises", (np.diff(by_decay) < 0).all(), str(by_decay.round(3)))
figure.suptitle("Unbiased (blue) and biased (orange) estimators, in units of the gradient's length")
finish(figure)
