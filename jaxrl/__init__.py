"""Reinforcement learning in JAX, scored against the exact answer."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so that `jaxrl --help`
# does not import JAX and training does not import pandas, xarray or matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
