"""Response to treatment, between two studies or the two parts of one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.cautions import ON_THERAPY
from sleepbounds.analysis.measurement import Measurement
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.values import Analysis, Indices
from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.result.values import Response
from sleepbounds.stats import rate_ratio
from sleepbounds.stats.clustered import TrueRate, scale_for
from sleepbounds.study import HypopneaRule, Index, Recording, Scoring, StudyType
from sleepbounds.study.vocabulary import HYPOPNEAS

_SHER_RATIO, SHER_RATE = 0.5, 20


class _Side(NamedTuple):
    indices: Indices
    scorings: Sequence[tuple[Recording, Scoring]]
    is_on_therapy: bool = False
    is_child: bool = False

    @property
    def hypopnea_rules(self) -> set[HypopneaRule]:
        return {rule for each in self.scorings if (rule := _rule_of_ahi(*each))}


def _rule_of_ahi(recording: Recording, scoring: Scoring) -> HypopneaRule | None:
    """A lab that reports only an AHI 3% or an AHI 4% has thereby stated its hypopnea rule."""
    if recording.hypopnea_rule or Index.AHI in scoring.reported or scoring.has(HYPOPNEAS):
        return recording.hypopnea_rule
    by_index = {Index.AHI_3A: HypopneaRule.THREE_PERCENT_OR_AROUSAL, Index.AHI_4: HypopneaRule.FOUR_PERCENT}
    return next((rule for index, rule in by_index.items() if index in scoring.reported), None)


def response_within(
    main: Measurement, treated: Measurement, options: Options, basis: Basis
) -> Response | None:
    """The change between the two parts of one study. None if the night on therapy came first."""
    first, last = treated.parts[0].recording.start, main.parts[-1].recording.start
    if first and last and first < last and not treated.parts[0].after_pap:
        return None
    before, after = (
        _Side(main.indices, main.scorings),
        _Side(treated.indices, treated.scorings, is_on_therapy=True),
    )
    return _between(before, after, options, basis)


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
    # The later study may itself be a split night, whose treated part is the one to compare.
    is_on_therapy = bool(after.treated) or after.result.study_type is StudyType.ON_THERAPY
    old, new = (
        _Side(before.indices, before.scorings, is_child=first.facts.is_child),
        _Side(after.treated or after.indices, after.scorings, is_on_therapy),
    )
    response = _between(old, new, before.options, before.basis)
    if response is None:
        raise UnsoundError(
            "the studies have no index in common: both need an AHI or REI by the same hypopnea rule"
        )
    return replace(response, cautions=tuple(_cautions(response, before, after)))


def _cautions(response: Response, before: Analysis, after: Analysis) -> Iterator[str]:
    if response.index_after:
        effect = "overstate" if response.index_after is Index.REI else "understate"
        yield (
            "a home test is compared with a polysomnogram. It counts time awake and sees no arousals, "
            f"so it reads lower, which may {effect} the response"
        )
    yield from (f"before treatment, {clause}" for clause in before.result.cautions if clause != ON_THERAPY)
    yield from (f"after treatment, {clause}" for clause in after.result.cautions if clause != ON_THERAPY)


def _between(before: _Side, after: _Side, options: Options, basis: Basis) -> Response | None:
    """None where the two have no index in common: a change of hypopnea rule would pass for a response."""
    same_rule = len(before.hypopnea_rules | after.hypopnea_rules) <= 1
    choices = (Index.AHI, Index.REI) if same_rule else (Index.AHI_4,)
    if same_rule and before.is_child and Index.OAHI in before.indices and Index.OAHI in after.indices:
        choices = (Index.OAHI,)
    index, later = (
        next((each for each in choices if each in side.indices), None) for side in (before, after)
    )
    if index is None or later is None:
        return None
    found = before.indices[index], after.indices[later]
    # The two parts of a split night share whatever makes one night differ from another.
    is_one_night = [each for each, _ in before.scorings] == [each for each, _ in after.scorings]
    scale = scale_for(basis.constants.breathing, 1 if is_one_night else basis.constants.night_factor)
    true_before, true_after = (TrueRate.of(each.sample, scale) for each in found)
    old, new = (each.estimate.value for each in found)
    ratio, residual = (
        rate_ratio(true_before, true_after, options.confidence),
        true_after.interval(options.confidence),
    )
    surely = ratio.upper <= _SHER_RATIO and residual.upper < SHER_RATE
    possibly = ratio.value is not None and ratio.lower <= _SHER_RATIO and residual.lower < SHER_RATE
    has_sher = not (after.is_on_therapy or before.is_child)  # Sher's criterion is for surgery in adults
    return Response(
        index=index,
        before=old,
        after=new,
        ratio=new / old if ratio.value is not None else None,
        lower=ratio.lower,
        upper=ratio.upper,
        p_halved=ratio.p_halved,
        sher=old > 0 and new <= _SHER_RATIO * old and new < SHER_RATE if has_sher else None,
        sher_uncertain=possibly and not surely if has_sher else None,
        on_therapy=after.is_on_therapy,
        hours_after=found[1].estimate.hours,
        index_after=None if later is index else later,
    )
