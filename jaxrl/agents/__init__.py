"""Learners: pytrees of settings with pure methods."""

from typing import Any

from jaxrl.agents.base import Agent
from jaxrl.agents.td import ExpectedSarsa, QLearning, Sarsa, TDAgent, TDState
from jaxrl.core.registry import Registry

__all__ = ["Agent", "ExpectedSarsa", "QLearning", "Sarsa", "TDAgent", "TDState", "make", "registry"]

registry: Registry[Agent] = Registry(
    "agent", {"q-learning": QLearning, "sarsa": Sarsa, "expected-sarsa": ExpectedSarsa}
)


def make(name: str, /, **settings: Any) -> Agent:
    """Return the agent that `jaxrl list` calls `name`."""
    return registry.make(name, **settings)
