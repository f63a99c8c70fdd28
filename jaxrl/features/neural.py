"""Features that are learnt."""

import itertools
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.keys import branches
from jaxrl.core.settings import choice_field, field, replace
from jaxrl.core.spaces import Space
from jaxrl.features.base import Features, features_field, unbuilt
from jaxrl.features.plain import Identity, usual_features

_ACTIVATIONS = ("tanh", "relu", "silu", "gelu", "elu", "sigmoid", "softplus")


class Layer(eqx.Module):
    """The parameters of a fully connected layer."""

    weights: Array  # float[inputs, outputs]
    bias: Array  # float[outputs]


class OwnModule(eqx.Module):
    """A user's module, with all that is not an array of floats, such as functions, held static."""

    parameters: Any
    _others: tuple[Any, ...] = eqx.field(static=True)
    _structure: Any = eqx.field(static=True)

    def __init__(self, module: eqx.Module) -> None:
        self.parameters, others = eqx.partition(module, eqx.is_inexact_array)
        leaves, self._structure = jax.tree.flatten(others)
        self._others = tuple(leaves)
        for leaf in filter(eqx.is_array, leaves):
            raise InputError(
                f"{type(module).__name__} holds an array of {leaf.dtype}, which jax.grad refuses "
                "in a policy. Keep it in a static field, as a tuple."
            )

    def __call__(self, inputs: Array) -> Array:
        return eqx.combine(self.parameters, self._structure.unflatten(self._others))(inputs)


def _module(given: Any) -> OwnModule | None:
    if isinstance(given, OwnModule | None):
        return given
    if isinstance(given, eqx.Module):
        return OwnModule(given)
    raise InputError(
        f"module must be an equinox.Module, not {given!r}. Give the widths of an MLP as sizes=, "
        "and a function that makes a module from a key as make=."
    )


def _sizes(given: Any) -> tuple[int, ...]:
    sizes = tuple(whole_number("A layer's size", size, maximum=2**16) for size in np.ravel(given))
    whole_number("The number of layers", len(sizes), maximum=1000)
    return sizes


class Neural(Features):
    """The last hidden layer of a network that is trained along with the weights on it.

    Attributes:
        module: Your own equinox module, in place of the MLP. Every run starts from its parameters.
        make: Or a function from a key to your own module, so that each run draws its own.
        sizes: The widths of the MLP's layers.
        activation: The name, in `jax.nn`, of what follows each layer.
        inputs: The features that the network is given. By default, `OneHot` of finitely many
            observations, and otherwise the observation, which your own module gets in its shape.
        layers: The MLP's parameters, which `build` draws.
    """

    module: OwnModule | None = field(None, converter=_module)
    make: Any = field(None, static=True, kw_only=True)
    sizes: tuple[int, ...] = field((64, 64), static=True, converter=_sizes, kw_only=True)
    activation: str = choice_field(*_ACTIVATIONS, kw_only=True)
    inputs: Features | None = features_field(kw_only=True)
    layers: tuple[Layer, ...] = eqx.field(default=(), kw_only=True)

    trainable: ClassVar[bool] = True

    def __call__(self, observation: Array) -> Array:
        if self.module is not None:
            raw = isinstance(self.inputs, Identity | None) and jnp.ndim(observation) > 0
            inputs = self.inputs or Identity()
            return self.module(jnp.asarray(observation, float) if raw else inputs(observation))
        if self.inputs is None or not self.layers:
            raise unbuilt(self, "parameters")
        activation, (first, *others) = getattr(jax.nn, self.activation), self.layers
        hidden = activation(self.inputs.combine(first.weights, observation) + first.bias)
        for layer in others:
            hidden = activation(jnp.tensordot(layer.weights, hidden, (0, 0)) + layer.bias)
        return hidden

    def build(self, key: Array, space: Space) -> Features:
        key, inputs_key = branches(key, 2)
        inputs = (self.inputs or usual_features(space)).build(inputs_key, space)
        built: dict[str, Any] = {"inputs": inputs}
        if self.module is None and self.make is not None:
            built |= {"module": self.make(key), "make": None}
        elif self.module is None and not self.layers:
            built["layers"] = self._draw(key, inputs, space)
        return replace(self, built)

    def size(self, space: Space) -> int:
        try:
            return super().size(space)
        except (TypeError, ValueError) as error:
            if self.module is None or isinstance(error, InputError):
                raise
            raise InputError(
                f"The module of Neural cannot take observations of shape {space.shape}: {error}"
            ) from error

    def _draw(self, key: Array, inputs: Features, space: Space) -> tuple[Layer, ...]:
        """Draw weights with a variance of 2 over the number of inputs that are not 0."""
        shapes = list(itertools.pairwise([inputs.size(space), *self.sizes]))
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        draws = jnp.split(jax.random.uniform(key, (ends[-1],), float, -1, 1), ends[:-1])
        busy = [inputs.nonzero(space), *self.sizes]
        return tuple(
            Layer(draw.reshape(shape) * (6 / count) ** 0.5, jnp.zeros(shape[1]))
            for draw, shape, count in zip(draws, shapes, busy, strict=False)
        )
