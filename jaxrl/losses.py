"""The pieces of policy-gradient methods.

A loss is that of each step, so average it yourself. No gradient flows into an advantage unless you
ask for that, which an agent does so that `jax.grad` can reach through its training to the rewards.
"""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxrl.core.errors import InputError
from jaxrl.core.precision import strongly_typed
from jaxrl.core.vectors import select
from jaxrl.policies.base import Policy
from jaxrl.policies.distributions import Distribution

__all__ = [
    "clipped_loss",
    "entropy",
    "fisher_vector_product",
    "kl",
    "log_probs",
    "natural_gradient",
    "of_choices",
    "policy_gradient_loss",
]

Parameters = TypeVar("Parameters", bound=Policy)


def log_probs(policy: Policy, steps: Any, memory: Any = None) -> Array:
    """Return log π(a | s) for transitions that are stacked along any number of axes.

    A policy with a memory goes along the first axis, from `memory` or else from the start of an
    episode, and forgets at the end of each.
    """
    return of_choices(
        lambda choice, action: choice.log_prob(action), policy, steps, steps.action, memory=memory
    )


def of_choices(
    function: Any, policy: Policy, steps: Any, *arguments: Any, memory: Any = None
) -> Any:
    """Apply a function of the policy's distribution, and of more, at each step. See `log_probs`."""
    seen = steps.observation, steps.mask
    if not policy.has_memory:
        return over_steps(lambda seen, rest: function(policy(*seen), *rest), steps, seen, arguments)
    blank = strongly_typed(policy.initial_memory())

    def step(memory: Any, given: Any) -> tuple[Any, Any]:
        seen, done, rest = given
        memory, choice = policy.recall(memory, *seen)
        return select(done, blank, memory), function(choice, *rest)

    def along(memory: Any, given: Any) -> Any:
        return lax.scan(step, blank if memory is None else memory, given)[1]

    for _ in jnp.shape(steps.reward)[1:]:
        along = jax.vmap(along, (0, 1), 1)
    return along(memory, (seen, steps.done, arguments))


def over_steps(function: Any, steps: Any, *arguments: Any) -> Any:
    """Apply a function of one step to arguments that are stacked as `steps` are."""
    shape = jnp.shape(steps.reward)
    # As one axis, the products of a network are plain matrix products.
    flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[len(shape) :]), arguments)
    results = jax.vmap(function)(*flat)
    return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), results)


def policy_gradient_loss(
    log_prob: ArrayLike, advantage: ArrayLike, *, through_advantage: bool = False
) -> Array:
    """Return −A log π(a | s), whose gradient is that of REINFORCE (Williams, 1992)."""
    advantage = jnp.asarray(advantage if through_advantage else lax.stop_gradient(advantage))
    return -advantage * jnp.where(jnp.isneginf(log_prob) & (advantage == 0), 0, log_prob)


def clipped_loss(
    log_ratio: ArrayLike, advantage: ArrayLike, clip: ArrayLike, *, through_advantage: bool = False
) -> Array:
    """Return −min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), where ρ is π / π_old (Schulman et al., 2017)."""
    advantage = jnp.asarray(advantage if through_advantage else lax.stop_gradient(advantage))
    ratio = jnp.exp(jnp.minimum(log_ratio, 20))  # An infinite one would give a gradient of NaN.
    held = jnp.where(advantage > 0, jnp.minimum(ratio, 1 + clip), jnp.maximum(ratio, 1 - clip))
    return -advantage * held


def entropy(distribution: Distribution) -> Array:
    """Return −E log p, in nats."""
    return distribution.entropy()


def kl(first: Distribution, second: Distribution) -> Array:
    """Return the Kullback-Leibler divergence E[log p − log q], where p, `first`, draws."""
    if type(first) is not type(second):
        names = type(first).__name__, type(second).__name__
        raise InputError(f"kl needs distributions of one kind, not {' and '.join(names)}.")
    return first.kl(second)


def fisher_vector_product(
    policy: Parameters,
    vector: Parameters,
    observations: Array,
    masks: Array | None = None,
    weights: Array | None = None,
) -> Parameters:
    """Return F × `vector`, where F is the policy's Fisher information, without forming F.

    F is the Hessian of the KL divergence from the policy, so it is exact over the actions.

    Args:
        policy: Where to take F.
        vector: A pytree like the policy.
        observations: Stacked along a first axis, over which F is averaged.
        masks: bool[observations, actions].
        weights: float[observations], by which to sum instead.
    """
    return _fisher(policy, observations, masks, weights)(vector)


def natural_gradient(
    policy: Parameters,
    gradient: Parameters,
    observations: Array,
    masks: Array | None = None,
    weights: Array | None = None,
    *,
    damping: ArrayLike = 1e-3,
    iterations: int = 10,
) -> Parameters:
    """Return (F + `damping` I)⁻¹ × `gradient`, by conjugate gradients (Kakade, 2001).

    The other arguments are those of `fisher_vector_product`.
    """
    fisher = _fisher(policy, observations, masks, weights)
    wanted, unravel = ravel_pytree(gradient)
    solved_below = jnp.finfo(wanted.dtype).eps * (wanted @ wanted)

    # JAX's own solver would differentiate as if it had converged, which it seldom has.
    def step(carry: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], None]:
        found, residual, direction = carry
        product = ravel_pytree(fisher(unravel(direction)))[0] + damping * direction
        left, curvature = residual @ residual, direction @ product
        goes_on = (left > solved_below) & (curvature > 0)
        length = goes_on * left / jnp.where(goes_on, curvature, 1)
        residual = residual - length * product
        turn = goes_on * (residual @ residual) / jnp.where(goes_on, left, 1)
        return (found + length * direction, residual, residual + turn * direction), None

    return unravel(lax.scan(step, (0 * wanted, wanted, wanted), length=iterations)[0][0])


def _fisher(policy: Any, observations: Array, masks: Any, weights: Any) -> Any:
    policy = jax.tree.map(jnp.asarray, policy)
    held = jax.vmap(policy)(observations, masks)

    def divergence(moved: Any) -> Array:
        each = jax.vmap(kl)(held, jax.vmap(moved)(observations, masks))
        return each.mean() if weights is None else jnp.sum(weights * each)

    product = jax.linearize(jax.grad(divergence), policy)[1]
    return lambda vector: product(jax.tree.map(jnp.asarray, vector))
