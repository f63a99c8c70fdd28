"""n-step returns (Sutton and Barto, chapter 7)."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.estimate import Backup, Place, TDState, blank_places
from jaxrl.core.env import Env
from jaxrl.core.loops import repeat_while
from jaxrl.core.settings import Real, Schedule
from jaxrl.core.vectors import lookup


class Window(NamedTuple):
    """A ring of the last n steps. Step t has slot t mod n."""

    places: Place
    gains: Array  # float[n]: the discounted rewards since each step
    discounts: Array  # float[n]: the discount that the next reward will get
    ratios: Array  # float[n]: the product of the importance ratios since each step
    waiting: Array  # int[]: how many of the steps are not yet learnt from

    @classmethod
    def init(cls, env: Env, length: int) -> Self:
        """Return an empty window."""
        zeros = jnp.zeros(length)
        return cls(blank_places(env, length), zeros, zeros, zeros, jnp.zeros((), jnp.int32))


def learn_in_window(state: TDState, backup: Backup, step_size: Real | Schedule) -> TDState:
    """Update the step that is now n steps old or, if the episode has ended, every waiting step."""
    window, length = state.memory, len(state.memory.gains)
    fresh = jnp.arange(length) == state.steps % length
    places = jax.tree.map(
        lambda ring, new: jax.vmap(jnp.where, (0, None, 0))(fresh, new, ring),
        window.places,
        backup.place,
    )
    gains, discounts = jnp.where(fresh, 0, window.gains), jnp.where(fresh, 1, window.discounts)
    ratios, waiting = jnp.where(fresh, 1, window.ratios) * backup.ratio, window.waiting + 1
    kept = jnp.where(backup.done, 0, jnp.minimum(waiting, length - 1))

    def update_oldest(carry: tuple[Any, ...], active: Array) -> tuple[Any, ...]:
        state, waiting, kept, entries, step_size = carry
        slot = (state.steps + 1 - waiting) % length
        place, target, ratio = jax.tree.map(lambda ring: lookup(ring, slot), entries)
        state = state.moved(place, target, step_size, ratio, active)
        return state, waiting - active, kept, entries, step_size

    entries = places, gains + discounts * backup.target, ratios
    first = state._replace(memory=None), waiting, kept, entries, step_size
    state = repeat_while(lambda carry: carry[1] > carry[2], update_oldest, first, length)[0]
    gains, discounts = gains + discounts * backup.reward, discounts * backup.discount
    return state._replace(memory=Window(places, gains, discounts, ratios, kept))
