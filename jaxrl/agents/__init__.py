"""Learners: pytrees of settings with pure methods."""

from functools import partial
from typing import Any

from jaxrl.agents.actor import ActorState, CriticAgent, PolicyAgent
from jaxrl.agents.actor_critic import ActorCritic
from jaxrl.agents.bandits import UCB, ActionValueBandit, GradientBandit, ThompsonSampling
from jaxrl.agents.base import Agent
from jaxrl.agents.bonuses import BonusAgent, CountBonus, Curiosity
from jaxrl.agents.direct import EvolutionStrategy, Pathwise
from jaxrl.agents.double import DoubleQLearning
from jaxrl.agents.dqn import DQN, DQNState
from jaxrl.agents.dyna import DynaQ, DynaQPlus
from jaxrl.agents.estimate import TDState
from jaxrl.agents.exact import ExactGradient, ExactNaturalGradient
from jaxrl.agents.gradient import GradientAgent
from jaxrl.agents.imitation import BehaviourCloning, InverseRL
from jaxrl.agents.independent import Independent
from jaxrl.agents.least_squares import LSTD
from jaxrl.agents.model_based import ModelBased
from jaxrl.agents.multistep import MonteCarloControl, NStepSarsa, SarsaLambda, WatkinsQLambda
from jaxrl.agents.ppo import PPO
from jaxrl.agents.prediction import TD, TDC, MonteCarlo, NStepTD, TDLambda, TrueOnlineTD
from jaxrl.agents.predictor import Predictor
from jaxrl.agents.reinforce import NaturalPolicyGradient, Reinforce
from jaxrl.agents.replay import Replay
from jaxrl.agents.self_play import FictitiousPlay, SelfPlay
from jaxrl.agents.td import ExpectedSarsa, QLearning, Sarsa, TDAgent
from jaxrl.core.registry import Registry
from jaxrl.policies.exploration import Boltzmann, Greedy

__all__ = [
    "DQN",
    "LSTD",
    "PPO",
    "TD",
    "TDC",
    "UCB",
    "ActionValueBandit",
    "ActorCritic",
    "ActorState",
    "Agent",
    "BehaviourCloning",
    "BonusAgent",
    "CountBonus",
    "CriticAgent",
    "Curiosity",
    "DQNState",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "EvolutionStrategy",
    "ExactGradient",
    "ExactNaturalGradient",
    "ExpectedSarsa",
    "FictitiousPlay",
    "GradientAgent",
    "GradientBandit",
    "Independent",
    "InverseRL",
    "ModelBased",
    "MonteCarlo",
    "MonteCarloControl",
    "NStepSarsa",
    "NStepTD",
    "NaturalPolicyGradient",
    "Pathwise",
    "PolicyAgent",
    "Predictor",
    "QLearning",
    "Reinforce",
    "Replay",
    "Sarsa",
    "SarsaLambda",
    "SelfPlay",
    "TDAgent",
    "TDLambda",
    "TDState",
    "ThompsonSampling",
    "TrueOnlineTD",
    "WatkinsQLambda",
    "make",
    "registry",
]

registry: Registry[Agent] = Registry(
    "agent",
    {
        "q-learning": QLearning,
        "sarsa": Sarsa,
        "expected-sarsa": ExpectedSarsa,
        "double-q-learning": DoubleQLearning,
        "n-step-sarsa": NStepSarsa,
        "sarsa-lambda": SarsaLambda,
        "watkins-q-lambda": WatkinsQLambda,
        "monte-carlo-control": MonteCarloControl,
        "dyna-q": DynaQ,
        "dyna-q-plus": DynaQPlus,
        "model-based": ModelBased,
        "count-bonus": CountBonus,
        "curiosity": Curiosity,
        "td": TD,
        "n-step-td": NStepTD,
        "td-lambda": TDLambda,
        "true-online-td": TrueOnlineTD,
        "tdc": TDC,
        "lstd": LSTD,
        "monte-carlo": MonteCarlo,
        "epsilon-greedy-bandit": ActionValueBandit,
        "optimistic-bandit": partial(
            ActionValueBandit, step_size=0.1, exploration=Greedy(), initial_value=5
        ),
        "boltzmann-bandit": partial(ActionValueBandit, exploration=Boltzmann(0.2)),
        "ucb": UCB,
        "gradient-bandit": GradientBandit,
        "thompson-sampling": ThompsonSampling,
        "dqn": DQN,
        "reinforce": Reinforce,
        "actor-critic": ActorCritic,
        "natural-policy-gradient": NaturalPolicyGradient,
        "ppo": PPO,
        "exact-gradient": ExactGradient,
        "exact-natural-gradient": ExactNaturalGradient,
        "pathwise": Pathwise,
        "evolution-strategy": EvolutionStrategy,
        "self-play": SelfPlay,
        "fictitious-play": FictitiousPlay,
        "independent": Independent,
        "behaviour-cloning": BehaviourCloning,
        "inverse-rl": InverseRL,
    },
)


def make(name: str, /, **settings: Any) -> Agent:
    """Return the agent that `jaxrl list` calls `name`."""
    return registry.make(name, **settings)
