"""Tiny environments and agents, each of which isolates one behaviour."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas
import xarray

import jaxrl

KEY = jax.random.key(0)


class Loop(jaxrl.FiniteEnv):
    """One state, which pays for ever."""

    reward: float = jaxrl.field(1.0)
    time_limit: int | None = jaxrl.field(None, static=True)
    observation_space = jaxrl.Discrete(1)
    action_space = jaxrl.Discrete(1)

    def starts(self):
        return jaxrl.Starts([0])

    def outcomes(self, state, action):
        return jaxrl.Outcomes(1.0, state, self.reward)


class Chain(jaxrl.FiniteEnv):
    """0 → 1 → 2 → 3, paying 1 a step, and ending at 3."""

    time_limit: int | None = jaxrl.field(None, static=True)
    observation_space = jaxrl.Discrete(4)
    action_space = jaxrl.Discrete(1)

    def starts(self):
        return jaxrl.Starts([0])

    def outcomes(self, state, action):
        return jaxrl.Outcomes(1.0, jnp.minimum(state + 1, 3), 1.0, state >= 2)


class ShortOrLong(jaxrl.Env):
    """Episodes of length and return 10 or 190, equally often."""

    observation_space = jaxrl.Discrete(191)
    action_space = jaxrl.Discrete(1)

    def reset(self, key):
        return jnp.where(jax.random.bernoulli(key), 10, 190)

    def step(self, key, state, action):
        return jaxrl.Step(state - 1, 1.0, state == 1)


class Corridor(jaxrl.FiniteEnv):
    """A structured state: fetch the key at the left end, then leave at the right end."""

    slip: float = jaxrl.field(0.0)
    observation_space = jaxrl.Box(0, 3, (2,), np.int32)
    action_space = jaxrl.Discrete(2)

    def starts(self):
        return jaxrl.Starts({"place": np.array([2]), "key": np.array([False])})

    def outcomes(self, state, action):
        place = jnp.clip(state["place"] + jnp.array([1, -1]) * (2 * action - 1), 0, 3)
        key = state["key"] | (place == 0)
        chances = jnp.stack([1 - self.slip, self.slip])
        return jaxrl.Outcomes(chances, {"place": place, "key": key}, -1.0, key & (place == 3))

    def observe(self, state):
        return jnp.stack([state["place"], state["key"].astype(state["place"].dtype)])


class Drift(jaxrl.Env):
    """Continuous observations."""

    observation_space = jaxrl.Box(-np.inf, np.inf, (2,))
    action_space = jaxrl.Discrete(2)

    def reset(self, key):
        return jnp.zeros(2)

    def step(self, key, state, action):
        return jaxrl.Step(state + jax.random.normal(key, (2,)), state[0], False)


class Fixed(jaxrl.Agent):
    """Always takes one action, and learns nothing."""

    action: int = jaxrl.field(0, static=True)

    def init(self, key, env):
        return jnp.zeros((env.observation_space.n, env.action_space.n))

    def act(self, key, state, observation, mask):
        return state, self.action

    def update(self, key, state, transition):
        return state

    def policy(self, state):
        return jaxrl.TabularPolicy(state.at[:, self.action].set(1))


def model(text, **options):
    """Return the MDP of outcomes written as "state action next probability reward; …"."""
    rows = [row.split() for row in text.split(";")]
    columns = ["state", "action", "next_state", "probability", "reward"]
    table = pandas.DataFrame(rows, columns=columns).astype({"probability": float, "reward": float})
    return jaxrl.MDP.from_table(table, **options)


def scored(scores, dimensions=("agent",)):
    """Return results with one point, in which a score of NaN is a run that diverged."""
    scores = xarray.DataArray(
        np.array(scores, float)[..., None], dims=(*dimensions, "seed", "step")
    )
    variables = {
        "score": scores,
        "episodes": xarray.ones_like(scores),
        "diverged": scores[..., 0].isnull(),
    }
    return xarray.Dataset(variables, {name: range(size) for name, size in scores.sizes.items()})


@jax.jit
def learn_from(agent, env, steps):
    """Return an agent's state after some given transitions."""

    def update(state, given):
        return agent.update(given[0], state, given[1]), None

    given = jax.random.split(KEY, len(steps.reward)), steps
    return jax.lax.scan(update, agent.init(KEY, env), given)[0]
