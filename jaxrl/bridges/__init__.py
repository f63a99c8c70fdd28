"""Other libraries' environments as jaxrl's, and jaxrl's as Gymnasium's."""

import lazy_loader

# Each bridge needs a library that is an extra, so it loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
