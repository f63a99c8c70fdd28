"""Features: what policies and value functions are linear in. Any of those takes any of these."""

from jaxrl.core.registry import Registry
from jaxrl.features.base import Features, SparseFeatures
from jaxrl.features.bounded import Fourier, RadialBasis, Scaled, TileCoding
from jaxrl.features.neural import Neural
from jaxrl.features.plain import Aggregation, Identity, Lookup, OneHot, Polynomial

__all__ = [
    "Aggregation",
    "Features",
    "Fourier",
    "Identity",
    "Lookup",
    "Neural",
    "OneHot",
    "Polynomial",
    "RadialBasis",
    "Scaled",
    "SparseFeatures",
    "TileCoding",
]

registry: Registry[Features] = Registry(
    "kind of features",
    {
        "identity": Identity,
        "scaled": Scaled,
        "one-hot": OneHot,
        "polynomial": Polynomial,
        "fourier": Fourier,
        "radial-basis": RadialBasis,
        "tile-coding": TileCoding,
        "aggregation": Aggregation,
        "neural": Neural,
    },
)
