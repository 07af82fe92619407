"""Response to treatment, between two studies or the two parts of one."""

from typing import NamedTuple

from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.values import Analysis, Indices, Response
from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.stats import Method, estimate, rate_ratio
from sleepbounds.study import HypopneaRule, Index

_SHER_RATIO, _SHER_RATE = 0.5, 20


class Side(NamedTuple):
    indices: Indices
    hypopnea_rules: set[HypopneaRule | None]


def compare(before: Analysis, after: Analysis) -> Response:
    """The change from one study of a patient to a later one."""
    first, second = before.study, after.study
    if first.patient and second.patient and first.patient.key != second.patient.key:
        raise UnsoundError(
            f"the studies are of two patients: {quoted(first.patient.key)} and {quoted(second.patient.key)}"
        )
    if first.day and second.day and second.day < first.day:
        raise UnsoundError(
            f"the study after treatment ({second.day}) is older than the one before ({first.day})"
        )
    old, new = (Side(one.indices, {r.hypopnea_rule for r, _ in one.scorings}) for one in (before, after))
    # The later study may itself be a split night, whose treated part is the one to compare.
    response = response_between(
        old, new._replace(indices=after.treated or after.indices), before.options, before.basis
    )
    if response is None:
        raise UnsoundError(
            "the studies have no index in common: both need an AHI by the same hypopnea rule, or an REI"
        )
    return response


def response_between(before: Side, after: Side, options: Options, basis: Basis) -> Response | None:
    """None where the two have no index in common: a change of hypopnea rule would pass for a response."""
    same_rule = len((before.hypopnea_rules | after.hypopnea_rules) - {None}) <= 1
    choices = (Index.AHI, Index.REI) if same_rule else (Index.AHI_4,)
    index = next((each for each in choices if each in before.indices and each in after.indices), None)
    if index is None:
        return None
    old, new = (
        estimate(
            side.indices[index].sample, (), Method.CLUSTERED, options.confidence, constants=basis.constants
        )
        for side in (before, after)
    )
    ratio = rate_ratio(old, new, options.confidence)
    surely = ratio.upper <= _SHER_RATIO and new.upper < _SHER_RATE
    possibly = ratio.value is not None and ratio.lower <= _SHER_RATIO and new.lower < _SHER_RATE
    return Response(
        index=index,
        before=old.value,
        after=new.value,
        ratio=ratio.value,
        lower=ratio.lower,
        upper=ratio.upper,
        p_halved=ratio.p_halved,
        sher=old.value > 0 and new.value <= _SHER_RATIO * old.value and new.value < _SHER_RATE,
        sher_uncertain=possibly and not surely,
    )
