import gc
import os

import jax
import matplotlib
import pytest
from hypothesis import settings

jax.config.update("jax_numpy_rank_promotion", "raise")
# Most of the suite's time goes to compiling programs that run once.
jax.config.update("jax_disable_most_optimizations", True)
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"  # Other processes must round alike.
os.environ["XLA_FLAGS"] = "--xla_cpu_parallel_codegen_split_count=1"  # Every core is busy anyway.
if jax.__version_info__ < (0, 11):
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
gc.set_threshold(200_000)  # And much of the rest to searching traces for cycles.
matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_compilations = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: (
        event.endswith("backend_compile_duration") and _compilations.append(seconds)
    )
)


@pytest.fixture
def compilations():
    """A list that grows by one whenever XLA compiles something."""
    _compilations.clear()
    return _compilations


@pytest.fixture(params=["float32", "float64"])
def precision(request):
    with jax.enable_x64(request.param == "float64"):
        yield request.param
