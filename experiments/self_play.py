"""Self-play on tic-tac-toe and fictitious play on Kuhn poker, scored by exact best responses."""

from reporting import expect, finish, panels

import jaxrl
from jaxrl import agents, envs

OPTIONS = {"seeds": 32, "metrics": "exploitability", "points": 40}
figure, (left, right) = panels("What a best response gains, 32 seeds", 2)

results = jaxrl.sweep(agents.SelfPlay(), envs.TicTacToe(), steps=2_000_000, **OPTIONS)
last = results["exploitability"][:, -1]
expect(
    "No opponent can beat it, on either side", last.max() == 0, f"{int((last == 0).sum())} of 32"
)
jaxrl.plot.learning_curves(results, "exploitability", ax=left).set_title("SelfPlay on TicTacToe")

results = jaxrl.sweep(agents.FictitiousPlay(), envs.KuhnPoker(), steps=50_000_000, **OPTIONS)
last = results["exploitability"][:, -1]
found = f"mean {last.mean():.4f}, most {last.max():.4f}"
expect("Kuhn poker's exploitability ends under 0.01, with every seed", last.max() < 0.01, found)
jaxrl.plot.learning_curves(results, "exploitability", ax=right).set_title(
    "FictitiousPlay on KuhnPoker"
)
finish(figure)
