"""Built-in environments."""

from functools import partial
from typing import Any

from jaxrl.core.env import Env
from jaxrl.core.registry import Registry
from jaxrl.envs.acrobot import Acrobot
from jaxrl.envs.bandits import Bandit, BernoulliBandit, DriftingBandit, GaussianBandit
from jaxrl.envs.blackjack import Blackjack
from jaxrl.envs.car_rental import CarRental
from jaxrl.envs.cart_pole import CartPole
from jaxrl.envs.chains import DeepSea, MaximisationBias, RandomWalk, RiverSwim
from jaxrl.envs.cliff_walking import CliffWalking
from jaxrl.envs.counterexamples import Baird, ShortCorridor
from jaxrl.envs.driving import Driving
from jaxrl.envs.dyna_mazes import BlockingMaze, ChangingMaze, DynaMaze, ShortcutMaze
from jaxrl.envs.forest import Forest
from jaxrl.envs.frozen_lake import FrozenLake
from jaxrl.envs.gambler import Gambler
from jaxrl.envs.garnet import Garnet
from jaxrl.envs.grid import Grid
from jaxrl.envs.grid_world import GridWorld
from jaxrl.envs.kuhn_poker import KuhnPoker
from jaxrl.envs.matrix_game import MatrixGame
from jaxrl.envs.maze import Maze
from jaxrl.envs.memory_tasks import Tiger, TMaze
from jaxrl.envs.mountain_car import MountainCar, MountainCarContinuous
from jaxrl.envs.pendulum import Pendulum
from jaxrl.envs.pocket_cube import PocketCube
from jaxrl.envs.regulator import Regulator
from jaxrl.envs.shaping import shaped
from jaxrl.envs.sokoban import Sokoban
from jaxrl.envs.supermarket import Supermarket
from jaxrl.envs.taxi import Taxi
from jaxrl.envs.textbook_grids import Grid4x3, Grid4x4, Grid5x5
from jaxrl.envs.tic_tac_toe import TicTacToe
from jaxrl.envs.toy import Toy
from jaxrl.envs.views import blurred, hidden, observed, stacked
from jaxrl.envs.windy_grid import WindyGrid

__all__ = [
    "Acrobot",
    "Baird",
    "Bandit",
    "BernoulliBandit",
    "Blackjack",
    "BlockingMaze",
    "CarRental",
    "CartPole",
    "ChangingMaze",
    "CliffWalking",
    "DeepSea",
    "DriftingBandit",
    "Driving",
    "DynaMaze",
    "Forest",
    "FrozenLake",
    "Gambler",
    "Garnet",
    "GaussianBandit",
    "Grid",
    "Grid4x3",
    "Grid4x4",
    "Grid5x5",
    "GridWorld",
    "KuhnPoker",
    "MatrixGame",
    "MaximisationBias",
    "Maze",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
    "PocketCube",
    "RandomWalk",
    "Regulator",
    "RiverSwim",
    "ShortCorridor",
    "ShortcutMaze",
    "Sokoban",
    "Supermarket",
    "TMaze",
    "Taxi",
    "TicTacToe",
    "Tiger",
    "Toy",
    "WindyGrid",
    "blurred",
    "hidden",
    "make",
    "observed",
    "registry",
    "shaped",
    "stacked",
]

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
        "car-rental": CarRental,
        "forest": Forest,
        "gambler": Gambler,
        "garnet": Garnet,
        "maze": Maze,
        "pocket-cube": PocketCube,
        "sokoban": Sokoban,
        "grid-4x3": Grid4x3,
        "grid-4x4": Grid4x4,
        "grid-5x5": Grid5x5,
        "random-walk": RandomWalk,
        "random-walk-19": partial(RandomWalk, states=19, left_reward=-1),
        "windy-grid": WindyGrid,
        "blackjack": Blackjack,
        "dyna-maze": DynaMaze,
        "blocking-maze": BlockingMaze,
        "shortcut-maze": ShortcutMaze,
        "maximisation-bias": MaximisationBias,
        "river-swim": RiverSwim,
        "deep-sea": DeepSea,
        "supermarket": Supermarket,
        "gaussian-bandit": GaussianBandit,
        "bernoulli-bandit": BernoulliBandit,
        "drifting-bandit": DriftingBandit,
        "short-corridor": ShortCorridor,
        "baird": Baird,
        "mountain-car": MountainCar,
        "mountain-car-continuous": MountainCarContinuous,
        "cart-pole": CartPole,
        "pendulum": Pendulum,
        "acrobot": Acrobot,
        "regulator": Regulator,
        "driving": Driving,
        "tiger": Tiger,
        "t-maze": TMaze,
        "tic-tac-toe": TicTacToe,
        "kuhn-poker": KuhnPoker,
        "matrix-game": MatrixGame,
    },
)


def make(name: str, /, **settings: Any) -> Env:
    """Return the environment that `jaxrl list` calls `name`."""
    return registry.make(name, **settings)
