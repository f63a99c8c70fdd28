"""Policies that are linear in features, for `jax.grad` and optax to take as they are."""

import abc
import math
from typing import Any, Literal, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.constants import Constant, constant_field
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.keys import branches
from jaxrl.core.precision import is_traced
from jaxrl.core.settings import choice_field, flag_field, replace
from jaxrl.core.spaces import Box, Discrete, Space
from jaxrl.features.base import Features, SparseFeatures, features_field
from jaxrl.features.heads import affine, first_weights, weights_field
from jaxrl.features.plain import Identity, OneHot, usual_features
from jaxrl.policies.base import Policy
from jaxrl.policies.continuous import Deterministic, Gaussian, SquashedGaussian, squash
from jaxrl.policies.distributions import Categorical
from jaxrl.policies.exploration import Boltzmann


class FeaturePolicy(Policy):
    """Acts on φ(observation)ᵀ `weights` + `bias`.

    Make one with `init`, or from weights that you have. One without weights describes the policy
    that an agent is to build for each run.

    Attributes:
        weights: float[features, ...], ending in an action's shape, or an entry for each action.
        bias: Or None for none. `init` leaves it out for sparse features, which span a constant.
        features: φ. By default, `OneHot` of finitely many observations, and otherwise `Identity`.
    """

    weights: Any = weights_field()
    bias: Any = weights_field()
    features: Features | None = features_field()

    def build(self, key: Array, env: Env) -> Self:
        shown, outputs = env.observation_space, self._output_shape(env)
        features_key, weights_key = branches(key, 2)
        features = (self.features or usual_features(shown)).build(features_key, shown)
        if self.weights is not None:
            if (wanted := (features.size(shown), *outputs)) != self.weights.shape:
                raise InputError(
                    f"With {type(features).__name__} features on {type(env).__name__}, the weights "
                    f"must have shape {wanted}, not {self.weights.shape}."
                )
            return replace(self, {"features": features, **self._from_actions(env)})
        built = {"weights": first_weights(weights_key, features, shown, outputs)}
        if self.bias is None and not isinstance(features, SparseFeatures):
            built["bias"] = jnp.zeros(outputs)
        return replace(self, {"features": features, **built, **self._from_actions(env)})

    def outputs(self, observation: Array) -> Array:
        """Return φ(observation)ᵀ `weights` + `bias`."""
        return affine(self._features(observation), self.weights, self.bias, observation)

    def _features(self, observation: Array) -> Features:
        if self.weights is None:
            name = type(self).__name__
            raise InputError(f"This {name} has no weights yet. Use {name}.init(key, env).")
        numbered = jnp.ndim(observation) == 0 and jnp.asarray(observation).dtype.kind in "iu"
        return self.features or (OneHot(Discrete(len(self.weights))) if numbered else Identity())

    @abc.abstractmethod
    def _output_shape(self, env: Env) -> tuple[int, ...]:
        """Return the shape of `outputs`, or refuse this kind of action."""

    def _from_actions(self, env: Env) -> dict[str, Any]:
        """Return the further settings that a policy takes from the action space."""
        return {}

    def _refuse(self, env: Env, needed: type[Space], instead: str) -> InputError:
        return InputError(
            f"{type(self).__name__} needs {needed.__name__} actions, but those of "
            f"{type(env).__name__} are {type(env.action_space).__name__}. Use {instead}."
        )


class BoltzmannPolicy(FeaturePolicy):
    """Takes each allowed action in proportion to exp(its output / `temperature`).

    Attributes:
        temperature: It is not trained. At 0 the policy is greedy.
    """

    temperature: Constant = constant_field(1.0, minimum=0, kw_only=True)

    def __call__(self, observation: Array, mask: Array | None = None) -> Categorical:
        return Boltzmann(self.temperature.value)(self.outputs(observation), mask)

    def _output_shape(self, env: Env) -> tuple[int, ...]:
        if not isinstance(env.action_space, Discrete):
            raise self._refuse(env, Discrete, "GaussianPolicy or LinearPolicy")
        return (env.action_space.n,)


class ContinuousPolicy(FeaturePolicy):
    """A policy whose outputs have the shape of an action.

    Attributes:
        squash: Whether tanh takes the action into the box between `low` and `high`.
        low, high: `init` and agents take them from the action space. Until then, −1 and 1.
    """

    squash: bool = flag_field(False, kw_only=True)
    low: Constant | None = constant_field(kw_only=True)
    high: Constant | None = constant_field(kw_only=True)

    def __check_init__(self) -> None:
        if not self.squash and (self.low or self.high):
            raise InputError(
                "low and high are the bounds to squash into, so they need squash=True."
            )
        if self.weights is not None and not is_traced(bounds := self.bounds):
            for bound in bounds:
                if np.ndim(bound) and np.shape(bound) != (
                    shape := self.weights.shape[-bound.ndim :]
                ):
                    raise InputError(f"A bound must have shape {shape}, not {np.shape(bound)}.")
            if np.any(bounds[0] >= bounds[1]):
                raise InputError(f"Squashing needs low < high, not {bounds[0]} and {bounds[1]}.")

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The least and the greatest squashed action."""
        return self.low.value if self.low else -1.0, self.high.value if self.high else 1.0

    def _output_shape(self, env: Env) -> tuple[int, ...]:
        if not isinstance(env.action_space, Box) or env.action_space.dtype.kind != "f":
            raise self._refuse(env, Box, "BoltzmannPolicy")
        return env.action_space.shape

    def _from_actions(self, env: Env) -> dict[str, Any]:
        actions: Any = env.action_space
        if not self.squash:
            return {}
        if not (self.low and self.high) and not actions.is_bounded:
            raise InputError(
                f"The actions of {type(env).__name__} have no finite bounds to squash into. Give "
                "low= and high=, or squash=False."
            )
        return {"low": self.low or actions.low, "high": self.high or actions.high}


class LinearPolicy(ContinuousPolicy):
    """Takes its outputs as the action, squashed if that is asked for."""

    def __call__(self, observation: Array, mask: Array | None = None) -> Deterministic:
        action = self.outputs(observation)
        return Deterministic(squash(action, *self.bounds) if self.squash else action)


class GaussianPolicy(ContinuousPolicy):
    """Draws the action from a Gaussian around its outputs, squashed if that is asked for.

    The standard deviation is `std` × exp(φ(observation)ᵀ `std_weights` + `std_bias`).

    Attributes:
        std: Where the standard deviation starts. It is not trained.
        variance: "fixed" has neither of the other two, "learned" has `std_bias`, and
            "state-dependent" has both. They start at 0.
    """

    std: Constant = constant_field(1.0, minimum=0, kw_only=True)
    variance: Literal["learned", "fixed", "state-dependent"] = choice_field(
        "learned", "fixed", "state-dependent", kw_only=True
    )
    std_weights: Any = weights_field(kw_only=True)
    std_bias: Any = weights_field(kw_only=True)

    def __post_init__(self) -> None:
        shape = np.shape(self.weights)
        for name, wanted, used in (
            ("std_bias", shape[1:], self.variance != "fixed"),
            ("std_weights", shape, self.variance == "state-dependent"),
        ):
            given = getattr(self, name)
            if given is not None and not used:
                raise InputError(f"A {self.variance} variance has no {name}.")
            if self.weights is not None and np.shape(given) not in ((), wanted):
                raise InputError(f"{name} must have shape {wanted}, not {np.shape(given)}.")
            if given is None and used and self.weights is not None:
                setattr(self, name, np.zeros(wanted))

    def __call__(self, observation: Array, mask: Array | None = None) -> Any:
        mean, features = self.outputs(observation), self._features(observation)
        if np.shape(self.std.value) not in ((), mean.shape):
            raise InputError(f"std must have shape {mean.shape}, not {np.shape(self.std.value)}.")
        log_std = jnp.log(jnp.maximum(self.std.value, math.exp(-30)))
        if self.std_weights is not None:
            log_std += affine(features, self.std_weights, self.std_bias, observation)
        elif self.std_bias is not None:
            log_std += self.std_bias
        base = Gaussian(mean, log_std)
        return SquashedGaussian(base, *self.bounds) if self.squash else base


def usual_policy(actions: Space, *, stochastic: bool = True) -> FeaturePolicy:
    """Return the policy, still without weights, that suits some actions."""
    if not isinstance(actions, Box):
        return BoltzmannPolicy(temperature=Constant(float(stochastic)))
    return (GaussianPolicy if stochastic else LinearPolicy)(squash=actions.is_bounded)
