"""What it takes to make XLA:CPU run a loop of small operations as one kernel.

By default each operation is a task of its own, which costs more than a tabular update does.
"""

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

_VERSION = jax.__version_info__[:2]
# These run only as tasks of their own. So does a scatter on JAX 0.11, which cannot expand one.
_NEEDS_A_TASK = "custom_call|sort|top_k|fft|convolution|cholesky|triangular_solve|rng_bit_generator"
_NEEDS_A_TASK += "|scatter" * (_VERSION == (0, 11))
_MATRIX_FLOPS = 50_000  # Beyond this, a library's matrix product wins back its overhead.


def on_cpu() -> bool:
    """Tell whether new arrays are put on a CPU."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def fits_one_kernel(function: Callable[..., Any], *arguments: Any) -> bool:
    """Tell whether `as_one_kernel` can be applied to a loop around `function`."""
    if not on_cpu():
        return False
    lowered: Any = jax.jit(function).lower(*arguments)
    text = lowered.as_text()
    if "dot_general" in text and lowered.cost_analysis().get("flops", 0) > _MATRIX_FLOPS:
        return False
    return re.search(rf"(stablehlo|chlo)\.({_NEEDS_A_TASK})\b", text) is None


def as_one_kernel(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Array]:
    """Call `function` as one kernel. The outermost `jit` needs `compiler_options` for this.

    Returns:
        The result, and a witness that must reach an output of the outermost `jit`. XLA aborts
        the process over a kernel with an argument that it has found no use for, and the witness
        uses them all. For the same reason, `function` must not close over traced values.
    """

    def witnessed(*arguments: Any) -> tuple[Any, Array]:
        witness = jnp.zeros((), jnp.int32)
        for leaf in jax.tree.leaves(arguments):
            if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                leaf = jax.random.key_data(leaf)
            if leaf.size:
                witness += (leaf[(0,) * leaf.ndim] != 0).astype(jnp.int32)
        return function(*arguments), witness

    result = jax.jit(witnessed)(*arguments)
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")


def compiler_options(one_kernel: bool) -> dict[str, Any]:
    """Return the options for the outermost `jit` of a learning loop."""
    if not on_cpu():
        return {}
    options: dict[str, Any] = {
        "xla_cpu_copy_insertion_use_region_analysis": True,  # Or each step copies the table.
        "xla_cpu_prefer_vector_width": 512,
    }
    if one_kernel:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""  # Library calls need tasks too.
    if one_kernel and _VERSION == (0, 10):
        options["xla_cpu_use_fusion_emitters"] = False  # Expands scatters into loops.
    return options
