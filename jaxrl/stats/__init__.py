"""Estimates over seeds, with intervals; comparisons; and tables for a paper."""

from jaxrl.stats.comparisons import compare, tuned
from jaxrl.stats.estimates import curve, summary
from jaxrl.stats.scores import is_comparable, metric_names, scores, time_dimension
from jaxrl.stats.tables import format_table

__all__ = [
    "compare",
    "curve",
    "format_table",
    "is_comparable",
    "metric_names",
    "scores",
    "summary",
    "time_dimension",
    "tuned",
]
