"""Every agent's rate in a sweep, beside Q-learning's; and whether it falls on a larger problem.

Name some agents on the command line to time only those.
"""

import sys
import time

import jaxrl
from jaxrl import agents, envs

RUNS, SECONDS = 128, 0.15
ON_BANDITS = agents.ActionValueBandit, agents.UCB, agents.GradientBandit, agents.ThompsonSampling


def rate(agent: jaxrl.Agent, env: jaxrl.Env, runs: int = RUNS) -> float:
    """Return steps, or else iterations, a second. What a sweep costs to start is subtracted."""

    def timed(iterations: int) -> tuple[float, int]:
        began = time.perf_counter()
        found = jaxrl.sweep(agent, env, seeds=runs, iterations=iterations, points=1, progress=False)
        return time.perf_counter() - began, int(found["steps"].sum()) or runs * iterations

    timed(1)
    (start, few), iterations = min(timed(1) for _ in range(2)), 2
    while (taken := timed(iterations)[0] - start) < (enough := max(SECONDS, 2 * start)):
        iterations = int(iterations * min(1.5 * enough / max(taken, 1e-3), 30)) + 1
    seconds, many = min(timed(iterations) for _ in range(2))
    return (many - few) / (seconds - start)


def ground(agent: jaxrl.Agent) -> tuple[jaxrl.Env, int]:
    """Return an agent's usual task, and how many runs to time."""
    if isinstance(agent, ON_BANDITS):
        bernoulli = getattr(agent, "likelihood", "") == "bernoulli"
        return envs.BernoulliBandit() if bernoulli else envs.GaussianBandit(), RUNS
    if isinstance(agent, agents.Pathwise):
        return envs.Regulator(), 16
    if isinstance(agent, agents.GradientAgent) and not agent.needs_model:
        return envs.CartPole(), RUNS if agent.steps_per_iteration == 1 else 16
    return envs.Taxi(), 16 if isinstance(agent, agents.LSTD) or agent.needs_model else RUNS


def growth(agent: jaxrl.Agent, env: jaxrl.Env) -> str:
    """Return how many times as long a step takes with 100 times the table or the time limit."""
    if not isinstance(env, envs.Taxi) or agent.needs_model:
        return ""
    # The same few cells are in reach in both, so that the cache does not count.
    rows = 10 if isinstance(agent, agents.LSTD) else 100
    small, large = (
        envs.GridWorld(["S......G", *["#" * 8] * n], time_limit=200)
        for n in (rows // 10, 10 * rows)
    )
    found = f"{(base := rate(agent, small, 2)) / rate(agent, large, 2):.1f}×"
    if agent.steps_per_iteration is None:
        patient = jaxrl.replace(small, {"time_limit": 20_000})
        found += f", time limit {base / rate(agent, patient, 2):.1f}×"
    return found


if __name__ == "__main__":
    learners = {name: agents.make(name) for name in agents.registry}
    learners["thompson-bernoulli"] = agents.ThompsonSampling("bernoulli")
    print(f"{'':<24}{'on':<16}{'M steps/s':>10}{'Q-learning is':>15}  100 times the table")
    for name in sys.argv[1:] or learners:
        env, runs = ground(agent := learners[name])
        own, reference = rate(agent, env, runs), rate(agents.QLearning(), envs.Taxi())
        print(
            f"{name:<24}{type(env).__name__:<16}{own / 1e6:>10.3g}{reference / own:>14.1f}×  "
            f"{growth(agent, env)}",
            flush=True,
        )
