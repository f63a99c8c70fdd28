"""PPO on ViZDoom from pixels and on an Atari game from its memory, through the Gymnasium bridge."""

import ale_py
import gymnasium
import jax
import numpy as np
import vizdoom.gymnasium_wrapper  # noqa: F401  It registers the games.
from gymnasium import spaces, wrappers
from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, bridges

gymnasium.register_envs(ale_py)


def doom() -> gymnasium.Env:
    def shrink(seen: dict[str, np.ndarray]) -> np.ndarray:
        band = seen["screen"][100:140].mean(axis=-1).reshape(5, 8, 40, 8).mean(axis=(1, 3))
        return np.float32((band - band.mean(axis=1, keepdims=True)) / 32)

    env = gymnasium.make("VizdoomBasic-v1", frame_skip=4)
    env = wrappers.TransformObservation(env, shrink, spaces.Box(-8, 8, (5, 40)))
    return wrappers.TransformReward(env, lambda reward: reward / 100)


def freeway() -> gymnasium.Env:
    env = gymnasium.make("ALE/Freeway-v5", obs_type="ram", frameskip=16)
    return wrappers.TransformObservation(
        env, lambda ram: np.float32(ram / 255), spaces.Box(0, 1, (128,))
    )


agent, key = agents.PPO(environments=4, entropy_weight=0.01), jax.random.key(0)
figure, axes = panels("PPO through the Gymnasium bridge, 2 seeds", 2)
for ax, (name, make) in zip(
    axes, {"ViZDoom Basic": doom, "Atari Freeway": freeway}.items(), strict=True
):
    env = bridges.from_gymnasium(make)
    results = jaxrl.sweep(
        agent, env, seeds=2, steps=20_480, points=10, metrics=("return", "reward")
    )
    chance = jaxrl.rollout(jaxrl.RandomPolicy.init(key, env), env, key, steps=2048)
    random = chance.reward.sum() / chance.done.sum()
    learnt = results["return"][:, -1].values
    expect(
        f"{name}: each seed beats random play",
        (learnt > random + 0.5).all(),
        f"{learnt} against {random:.2f}",
    )
    jaxrl.plot.learning_curves(results, optimum=False, ax=ax).set_title(name)
    ax.axhline(random, color="grey", linestyle=":", label="random play")
    ax.legend(frameon=False)
finish(figure)
