import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import Chain, Corridor, Drift, Fixed, ShortOrLong

import jaxrl
from jaxrl import envs

counter = itertools.count()


class Escapes(ShortOrLong):
    observation_space = jaxrl.Discrete(100)


class Branches(ShortOrLong):
    def step(self, key, state, action):
        return jaxrl.Step(state, 1.0 if state else 0.0, False)


class Impure(Drift):
    def reset(self, key):
        return jnp.zeros(2) + next(counter)


class Shuffled(Drift):
    def reset(self, key):
        return jnp.asarray(np.random.default_rng().normal(size=(500, 2)))[
            jax.random.bits(key) % 500
        ]


class Frozen(Chain):
    gravity: float = jaxrl.field(9.8, static=True)


class Explodes(jaxrl.agents.QLearning):
    def update(self, key, state, transition):
        return super().update(key, state, transition._replace(reward=jnp.nan))


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (Escapes(), "an observation outside the observation space: 190"),
        (Branches(), "uses a traced value as a Python"),
        (Impure(), "different results for the same key"),
        (Shuffled(), "different results for the same key"),
        (Frozen(), "Frozen.gravity is a real number"),
        (Fixed(6), "an action outside the action space: 6"),
        (Fixed(5), "a masked action: 5"),
        (Explodes(), "no longer finite"),
        ("taxi", "Expected an environment"),
    ],
)
def test_check_names_the_fault(thing, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.check(thing)


@pytest.mark.parametrize("thing", [Drift(), Corridor(), jaxrl.TabularPolicy.uniform(envs.Taxi())])
def test_check_accepts_what_is_right(thing):
    assert jaxrl.check(thing) is None
