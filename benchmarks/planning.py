"""jaxrl's planners beside QuantEcon's: in float64, at one discount and one error in the values."""

from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse
from timing import race

import jaxrl
from jaxrl import envs

DISCOUNT, TOLERANCE = 0.99, 0.01


def slippery_grid(side: int) -> jaxrl.Env:
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return envs.GridWorld(rows, {"G": 0}, step_reward=-1, slip=0.2)


def for_quantecon(mdp: jaxrl.MDP) -> Any:
    """The same model. Its episodes end only on states that go on to pay nothing."""
    table, actions = mdp.to_table(), mdp.action_count
    numbers = {label: number for number, label in enumerate(mdp.action_labels)}
    rows = (table["state"] * actions + table["action"].map(numbers)).to_numpy()
    chances = sparse.csr_matrix((table["probability"], (rows, table["next_state"])))
    rewards = np.bincount(rows, table["probability"] * table["reward"])
    pairs = np.unique(rows)  # Masked actions have none.
    return DiscreteDP(rewards[pairs], chances[pairs], DISCOUNT, *np.divmod(pairs, actions))


def compare(name: str, env: jaxrl.Env, every_method: bool) -> np.ndarray:
    mdp = jaxrl.tabulate(env)
    peer = for_quantecon(mdp)

    def ours(planner: Any) -> Any:
        return lambda: planner(mdp, DISCOUNT, tolerance=TOLERANCE).values

    def theirs(method: str, **options: int) -> Any:
        # QuantEcon's values are within half of its epsilon.
        return lambda: peer.solve(method, epsilon=2 * TOLERANCE, max_iter=10**6, **options).v

    contenders = {"jaxrl solve": ours(jaxrl.solve), "QuantEcon modified, k=20": theirs("mpi")}
    contenders["QuantEcon modified, k=5"] = theirs("mpi", k=5)
    if every_method:  # QuantEcon's policy iteration is left out: its LU factors fill in.
        contenders["jaxrl value iteration"] = ours(jaxrl.value_iteration)
        contenders["QuantEcon value iteration"] = theirs("vi")
        contenders["QuantEcon modified, k=80"] = theirs("mpi", k=80)
    print(f"\n{name}, ", end="")
    timings = race(contenders, rounds=5 if every_method else 1)
    exact = jaxrl.solve(mdp, DISCOUNT, tolerance=1e-7).values
    for label, (first, best, values) in timings.items():
        error = abs(values - exact).max()
        print(f"  {label:<28}{best:>8.4f} s   first call {first:>6.2f} s   error {error:.0e}")
    best = timings["jaxrl solve"].best
    rival = min(timing.best for label, timing in timings.items() if "QuantEcon" in label)
    print(f"  jaxrl is {rival / best:.1f}× QuantEcon's best")
    return np.array([best, rival])


if __name__ == "__main__":
    for name, small, large in (
        ("Random, 100,000 states", envs.Garnet(100_000, 4, 5), envs.Garnet(1_000_000, 4, 5)),
        ("Slippery 300 × 300 grid", slippery_grid(300), slippery_grid(949)),
    ):
        seconds = compare(name, small, every_method=True)
        ours, theirs = compare("Ten times the states", large, every_method=False) / seconds
        print(f"  jaxrl takes {ours:.0f} times as long as before, and QuantEcon {theirs:.0f}")
    for name, env in {
        "Random, 2,000 states of 50 actions": envs.Garnet(2000, 50, 10),
        "Jack's car rental": envs.CarRental(),
        "Forest, 100,000 states": envs.Forest(100_000),
        "RiverSwim, 10,000 states": envs.RiverSwim(10_000),
    }.items():
        compare(name, env, every_method=True)
