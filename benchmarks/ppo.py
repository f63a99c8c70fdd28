"""PPO on CartPole beside rejax, with the same networks and settings.

Each has an actor and a critic of 64 × 64 tanh units and Adam, and takes 4 epochs of 4 minibatches
on every 16 × 128 steps. Neither evaluates while it is timed; the final policies are scored after.
"""

import rejax
from deep import beside_rejax
from timing import on_gpu

from jaxrl import agents

STEPS = 50 * 16 * 128
AGENT = agents.PPO(
    step_size=3e-4,
    discount=0.99,
    environments=16,
    rollout_steps=128,
    epochs=4,
    minibatches=4,
    clip=0.2,
    trace_decay=0.95,
    entropy_weight=0.01,
    max_gradient_norm=0.5,
)
PEER = rejax.PPO.create(
    env="CartPole-v1",
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
    learning_rate=3e-4,
    gamma=0.99,
    num_envs=16,
    num_steps=128,
    num_epochs=4,
    num_minibatches=4,
    clip_eps=0.2,
    gae_lambda=0.95,
    ent_coef=0.01,
    max_grad_norm=0.5,
    total_timesteps=STEPS,
    eval_freq=STEPS,
    skip_initial_evaluation=True,
)

for seeds in (1, 1024) if on_gpu() else (1, 30):
    beside_rejax(AGENT, PEER, seeds, STEPS)
beside_rejax(AGENT, PEER, 1000, 2 * 16 * 128)
