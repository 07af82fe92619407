"""One study, analysed and put into words. Every door calls `analyze`, and every format writes its result."""

from sleepbounds.analysis.analyze import analyze, check
from sleepbounds.analysis.basis import METHOD_VERSION, Basis, shipped_parts
from sleepbounds.analysis.options import OPTION_NAMES, Options, parse_options
from sleepbounds.analysis.response import compare
from sleepbounds.analysis.values import Analysis, IndexResult

__all__ = [
    "METHOD_VERSION",
    "OPTION_NAMES",
    "Analysis",
    "Basis",
    "IndexResult",
    "Options",
    "analyze",
    "check",
    "compare",
    "parse_options",
    "shipped_parts",
]
