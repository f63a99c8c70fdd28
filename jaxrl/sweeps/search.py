"""Drawing settings at random (Bergstra and Bengio, 2012)."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError, whole_number
from jaxrl.core.settings import real
from jaxrl.sweeps.grid import MAX_SETTINGS, values_of


def log_uniform(low: float, high: float) -> Any:
    """Return the SciPy distribution whose logarithm is uniform, as suits a step size."""
    from scipy import stats

    if not 0 < real("low", low) < real("high", high):
        raise InputError(f"A log-uniform range needs 0 < low < high, not {low} and {high}.")
    return stats.loguniform(low, high)


def uniform(low: float, high: float) -> Any:
    """Return the SciPy distribution that is uniform between two numbers."""
    from scipy import stats

    if not real("low", low) < real("high", high):
        raise InputError(f"A uniform range needs low < high, not {low} and {high}.")
    return stats.uniform(low, high - low)


def random_settings(
    ranges: Mapping[str, Any], count: int, *, seed: int = 0
) -> list[dict[str, Any]]:
    """Return a list of settings for `sweep`, each drawn independently. Repeats are left out.

    A larger `count` gives the same settings first, so a store goes on from a smaller one.

    Args:
        ranges: For each path, a list to choose from, or a SciPy distribution such as `log_uniform`.
        count: How many to draw.
        seed: Of the draws.
    """
    count = whole_number("count", count, maximum=MAX_SETTINGS)
    seed = whole_number("seed", seed, minimum=0)
    if not isinstance(ranges, Mapping) or not ranges:
        raise InputError('ranges must be a dict, as {"step_size": jaxrl.log_uniform(0.001, 1)}.')
    columns, keys = [], []
    for path, choices in ranges.items():
        shares = np.random.default_rng([seed, zlib.crc32(str(path).encode())]).random(count)
        if hasattr(choices, "ppf"):
            drawn = choices.ppf(shares)
            keys.append((drawn.astype(int) if hasattr(choices, "pmf") else drawn).tolist())
            columns.append(keys[-1])
        else:
            choices = values_of(path, choices)
            keys.append((shares * len(choices)).astype(int).tolist())
            columns.append([choices[number] for number in keys[-1]])
    distinct = dict(zip(zip(*keys, strict=True), zip(*columns, strict=True), strict=True))
    return [dict(zip(ranges, values, strict=True)) for values in distinct.values()]
