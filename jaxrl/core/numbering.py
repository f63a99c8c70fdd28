"""Numbers for values of any fixed shape: a hash table that NumPy fills and JAX reads."""

import functools
import hashlib
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl.core.vectors import lookup

_EMPTY = -1


class Numbering:
    """Numbers distinct pytrees in the order that they are added.

    Values are held as rows of 32-bit words. Once filled, a numbering is a hashable constant, so
    the spaces and policies that hold one gain no integer leaves.
    """

    def __init__(self, example: Any) -> None:
        """Start an empty numbering of values with the shapes and dtypes of `example`."""
        self._structure: Any
        leaves, self._structure = jax.tree.flatten(example)
        self._layout = tuple((tuple(leaf.shape), np.dtype(leaf.dtype)) for leaf in leaves)
        self._sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in self._layout]
        self._slots = np.full(1024, _EMPTY, np.int32)
        self._words = np.zeros((len(self._slots) // 2, -(-sum(self._sizes) // 4)), np.uint32)
        self._count = 0

    @classmethod
    def of(cls, values: np.ndarray) -> "Numbering":
        """Return the numbering of distinct arrays, stacked in the order of their numbers."""
        numbering = cls(values[0])
        packed = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8)
        numbering.add(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4))).view(np.uint32))
        return numbering

    def __len__(self) -> int:
        return self._count

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbering) and self._identity == other._identity

    def __repr__(self) -> str:
        return f"<{self._count} values>"

    @functools.cached_property
    def _identity(self) -> tuple[Any, ...]:
        return self._structure, self._layout, hashlib.sha256(self.words.data).digest()

    @property
    def words(self) -> np.ndarray:
        """Every value in packed form: uint32[count, words]."""
        return self._words[: self._count]

    def pack(self, value: Any) -> Array:
        """Return the words of one value."""
        parts = []
        leaves = self._structure.flatten_up_to(value)
        for leaf, (_, dtype) in zip(leaves, self._layout, strict=True):
            leaf = jnp.asarray(leaf).astype(np.uint8 if dtype.kind == "b" else dtype)
            if dtype.kind == "f":
                leaf = jnp.where(leaf == 0, 0, leaf)  # −0.0 is 0.0
            parts.append(leaf.ravel().view(np.uint32 if self._whole_words else np.uint8))
        packed = jnp.concatenate(parts)
        return jnp.pad(packed, (0, -packed.nbytes % 4)).view(np.uint32)

    def unpack(self, words: Any) -> Any:
        """Return the values that `words[..., :]` hold, as NumPy or JAX arrays like `words`."""
        units = words if self._whole_words else words.view(np.uint8)
        leaves, start = [], 0
        for (shape, dtype), size in zip(self._layout, self._sizes, strict=True):
            part = units[..., start : start + size // units.dtype.itemsize]
            leaves.append(part.view(dtype).reshape(words.shape[:-1] + shape))
            start += part.shape[-1]
        return self._structure.unflatten(leaves)

    def value(self, number: Array) -> Any:
        """Return the value that has this number."""
        return self.unpack(lookup(self.words, number))

    def find(self, value: Any) -> Array:
        """Return the number of one value, or −1 if it has none."""
        words = self.pack(value)
        wrap = np.uint32(len(self._slots) - 1)

        def taken_by_another(slot: Array) -> Array:
            number = lookup(self._slots, slot)
            return (number != _EMPTY) & (lookup(self.words, number) != words).any()

        slot = lax.while_loop(taken_by_another, lambda slot: (slot + 1) & wrap, _mix(words) & wrap)
        return lookup(self._slots, slot)

    def add(self, words: np.ndarray) -> np.ndarray:
        """Return the number of each row of `words`, giving new rows the next free numbers."""
        self._reserve(self._count + len(words))
        wrap = np.uint32(len(self._slots) - 1)
        numbers = np.empty(len(words), np.int32)
        waiting, slots = np.arange(len(words), dtype=np.int32), _mix(words.T) & wrap
        while len(waiting):
            free = np.flatnonzero(self._slots[slots] == _EMPTY)
            # Of the rows that want one free slot, the first writes last and so wins it.
            self._slots[slots[free[::-1]]] = free[::-1]
            winners = free[self._slots[slots[free]] == free]
            first, self._count = self._count, self._count + len(winners)
            self._slots[slots[winners]] = np.arange(first, self._count)
            self._words[first : self._count] = words[winners]
            numbers[waiting] = found = self._slots[slots]
            moving = np.flatnonzero((self._words.take(found, axis=0) != words).any(axis=1))
            waiting, words, slots = waiting[moving], words[moving], (slots[moving] + 1) & wrap
        return numbers

    @property
    def _whole_words(self) -> bool:
        return all(dtype.itemsize >= 4 for _, dtype in self._layout)

    def _reserve(self, count: int) -> None:
        """Keep the table at most half full, so that probes stay short."""
        if count <= len(self._words):
            return
        capacity = 1 << (count - 1).bit_length()
        held, self._words = self.words, np.zeros((capacity, self._words.shape[1]), np.uint32)
        self._words[: len(held)] = held
        self._slots = np.full(2 * capacity, _EMPTY, np.int32)
        numbers, slots = np.arange(len(held), dtype=np.int32), _mix(held.T)
        while len(numbers):
            slots &= np.uint32(2 * capacity - 1)
            free = self._slots[slots] == _EMPTY
            self._slots[slots[free]] = numbers[free]
            moving = self._slots[slots] != numbers
            numbers, slots = numbers[moving], slots[moving] + 1


def _mix(words: Any) -> Any:
    """Hash the words along the first axis, alike in NumPy and JAX."""
    mixed: Any = np.uint32(0)
    for word in words:
        mixed = (mixed ^ word) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ (mixed >> 15)) * np.uint32(0xC2B2AE35)
        mixed = mixed ^ (mixed >> 16)
    return mixed
