"""What it takes to make XLA:CPU run a loop of small operations as one kernel.

By default each operation is a task of its own, which costs more than a tabular update does.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

from jaxrl.core.precision import is_traced, under_jit
from jaxrl.core.rewriting import LARGE, isolate_tables, rewritten, unroll_draws

_VERSION = jax.__version_info__[:2]
# These run only as tasks of their own. So does a scatter on JAX 0.11, which cannot expand one.
_NEEDS_A_TASK = "custom_call|sort|top_k|fft|convolution|cholesky|triangular_solve|rng_bit_generator"
_NEEDS_A_TASK += "|scatter" * (_VERSION == (0, 11))
_SMALL_RUN = 2**14  # bytes
_MATRIX_FLOPS = 50_000  # Beyond this, a library's matrix product wins back its overhead.
_WHOLE_TABLE = 384  # numbers


def on_cpu() -> bool:
    """Tell whether new arrays are put on a CPU."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def fits_one_kernel(function: Callable[..., Any], *arguments: Any) -> bool:
    """Tell whether `as_one_kernel` can be applied to a loop around `function`."""
    if not on_cpu():
        return False
    traced = jax.jit(function).trace(*arguments)
    if _matrix_flops(traced.jaxpr.jaxpr) > _MATRIX_FLOPS:
        return False
    text = traced.lower().as_text()
    return re.search(rf"(stablehlo|chlo)\.({_NEEDS_A_TASK})\b", text) is None


def _matrix_flops(jaxpr: Any) -> int:
    """Count the arithmetic of the matrix products, taking each loop once."""
    flops = 0
    for equation in _equations(jaxpr):
        if equation.primitive is jax.lax.dot_general_p:
            (summed, _), _ = equation.params["dimension_numbers"]
            length = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            flops += 2 * length * equation.outvars[0].aval.size
    return flops


def suits_lockstep(function: Callable[..., Any], *arguments: Any) -> bool:
    """Tell whether runs that repeat `function` gain from taking each step together, under `vmap`.

    They do not if a step works on whole tables, for one run's alone stay in the nearest cache.
    """
    equations = _equations(jax.jit(function).trace(*arguments).jaxpr.jaxpr)
    products = (each.outvars[0].aval for each in equations if each.primitive is jax.lax.mul_p)
    return all(product.size < _WHOLE_TABLE for product in products)


def _equations(jaxpr: Any) -> Iterator[Any]:
    yield from jaxpr.eqns
    for inner in jax.extend.core.subjaxprs(jaxpr):
        yield from _equations(inner)


def runs_per_kernel(bytes_per_run: int) -> int:
    """Return how many runs one kernel should hold. It has little overhead to spread."""
    if bytes_per_run <= _SMALL_RUN:
        return 64
    # With so few, most tables are small enough to need no isolating.
    return 8 if _VERSION >= (0, 12) and bytes_per_run <= LARGE // 2 else 32


def is_large(bytes_per_run: int, largest_input: int) -> bool:
    """Tell whether a kernel's tables are large enough for this XLA to split it. See `rewriting`."""
    return _VERSION >= (0, 12) and (bytes_per_run > _SMALL_RUN or largest_input >= LARGE)


def as_one_kernel(
    function: Callable[..., Any], *arguments: Any, large: bool = True
) -> tuple[Any, Array]:
    """Call `function` as one kernel. The outermost `jit` needs `compiler_options` for this.

    Args:
        large: Whether its tables may be. Guarding against that slows small runs by a third.

    Returns:
        The result, and a witness that must reach an output of the outermost `jit`. XLA aborts
        the process over a kernel with an argument that it has found no use for, and the witness
        uses them all. For the same reason, `function` must not close over traced values.
    """

    def witnessed(*arguments: Any) -> tuple[Any, Array]:
        witness = jnp.zeros((), jnp.int32)
        leaves, structure = jax.tree.flatten(arguments)
        for leaf in leaves:
            if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                leaf = jax.random.key_data(leaf)
            if leaf.size:
                witness += (leaf[(0,) * leaf.ndim] != 0).astype(jnp.int32)
        *others, last = leaves
        if last.shape == () and last.dtype == jnp.int32:
            # This adds 0. The loop then waits for the reads above, and need not copy its tables.
            arguments = jax.tree.unflatten(structure, [*others, last + (witness >> 30)])
        guards = [isolate_tables] if large and _VERSION >= (0, 12) else []
        return rewritten(function, unroll_draws, *guards)(*arguments), witness

    result = jax.jit(witnessed)(*arguments)
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")


def as_tasks(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """Do as `as_one_kernel` for a function that does not fit one. It needs no witness."""
    return (rewritten(function, unroll_draws) if on_cpu() else function)(*arguments), None


def is_outermost(arguments: Any) -> bool:
    """Tell whether a call with these arguments can be compiled on its own, with our options."""
    return not (is_traced(arguments) or under_jit() or jax.config.values["jax_disable_jit"])


def call_as_loop(function: Callable[..., Any], *arguments: Any, one_kernel: bool) -> Any:
    """Call a hashable function with a loop in it, compiled as well as the caller's trace allows."""
    if not is_outermost(arguments):
        return function(*arguments)
    compiled = _compiled(function, *abstracted(arguments), one_kernel, configuration())
    return compiled(*jax.tree.leaves(arguments))[0]


def abstracted(tree: Any) -> tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]:
    """Return what compiled code depends on in a tree: its structure, shapes and dtypes."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(t.shape, t.dtype) for t in map(jax.typeof, leaves))


def configuration() -> tuple[Any, ...]:
    """Return the settings of JAX that a compiled function depends on."""
    return jax.enable_x64.value, jax.default_device.value, jax.default_matmul_precision.value


@functools.lru_cache(maxsize=64)
def _compiled(function: Any, structure: Any, shapes: Any, one_kernel: bool, _: Any) -> Any:
    def flat(*leaves: Any) -> Any:
        return function(*structure.unflatten(leaves))

    fused = one_kernel and fits_one_kernel(flat, *shapes)
    whole = functools.partial(as_one_kernel if fused else as_tasks, flat)
    return jax.jit(whole).lower(*shapes).compile(compiler_options(fused))


def compiler_options(one_kernel: bool) -> dict[str, Any]:
    """Return the options for the outermost `jit` of a loop."""
    if not on_cpu():
        return {}
    options: dict[str, Any] = {
        "xla_cpu_copy_insertion_use_region_analysis": True,  # Or each step copies the table.
        "xla_cpu_prefer_vector_width": 512,
    }
    if one_kernel:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""  # Library calls need tasks too.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"  # And so do threads.
    if one_kernel and _VERSION == (0, 10):
        options["xla_cpu_use_fusion_emitters"] = False  # Expands scatters into loops.
    return options
