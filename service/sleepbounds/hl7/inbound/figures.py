"""The numbers and coded values of a report, put in their places in the draft."""

from datetime import date
from typing import TypeVar

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.hl7.inbound.observations import HOW_TO_MAP, Obx, ObxStatus, meaning_of
from sleepbounds.hl7.inbound.report import Report
from sleepbounds.hl7.inbound.times import read_date, read_time
from sleepbounds.hl7.inbound.unknown_codes import MOST_LISTED, unknown_codes_error
from sleepbounds.hl7.site import RECORDING_TIME, Site
from sleepbounds.study import (
    Draft,
    EventKind,
    HypopneaRule,
    Index,
    LabFigure,
    LabValue,
    NeverCounted,
    RecordingDraft,
    ReportedFigure,
    Score,
    StudyType,
)
from sleepbounds.study.assembly.belonging import Sourced, of_other_devices
from sleepbounds.study.assembly.draft import Figure
from sleepbounds.study.terms import BREATHING_TOTAL, HYPOPNEA_TOTAL, LIGHTS, Term
from sleepbounds.study.units import Dimension, lab_value
from sleepbounds.study.vocabulary import BREATHING, TOTAL_INDICES

_Choice = TypeVar("_Choice", StudyType, HypopneaRule)
_OF_THE_PATIENT = (Term.EPWORTH_SCORE, Term.BODY_MASS_INDEX, Term.PROBLEM_LIST_COMPLETE)
_YES_OR_NO = {"Y": True, "YES": True, "TRUE": True, "N": False, "NO": False, "FALSE": False}
_TOTAL_CODES = {HYPOPNEA_TOTAL.code, BREATHING_TOTAL.code}
_UNREADABLE = "its value or unit cannot be read"


def add_observations(report: Report, draft: Draft, site: Site, *, needs_figures: bool = True) -> None:
    """Read every OBX. A refusal names all the rows at fault, so that a feed can be put right in one go."""
    unknown, faults = [], []
    of_study = {request.number for request in report.requests}
    for each in _of_own_devices(report, of_study, draft):
        if not each.has_value:
            why = "withdrawn by the sender" if each.status is ObxStatus.VOID else "it has no value"
            draft.skip(each.meaning or each.label, why)
        elif isinstance(each.meaning, NeverCounted):
            draft.skip(each.label, "never counted")
        elif each.meaning in _OF_THE_PATIENT:
            _add_fact(each, draft, site)
        elif each.meaning is None or isinstance(each.meaning, StudyType | HypopneaRule):
            draft.skip(each.label, "unknown code")
            unknown.append(each)
        elif each.request.number in of_study:
            try:
                _add_figure(each, draft, site)
            except UnsoundError as error:
                is_optional = isinstance(each.meaning, Index | LabFigure) or each.meaning in LIGHTS
                if is_optional and not each.is_of_breathing:
                    draft.skip(each.meaning, _UNREADABLE)
                else:
                    faults.append(error)
            draft.preliminary |= each.status is ObxStatus.PRELIMINARY
        else:
            draft.skip(each.meaning, "it comes under another accession number")
    if fault := unknown_codes_error(unknown, report, draft, needs_figures):
        faults.insert(0, fault)
    if faults:
        first, *others = faults[:MOST_LISTED]
        phrase = first.phrase
        for other in others:
            phrase += (f". Also {other.place}: " if other.place else ". Also ", *other.phrase)
        raise UnsoundError(phrase, first.place)


def _of_own_devices(report: Report, of_study: set[int], draft: Draft) -> list[Obx]:
    rows = [each for each in report.observations if each.has_value and each.request.number in of_study]
    sources = [Sourced(each.meaning or "", each.segment.field(18).part() or None) for each in rows]
    foreign = {rows[n].segment.number for n in of_other_devices(sources, draft)}
    return [each for each in report.observations if each.segment.number not in foreign]


def _add_fact(fact: Obx, draft: Draft, site: Site) -> None:
    """A fact that cannot be read is unknown, so a verdict that needs it asks for it."""
    segment = fact.segment
    if fact.meaning is Term.PROBLEM_LIST_COMPLETE:
        if segment.code(5) not in _YES_OR_NO:
            draft.skip(fact.meaning, "it is neither Y nor N")
        draft.state_problem_list(complete=_YES_OR_NO.get(segment.code(5), False))
        return
    is_epworth = fact.meaning is Term.EPWORTH_SCORE
    try:
        value = fact.number(Dimension.COUNT if is_epworth else Dimension.BODY_MASS, site)
    except UnsoundError:
        draft.skip(str(fact.meaning), _UNREADABLE)
        return
    when = read_date(segment, 14, site.zone, f"date of {fact.meaning}", draft)
    if not segment.field(14).part():
        when = read_time(fact.request, 7, site.zone)
    score = Score(value, segment.number, when.day, when.instant.timestamp() if when.instant else 0)
    (draft.epworth if is_epworth else draft.body_mass_index).append(score)


def _add_figure(figure: Obx, draft: Draft, site: Site) -> None:
    meaning, recording = figure.meaning, draft.recordings[0]
    if isinstance(meaning, Index):
        _add_summary(figure, meaning, Dimension.RATE, draft, site)
    elif isinstance(meaning, EventKind):
        _add_summary(figure, meaning, Dimension.COUNT, draft, site)
    elif meaning is Term.RESIDUAL_AHI:
        _add_summary(figure, Index.AHI, Dimension.RATE, draft, site)
    elif meaning is Term.TOTAL_SLEEP_TIME:
        _add_summary(figure, meaning, Dimension.TIME, draft, site)
    elif isinstance(meaning, LabFigure):
        _add_lab_value(figure, meaning, draft, site)
    elif meaning in LIGHTS:
        _add_lights(figure, Term(meaning), draft, site)
    elif meaning == RECORDING_TIME:
        _set_length(figure, recording, site)
    elif meaning is Term.STUDY_TYPE:
        recording.study_type = _choice(figure, StudyType, recording.study_type, site)
    else:
        recording.hypopnea_rule = _choice(figure, HypopneaRule, recording.hypopnea_rule, site)


def _add_summary(figure: Obx, of: Figure, dimension: Dimension, draft: Draft, site: Site) -> None:
    segment, on_therapy = figure.segment, figure.meaning is Term.RESIDUAL_AHI
    is_total = not _TOTAL_CODES.isdisjoint((segment.code(3), segment.code(3, 4)))
    value, day = figure.number(Dimension.COUNT if is_total else dimension, site), _day_of(figure, of, draft)
    draft.summaries.append(
        ReportedFigure(of, value, segment.number, day=day, is_total=is_total, on_therapy=on_therapy)
    )


def _day_of(figure: Obx, of: str, draft: Draft) -> date | None:
    """The day in OBX-14, or else in its OBR. It keeps another night's figure from passing for this one's."""
    of_request = read_time(figure.request, 7, None).exact_day
    return read_date(figure.segment, 14, None, f"date of {of}", draft).exact_day or of_request


def _add_lab_value(figure: Obx, of: LabFigure, draft: Draft, site: Site) -> None:
    if of is LabFigure.CHEYNE_STOKES and figure.segment.code(5) in _YES_OR_NO:
        value = float(_YES_OR_NO[figure.segment.code(5)])
    else:
        of, value = lab_value(of, lambda dimension: figure.number(dimension, site))
    draft.lab_values.append(LabValue(of, value, day=_day_of(figure, of, draft)))


def _add_lights(figure: Obx, term: Term, draft: Draft, site: Site) -> None:
    recording = draft.recordings[0]
    started = recording.started
    moment = read_date(figure.segment, 5, site.zone, term, draft).instant
    if started is None or moment is None:
        draft.skip(term, "it or the recording's start has no time of day and zone")
    else:
        draft.lights.append((term, (recording.start_s or 0) + moment.timestamp() - started.timestamp()))


def _set_length(figure: Obx, recording: RecordingDraft, site: Site) -> None:
    length_s = figure.number(Dimension.TIME, site)
    if length_s < 1 or recording.end_s not in (None, length_s):
        raise UnsoundError("a recording has one length, of a second or more", figure.segment.place(5))
    recording.end_s = length_s


def _choice(coded: Obx, kind: type[_Choice], earlier: _Choice | None, site: Site) -> _Choice:
    value = coded.segment.field(5)
    meaning = meaning_of(value, site)
    if not isinstance(meaning, kind):
        cause = f"{quoted(value.text)} is none of {', '.join(kind)}: map it "
        raise UnsoundError((cause, HOW_TO_MAP), coded.segment.place(5))
    if earlier not in (None, meaning):
        raise UnsoundError(f"{coded.meaning} is given twice, and differs", coded.segment.place(5))
    return meaning


def settle_counts(report: Report, draft: Draft) -> None:
    """Drop or refuse incomplete counts. Counts override a reported AHI, so a missing one would lower it."""
    counts = {each.of: each.value for each in draft.summaries if each.of in BREATHING}
    if not counts:
        return
    sleep_s = {each.of: each.value for each in draft.summaries}.get(Term.TOTAL_SLEEP_TIME)
    recording = draft.recordings[0]
    hours = ((recording.end_s if recording.study_type is StudyType.HOME_TEST else sleep_s) or 0) / 3600
    # The fewest events that each reported index can stand for, given that it and its time are rounded.
    totals = [
        each.value if each.is_total else (0.98 * each.value - 0.5) * hours
        for each in draft.summaries
        if each.of in TOTAL_INDICES and not each.on_therapy
    ]
    if totals and sum(counts.values()) < min(totals):
        draft.summaries = [each for each in draft.summaries if each.of not in BREATHING]
        draft.skip("count of apneas or hypopneas", "too few to be all of the reported index", len(counts))
    for each in report.observations:
        if not totals and each.meaning in BREATHING and each.meaning not in counts and not each.has_value:
            cause = f"the count of {each.meaning} has no value, so the other counts would give too low an AHI"
            raise UnsoundError(cause, each.segment.place(5))
