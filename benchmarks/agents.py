"""Every agent in a sweep, beside the same agent in plain JAX. Name some to time only those."""

import jax
from rates import heading, plainly, row, sweeping

import jaxrl
from jaxrl import agents, envs, features

MANY, FEW = 1000, 30
BANDITS = agents.ActionValueBandit, agents.UCB, agents.GradientBandit, agents.ThompsonSampling


def ground(agent: jaxrl.Agent) -> tuple[jaxrl.Agent, jaxrl.Env, int]:
    """Return an agent with what it needs, its usual task, and how many runs to time."""
    if isinstance(agent, BANDITS):
        bernoulli = getattr(agent, "likelihood", "") == "bernoulli"
        return agent, envs.BernoulliBandit() if bernoulli else envs.GaussianBandit(), MANY
    if hasattr(agent, "demonstrations"):
        expert = jaxrl.solve(jaxrl.tabulate(env := envs.FrozenLake("8x8")), 0.99).policy
        shown = jaxrl.rollout(expert, env, jax.random.key(0), steps=1000)
        return jaxrl.replace(agent, {"demonstrations": shown}), env, FEW
    if isinstance(agent, agents.SelfPlay | agents.FictitiousPlay):
        return agent, envs.KuhnPoker(), MANY
    if isinstance(agent, agents.Independent):
        return agent, envs.MatrixGame(shows_moves=True), MANY
    if isinstance(agent, agents.Pathwise):
        return agent, envs.Regulator(), FEW
    if isinstance(getattr(agent, "actor", None), jaxrl.RecurrentPolicy):
        return agent, envs.TMaze(), FEW
    if isinstance(getattr(agent, "features", None), features.TileCoding):
        return agent, envs.MountainCar(), MANY
    if isinstance(agent, agents.GradientAgent) and not agent.needs_model:
        return agent, envs.CartPole(), MANY if agent.steps_per_iteration == 1 else FEW
    return agent, envs.Taxi(), FEW if isinstance(agent, agents.LSTD) or agent.needs_model else MANY


learners = {name: agents.make(name) for name in agents.registry} | {
    "thompson-bernoulli": agents.ThompsonSampling("bernoulli"),
    "sarsa-tiles": agents.Sarsa(0.01, features=features.TileCoding()),
    "ppo-recurrent": agents.PPO(actor=jaxrl.RecurrentPolicy(), features=None),
}
heading("Every agent; iterations for those that take no steps")
for name, learner in learners.items():
    agent, env, runs = ground(learner)
    label = f"{name}, {type(env).__name__}, {runs:,} runs"
    row(label, sweeping(agent, env, runs), plainly(agent, env, runs))
