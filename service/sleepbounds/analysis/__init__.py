"""One study, analysed and put into words. Every door calls `analyze`, and every format writes its result."""

from sleepbounds.analysis.addendum import addendum, addendum_title
from sleepbounds.analysis.analyze import analyze, check
from sleepbounds.analysis.basis import METHOD_VERSION, Basis, shipped_parts
from sleepbounds.analysis.options import OPTION_NAMES, Options, parse_options
from sleepbounds.analysis.plain import as_json
from sleepbounds.analysis.response import compare
from sleepbounds.analysis.values import Analysis, IndexResult, Indices, Response

__all__ = [
    "METHOD_VERSION",
    "OPTION_NAMES",
    "Analysis",
    "Basis",
    "IndexResult",
    "Indices",
    "Options",
    "Response",
    "addendum",
    "addendum_title",
    "analyze",
    "as_json",
    "check",
    "compare",
    "parse_options",
    "shipped_parts",
]
