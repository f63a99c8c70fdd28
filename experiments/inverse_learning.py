"""A reward that is learnt from demonstrations still serves when the ground turns slippery."""

import jax
import numpy as np
from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs, features

LAYOUT = """
    S..mm..S
    .xx.m...
    .xx...x.
    S..mm.xG
    .m.xx...
    S..xx..S
"""
DISCOUNT, SLIPS = 0.95, (0.1, 0.3)
ENVS = [
    envs.GridWorld(LAYOUT, {"G": 20, "x": -6, "m": -1}, step_reward=-0.5, slip=slip)
    for slip in SLIPS
]
MODELS = [jaxrl.tabulate(env) for env in ENVS]
TERRAIN = features.Lookup(
    np.stack([ENVS[0].marked(kind) for kind in ("S.", "m", "x", "G")], 1) * 1.0
)
REWARDS = {"linear": TERRAIN, "neural": features.Neural(sizes=(8,), inputs=TERRAIN)}
EXPERTS = [jaxrl.solve(mdp, DISCOUNT) for mdp in MODELS]


def shares(policies: list[jaxrl.Policy]) -> list[float]:
    """The value of a policy for each slip, over that of the expert for it."""
    given = zip(MODELS, policies, EXPERTS, strict=True)
    return [jaxrl.expected_return(mdp, p, DISCOUNT) / best.start_value for mdp, p, best in given]


found: dict[str, list[list[float]]] = {name: [] for name in (*REWARDS, "cloning")}
for seed in range(32):  # Each seed has demonstrations of its own.
    key = jax.random.key(seed)
    shown = jaxrl.rollout(EXPERTS[0].policy, ENVS[0], key, steps=5000)
    for name, reward in REWARDS.items():
        agent = agents.InverseRL(discount=DISCOUNT, demonstrations=shown, features=reward)
        state = jaxrl.train(agent, ENVS[0], key, iterations=2000, points=1, model=MODELS[0]).state
        found[name].append(
            shares([jaxrl.solve(agent.rewarded(state, mdp), DISCOUNT).policy for mdp in MODELS])
        )
    clone = jaxrl.train(
        agents.BehaviourCloning(demonstrations=shown), ENVS[0], key, iterations=500, points=1
    )
    found["cloning"].append(shares([clone.policy] * 2))

figure, axes = panels("Share of the expert's value, from demonstrations at slip 0.1; 32 seeds", 2)
for column, (slip, ax) in enumerate(zip(SLIPS, axes, strict=True)):
    for place, (name, rows) in enumerate(found.items()):
        earned = np.array(rows)[:, column]
        ax.plot(place + np.linspace(-0.2, 0.2, 32), earned, ".")
        if name in REWARDS:
            text = f"mean {earned.mean():.4f}, least {earned.min():.4f}"
            expect(f"At slip {slip}, the {name} reward earns 99%", earned.min() >= 0.99, text)
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(
        title=f"slip {slip}",
        xticks=range(3),
        xticklabels=["linear reward", "neural reward", "cloning"],
    )
finish(figure)
