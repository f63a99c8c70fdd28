"""Pictures of results, plans and rollouts. Each function takes and returns matplotlib axes."""

from jaxrl.plot.animation import animate
from jaxrl.plot.graphs import state_graph
from jaxrl.plot.grids import grid_values, sokoban_solution
from jaxrl.plot.learning import learning_curves
from jaxrl.plot.settings import heat_map, sensitivity
from jaxrl.plot.surfaces import value_surface

__all__ = [
    "animate",
    "grid_values",
    "heat_map",
    "learning_curves",
    "sensitivity",
    "sokoban_solution",
    "state_graph",
    "value_surface",
]
