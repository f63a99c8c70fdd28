"""PPO against a random opponent at pgx's Connect Four."""

import jax
import numpy as np
from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, bridges, games

ENV = games.against(bridges.from_pgx("connect_four", time_limit=21))
results = jaxrl.sweep(agents.PPO(), ENV, seeds=32, steps=120_000, points=20, keep="policy")
returns = (
    jaxrl.episode_returns(p, ENV, jax.random.key(1), episodes=2000)
    for p in results["policy"].values
)
wins = np.array([(earned > 0).mean() for earned in returns])
found = f"mean {wins.mean():.3f}, least {wins.min():.3f}"
expect("PPO wins 90% of its games, with every seed", wins.min() >= 0.9, found)
figure, [ax] = panels("PPO against random play at Connect Four, on both sides, 32 seeds")
jaxrl.plot.learning_curves(results, ax=ax)
finish(figure)
