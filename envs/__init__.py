"""Built-in environments."""

from functools import partial
from typing import Any

from jaxrl.core.env import Env
from jaxrl.core.registry import Registry
from jaxrl.envs.cliff_walking import CliffWalking
from jaxrl.envs.frozen_lake import FrozenLake
from jaxrl.envs.grid import Grid
from jaxrl.envs.grid_world import GridWorld
from jaxrl.envs.taxi import Taxi
from jaxrl.envs.toy import Toy

__all__ = ["CliffWalking", "FrozenLake", "Grid", "GridWorld", "Taxi", "Toy", "make", "registry"]

registry: Registry[Env] = Registry(
    "environment",
    {
        "toy": Toy,
        "grid-world": GridWorld,
        "taxi": Taxi,
        "frozen-lake": FrozenLake,
        "frozen-lake-8x8": partial(FrozenLake, layout="8x8"),
        "cliff-walking": CliffWalking,
        "cliff-walking-slippery": partial(CliffWalking, slip=2 / 3),
    },
)


def make(name: str, /, **settings: Any) -> Env:
    """Return the environment that `jaxrl list` calls `name`."""
    return registry.make(name, **settings)
