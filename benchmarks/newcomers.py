"""An agent and an environment as one would first write them, in plain JAX with no tuning."""

from typing import Any

import jax
import jax.numpy as jnp

import jaxrl


class FirstAgent(jaxrl.Agent):
    """ε-greedy Q-learning on a bare array."""

    step_size: float = jaxrl.field(0.1)

    def init(self, key: jax.Array, env: Any) -> Any:
        return jnp.zeros((env.observation_space.n, env.action_space.n))

    def act(self, key: jax.Array, q: Any, observation: Any, mask: Any) -> Any:
        coin_key, action_key = jax.random.split(key)
        any_action = jax.random.randint(action_key, (), 0, q.shape[1])
        return q, jnp.where(jax.random.uniform(coin_key) < 0.1, any_action, q[observation].argmax())

    def update(self, key: jax.Array, q: Any, step: jaxrl.Transition) -> Any:
        target = step.reward + 0.99 * (1 - step.terminated) * q[step.next_observation].max()
        place = step.observation, step.action
        return q.at[place].set(q[place] + self.step_size * (target - q[place]))

    def policy(self, q: Any) -> jaxrl.Policy:
        return jaxrl.TabularPolicy(jax.nn.one_hot(q.argmax(axis=1), q.shape[1]))


class FirstEnv(jaxrl.Env):
    """Order stock, and sell what a random demand takes."""

    observation_space = jaxrl.Discrete(50)
    action_space = jaxrl.Discrete(5)
    time_limit = 100

    def reset(self, key: jax.Array) -> Any:
        return jax.random.randint(key, (), 0, 50)

    def step(self, key: jax.Array, state: Any, action: Any) -> jaxrl.Step:
        demand = jax.random.categorical(key, jnp.log(jnp.array([0.1, 0.2, 0.4, 0.2, 0.1])))
        sold = jnp.minimum(state, demand)
        stock = jnp.minimum(state - sold + action, 49)
        return jaxrl.Step(stock, 2.0 * sold - action - 0.05 * stock, False)
