"""Distributions over actions."""

import abc
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.sampling import choose
from jaxrl.core.vectors import each, largest, pick, total


class Distribution(eqx.Module):
    """What a policy returns for one observation."""

    @abc.abstractmethod
    def sample(self, key: Array) -> Array:
        """Draw an action."""

    @abc.abstractmethod
    def mode(self) -> Array:
        """Return the likeliest action; of several, the first."""

    @abc.abstractmethod
    def log_prob(self, action: ArrayLike) -> Array:
        """Return the log of an action's probability or density."""

    @abc.abstractmethod
    def entropy(self) -> Array:
        """Return the entropy, in nats."""

    def kl(self, other: Self) -> Array:
        """Return the Kullback-Leibler divergence from this to another of its kind."""
        raise InputError(f"A {type(self).__name__} distribution has no KL divergence.")


class Categorical(Distribution):
    """A distribution over the actions 0, …, n − 1.

    Each constructor works out both fields in its own most accurate way. Under `jit`, the one that
    goes unused costs nothing.
    """

    probabilities: Array  # float[actions]
    log_probabilities: Array  # float[actions]

    @classmethod
    def from_probabilities(cls, probabilities: ArrayLike) -> Self:
        """Return the distribution with these probabilities, which sum to 1."""
        probabilities = jnp.asarray(probabilities)
        possible = probabilities > 0
        logs = jnp.log(jnp.where(possible, probabilities, 1))
        return cls(probabilities, jnp.where(possible, logs, -jnp.inf))

    @classmethod
    def from_logits(cls, logits: ArrayLike) -> Self:
        """Return the softmax of `logits`. An action whose logit is −inf is never taken."""
        logits = jnp.asarray(logits)
        top = lax.stop_gradient(largest(logits))
        weights = each(lambda logit: jnp.exp(logit - top), logits)
        whole = total(weights)
        return cls(each(lambda weight: weight / whole, weights), logits - top - jnp.log(whole))

    def sample(self, key: Array) -> Array:
        return choose(key, self.probabilities)

    def mode(self) -> Array:
        return jnp.argmax(self.probabilities, axis=-1).astype(jnp.int32)

    def log_prob(self, action: ArrayLike) -> Array:
        action, logs = jnp.asarray(action), jnp.asarray(self.log_probabilities)
        if action.ndim:
            return logs[action]
        return jnp.where((action >= 0) & (action < len(logs)), pick(logs, action), -jnp.inf)

    def entropy(self) -> Array:
        logs = jnp.where(self.probabilities > 0, self.log_probabilities, 0)
        return -jnp.sum(self.probabilities * logs, axis=-1)

    def kl(self, other: Self) -> Array:
        mine, theirs = (
            jnp.where(self.probabilities > 0, d.log_probabilities, 0) for d in (self, other)
        )
        return jnp.sum(self.probabilities * (mine - theirs), axis=-1)


def allowed_actions(mask: ArrayLike | None, count: int) -> Array:
    """Return a mask that allows something, so that a terminal state's arithmetic stays finite."""
    if mask is None:
        return jnp.ones(count, bool)
    mask = jnp.asarray(mask, bool)
    stuck = ~largest(mask)
    return each(lambda allowed: allowed | stuck, mask)


def among_allowed(row: Array, mask: Array | None) -> Categorical:
    """Let the allowed actions share a row of probabilities: equally, if they had none."""
    allowed = allowed_actions(mask, len(row))
    weights = jnp.where(allowed, row, 0)
    weights = jnp.where(total(weights) > 0, weights, allowed.astype(row.dtype))
    return Categorical.from_probabilities(weights / total(weights))
