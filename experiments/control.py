"""Train each learner on a control task with 32 seeds, and score the final policies."""

from typing import Any

import gymnasium
import jax
import matplotlib.pyplot as plt
import numpy as np
from reporting import expect, finish

import jaxrl
from jaxrl import agents, envs, features, schedules

ANNEALED = agents.PPO(schedules.Linear(0.005, 0, 307_200), discount=0.95)
TILES = agents.Sarsa(0.02, 1, jaxrl.EpsilonGreedy(0), features=features.TileCoding())
SEARCH = agents.EvolutionStrategy(features=features.Scaled())
TASKS = [  # the agent, the environment, the steps, and the median return to reach
    (agents.PPO(), envs.CartPole(), 204_800, 475),
    (agents.PPO(), envs.Acrobot(), 204_800, -100),
    (ANNEALED, envs.Pendulum(), 307_200, -200),
    (agents.DQN(), envs.CartPole(), 240_000, 475),
    (TILES, envs.MountainCar(), 500_000, -130),
    (SEARCH, envs.MountainCarContinuous(), 1_000_000, 90),
    (agents.Reinforce(), envs.CartPole(), 500_000, 475),
    (agents.NaturalPolicyGradient(), envs.CartPole(), 200_000, 475),
    (agents.ActorCritic(), envs.CartPole(), 200_000, 475),
]


def score_on(env: jaxrl.Env) -> Any:
    def score(agent: jaxrl.Agent, state: Any) -> jax.Array:
        policy = agent.policy(state)
        return jaxrl.episode_returns(policy, env, jax.random.key(1), episodes=50).mean()

    return score


def in_gymnasium(policy: jaxrl.Policy, name: str, episodes: int) -> np.ndarray:
    source, act = gymnasium.make(name), jax.jit(lambda key, seen: policy(seen).sample(key))
    keys = jax.random.split(jax.random.key(2), (episodes, source.spec.max_episode_steps))
    returns = np.zeros(episodes)
    for episode in range(episodes):
        seen, _ = source.reset(seed=episode)
        for key in keys[episode]:
            seen, reward, terminated, truncated, _ = source.step(np.asarray(act(key, seen)))
            returns[episode] += reward
            if terminated or truncated:
                break
    return returns


figure, axes = plt.subplots(3, 3, figsize=(11, 8.5), layout="constrained")
for ax, (agent, env, steps, goal) in zip(axes.flat, TASKS, strict=True):
    title = f"{type(agent).__name__} on {type(env).__name__}"
    scores = jaxrl.sweep(agent, env, seeds=32, steps=steps, points=10, metrics=score_on(env))[
        "score"
    ]
    low, median, high = scores.quantile([0.25, 0.5, 0.75], "seed").values
    spread = f"quartiles {low[-1]:.1f} and {high[-1]:.1f}"
    expect(f"{title}, at least {goal}", median[-1] >= goal, f"median {median[-1]:.1f}, {spread}")
    ax.plot(scores["step"] / 1000, median)
    ax.fill_between(scores["step"] / 1000, low, high, alpha=0.2, lw=0)
    ax.axhline(goal, color="black", linestyle="--", linewidth=1)
    ax.set(xlabel="thousands of steps", ylabel="return")
    ax.set_title(title.replace(" on ", "\non "), fontsize="medium")
figure.suptitle("The policy's return over 50 episodes: median and quartiles of 32 seeds")

policy = jaxrl.train(agents.PPO(), envs.Acrobot(), jax.random.key(0), steps=204_800).policy
ours = np.asarray(jaxrl.episode_returns(policy, envs.Acrobot(), jax.random.key(3), episodes=5000))
theirs = in_gymnasium(policy, "Acrobot-v1", 500)
error = np.hypot(*(returns.std() / len(returns) ** 0.5 for returns in (ours, theirs)))
found = f"{theirs.mean():.1f} there and {ours.mean():.1f} here, standard error {error:.1f}"
expect("PPO's Acrobot policy in Gymnasium", abs(ours.mean() - theirs.mean()) < 4 * error, found)
finish(figure)
