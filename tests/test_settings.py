import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import agents, envs, schedules


def test_numbers_are_stored_exactly_and_alike():
    for number in (1, 1.0, np.float32(1), jax.numpy.ones(())):
        assert type(agents.QLearning(step_size=number).step_size) is np.float64
    assert agents.QLearning(discount=0.99999).discount == 0.99999


def test_replace_changes_a_copy():
    agent = agents.Sarsa(exploration=jaxrl.EpsilonGreedy(schedules.Linear(1, 0.1)))
    changed = jaxrl.replace(agent, {"exploration.epsilon.end": 0.2, "discount": 0.5})
    assert (changed.exploration.epsilon.end, changed.discount) == (0.2, 0.5)
    assert agent.exploration.epsilon.end == 0.1
    assert jaxrl.replace(envs.GridWorld(), {"rewards.G": 3}).rewards == {"G": 3}


def test_replace_keeps_derived_values_fresh():
    class Cart(jaxrl.EpsilonGreedy):
        mass: float = jaxrl.field(1.0)
        weight: float = jaxrl.field(1.0)

        def __init__(self, mass):
            self.mass, self.weight = mass, 10 * mass

    assert jaxrl.replace(Cart(1), {"mass": 2}).weight == 20
    assert jaxrl.replace(Cart(1), {"mass": 2, "epsilon": 0}).weight == 20
    with pytest.raises(jaxrl.InputError, match="epsilon must be between"):
        jaxrl.replace(Cart(1), {"epsilon": 2})


def test_replace_undoes_no_earlier_change():
    richer = jaxrl.replace(envs.Grid4x3(), {"rewards.G": 2})
    assert jaxrl.replace(richer, {"slip": 0.1}).rewards == {"G": 2, "X": -1}
    assert jaxrl.replace(envs.FrozenLake(), {"layout": "8x8"}).time_limit == 200
    assert jaxrl.replace(envs.FrozenLake(time_limit=100), {"layout": "8x8"}).time_limit == 100


def test_tracers_pass():
    assert jax.grad(lambda x: 3 * jaxrl.replace(agents.Sarsa(), {"discount": x}).discount)(2.0) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"epsilon": 0.1},
            'QLearning has no setting "epsilon". Did you mean "exploration.epsilon"',
        ),
        ({"stepsize": 0.1}, 'Did you mean "step_size"'),
        ({"discount": 1.5}, "discount must be between 0 and 1, not 1.5"),
        ({"step_size": float("nan")}, "step_size must be a finite number, not nan"),
        ({"step_size": "0.1"}, "step_size must be a number"),
        ({"step_size": schedules.Linear(1, -1)}, "step_size must be at least 0"),
        ({"discount": schedules.Linear()}, "discount must be a number"),
        ({"exploration": 0.1}, "exploration must be a rule"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(jaxrl.InputError, match=message):
        agents.QLearning(**changes)
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.replace(agents.QLearning(), changes)


def test_imports_are_lazy_and_leave_no_trace():
    script = """
import os, sys
import jaxrl.cli
assert "jax" not in sys.modules
import jax
before = dict(os.environ), dict(jax.config.values)
import jaxrl
jaxrl.train, jaxrl.sweep, jaxrl.check, jaxrl.envs, jaxrl.agents
assert dict(os.environ) == before[0] and before[1].items() <= jax.config.values.items()
assert not jax.live_arrays()
jaxrl.train(jaxrl.agents.Sarsa(), jaxrl.envs.Toy(), jax.random.key(0), steps=10, metrics="regret")
assert not {"pandas", "xarray", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
