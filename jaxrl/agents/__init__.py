"""Learners: pytrees of settings with pure methods."""

from typing import Any

from jaxrl.agents.actor import ActorState, CriticAgent, PolicyAgent
from jaxrl.agents.actor_critic import ActorCritic
from jaxrl.agents.base import Agent
from jaxrl.agents.direct import EvolutionStrategy, Pathwise
from jaxrl.agents.dqn import DQN, DQNState
from jaxrl.agents.exact import ExactGradient, ExactNaturalGradient
from jaxrl.agents.gradient import GradientAgent
from jaxrl.agents.ppo import PPO
from jaxrl.agents.reinforce import NaturalPolicyGradient, Reinforce
from jaxrl.agents.replay import Replay
from jaxrl.agents.td import ExpectedSarsa, QLearning, Sarsa, TDAgent, TDState
from jaxrl.core.registry import Registry

__all__ = [
    "DQN",
    "PPO",
    "ActorCritic",
    "ActorState",
    "Agent",
    "CriticAgent",
    "DQNState",
    "EvolutionStrategy",
    "ExactGradient",
    "ExactNaturalGradient",
    "ExpectedSarsa",
    "GradientAgent",
    "NaturalPolicyGradient",
    "Pathwise",
    "PolicyAgent",
    "QLearning",
    "Reinforce",
    "Replay",
    "Sarsa",
    "TDAgent",
    "TDState",
    "make",
    "registry",
]

registry: Registry[Agent] = Registry(
    "agent",
    {
        "q-learning": QLearning,
        "sarsa": Sarsa,
        "expected-sarsa": ExpectedSarsa,
        "dqn": DQN,
        "reinforce": Reinforce,
        "actor-critic": ActorCritic,
        "natural-policy-gradient": NaturalPolicyGradient,
        "ppo": PPO,
        "exact-gradient": ExactGradient,
        "exact-natural-gradient": ExactNaturalGradient,
        "pathwise": Pathwise,
        "evolution-strategy": EvolutionStrategy,
    },
)


def make(name: str, /, **settings: Any) -> Agent:
    """Return the agent that `jaxrl list` calls `name`."""
    return registry.make(name, **settings)
