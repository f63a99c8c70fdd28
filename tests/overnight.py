"""A sweep to stop and to spread over workers. As a script, it takes a store and a pause."""

import sys
import time

import jax

import jaxrl
from jaxrl import agents, envs
from jaxrl.storage.store import Store
from jaxrl.sweeps.tasks import Placed


def size(agent, state):
    return abs(state.action_values.weights).sum()


def sweep(**options):
    """Eight blocks, the last of them short, of arithmetic that rounds."""
    agent = agents.Sarsa(features=jaxrl.features.Identity())
    options = {"seeds": 60, "steps": 600, "points": 3, "metrics": ["return", size]} | options
    return jaxrl.sweep(agent, envs.CartPole(), {"step_size": [0.01, 0.03]}, **options)


if __name__ == "__main__":
    write, run, devices = Store.write, Placed.run, set()
    Store.write = lambda *given: (write(*given), print(flush=True), time.sleep(float(sys.argv[2])))
    Placed.run = lambda *given: (devices.add(jax.device_put(0).device), run(*given))[1]
    sweep(store=sys.argv[1])
    print(len(devices))
