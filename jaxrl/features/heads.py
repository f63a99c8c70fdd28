"""The weights that policies and value functions put on features."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.errors import InputError
from jaxrl.core.settings import field, real
from jaxrl.core.spaces import Space
from jaxrl.features.base import Features


def weights_field(**options: Any) -> Any:
    """Declare trainable numbers, which are None until they are given or built."""

    def convert(value: Any) -> Any:
        checked = None if value is None else real(declared.name, value)
        return value if isinstance(value, jax.Array) and value.dtype.kind == "f" else checked

    declared = field(None, converter=convert, **options)
    return declared


def first_weights(key: Array, features: Features, space: Space, outputs: tuple[int, ...]) -> Array:
    """Return zeros or, so that a gradient reaches the features that learn, nearly zeros."""
    shape = features.size(space), *outputs
    if features.trainable:
        return jax.random.uniform(key, shape, float, -0.01, 0.01)
    return jnp.zeros(shape)


def affine(features: Features, weights: Any, bias: Any, observation: Array) -> Array:
    """Return φ(observation)ᵀ `weights` + `bias`, where the bias may be None."""
    outputs = features.combine(weights, observation)
    if bias is None:
        return outputs
    if np.shape(bias) not in ((), outputs.shape):
        raise InputError(
            f"Weights of shape {np.shape(weights)} need a bias of shape {outputs.shape}, "
            f"not {np.shape(bias)}."
        )
    return outputs + bias
