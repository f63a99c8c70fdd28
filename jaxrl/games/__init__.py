"""Games as environments, and their exact solutions."""

from jaxrl.games.opponents import against
from jaxrl.games.solving import Strategy, best_response, exploitability, minimax

__all__ = ["Strategy", "against", "best_response", "exploitability", "minimax"]
