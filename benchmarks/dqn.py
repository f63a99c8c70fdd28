"""DQN on CartPole beside rejax, with the same networks and settings.

Each has 64 × 64 tanh units, Adam and the double estimate, and makes one update of 128 transitions
for every 16 steps. Neither evaluates while it is timed; the final policies are scored after.
"""

import rejax
from deep import beside_rejax
from timing import on_gpu

import jaxrl
from jaxrl import agents, schedules

STEPS = 64_000
AGENT = agents.DQN(
    step_size=1e-3,
    discount=0.99,
    exploration=jaxrl.EpsilonGreedy(schedules.Linear(1, 0.05, STEPS // 4)),
    environments=16,
    capacity=10_000,
    batch_size=128,
    warm_up=1000,
    target_period=1,
    target_rate=0.05,
    max_gradient_norm=1,
)
PEER = rejax.DQN.create(
    env="CartPole-v1",
    agent_kwargs={"activation": "tanh"},
    learning_rate=1e-3,
    gamma=0.99,
    eps_start=1,
    eps_end=0.05,
    exploration_fraction=0.25,
    num_envs=16,
    num_epochs=1,
    buffer_size=10_000,
    batch_size=128,
    fill_buffer=1000,
    target_update_freq=1,
    polyak=0.95,
    max_grad_norm=1,
    ddqn=True,
    total_timesteps=STEPS,
    eval_freq=STEPS,
    skip_initial_evaluation=True,
)

for seeds in (1, 1024) if on_gpu() else (1, 30):
    beside_rejax(AGENT, PEER, seeds, STEPS)
beside_rejax(AGENT, PEER, 1000, 4000)
