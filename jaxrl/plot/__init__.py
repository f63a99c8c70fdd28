"""Pictures of results and plans. Each function takes and returns matplotlib axes."""

from jaxrl.plot.curves import learning_curves
from jaxrl.plot.graphs import state_graph
from jaxrl.plot.grids import grid_values, sokoban_solution

__all__ = ["grid_values", "learning_curves", "sokoban_solution", "state_graph"]
