"""A sleep system's ORU^R01 as a draft of a study: summary figures, and the patient's facts."""

import re

from sleepbounds.errors import ForOperator, Option, UnsoundError, quoted
from sleepbounds.hl7.inbound.diagnoses import add_problems
from sleepbounds.hl7.inbound.figures import add_observations, settle_counts
from sleepbounds.hl7.inbound.identity import accession_of, aliases_of, order_of, patient_of, visit_of
from sleepbounds.hl7.inbound.observations import HOW_TO_MAP, meaning_of
from sleepbounds.hl7.inbound.report import SCORES, TEST_MESSAGE, Purpose, Report, read_report
from sleepbounds.hl7.inbound.times import read_date, read_time
from sleepbounds.hl7.parsing import UNREADABLE, Message, Segment, parse
from sleepbounds.hl7.site import Site
from sleepbounds.study import Draft, RecordingDraft, StudyType
from sleepbounds.study.assembly.belonging import own_figures
from sleepbounds.study.assembly.marks import tabulate

_WORDS_FOR_TYPE = {
    StudyType.ON_THERAPY: re.compile(r"titrat|\b(c|a|b|bi)?pap\b|\basv\b|\bsplit", re.IGNORECASE),
    StudyType.HOME_TEST: re.compile(r"\b(home|hsa?t|unattended|polygraphy)\b", re.IGNORECASE),
}
_NOTHING_TO_ANALYSE = {
    Purpose.FINALISATION: "the message only makes an earlier result final, so there is nothing to analyse",
    Purpose.WITHDRAWAL: "the message withdraws its study, so there is nothing to analyse",
    Purpose.NO_RESULT: "the message says that there is no result, so there is nothing to analyse",
}


def draft_submission(data: bytes, site: Site) -> Draft:
    """Read a message for the service, which needs a patient and a way to find the study again."""
    report = production_report(data, site)
    draft = draft_report(report, site)
    check_identity(report, draft, site)
    return draft


def production_report(data: bytes, site: Site) -> Report:
    report = read_report(data, site)
    if report.is_test:
        raise UnsoundError("a test message cannot become a patient's result", report.message.header.place(11))
    return report


def draft_message(
    data: bytes, site: Site, study_type: StudyType | None = None, recording_s: float | None = None
) -> Draft:
    """`study_type` and `recording_s` override what the message says."""
    return draft_report(read_report(data, site), site, study_type, recording_s)


def draft_report(
    report: Report, site: Site, study_type: StudyType | None = None, recording_s: float | None = None
) -> Draft:
    if cause := _NOTHING_TO_ANALYSE.get(report.purpose):
        raise UnsoundError(cause, report.request.place(25))
    draft, request = draft_identity(report, site), report.request
    recording = draft.recordings[0]
    draft.preliminary = report.is_preliminary
    add_observations(report, draft, site)
    _refuse_undated(report, draft, site)
    recording.study_type = study_type or recording.study_type or _study_type(request, site)
    recording.hypopnea_rule = recording.hypopnea_rule or site.hypopnea_rule
    recording.end_s = recording_s or recording.end_s or _length_s(request, draft, site)
    # Counts are compared with this night's index only.
    draft.summaries = own_figures(draft.summaries, recording, tabulate(draft.marks, draft.locate), draft)
    settle_counts(report, draft)
    add_problems(report.message, draft)
    _add_birth(report.message, draft)
    if any(UNREADABLE in pid.whole(5).text for pid in report.message.all("PID")):
        draft.skip("patient's name (PID-5)", "it is not in the character set of MSH-18")
    if report.is_test:
        draft.skip(*TEST_MESSAGE)
    return draft


def draft_facts(report: Report, site: Site) -> Draft:
    """The scores and the birth date of a message that holds no scoring."""
    draft = draft_identity(report, site)
    # Under a sleep study's code, an unknown number beside the score may be an index that is not mapped.
    has_unknown = any(
        each.meaning is None and each.has_value and each.is_numeric for each in report.observations
    )
    add_observations(report, draft, site, needs_figures=has_unknown and not is_order_of_score(report, site))
    _add_birth(report.message, draft)
    return draft


def is_order_of_score(report: Report, site: Site) -> bool:
    return meaning_of(report.request.field(4), site) in SCORES


def draft_patient(data: bytes, site: Site) -> Draft:
    message = parse(data)
    draft = Draft(str, patient=patient_of(message, site))
    _add_birth(message, draft)
    return draft


def _add_birth(message: Message, draft: Draft) -> None:
    for pid in message.all("PID"):
        draft.birth = read_date(pid, 7, None, "birth date", draft).days


def draft_identity(report: Report, site: Site) -> Draft:
    """Only what the study is known by and when it was issued, which is all that a change of status needs."""
    segments, request = report.message.segments, report.request

    def locate(number: int) -> str:
        if number < 0:
            return "the message"
        segment = segments[number - 1]
        return segment.place(5 if segment.name == "OBX" else None)

    draft = Draft(locate, patient=patient_of(report.message, site), identifier=accession_of(report, site))
    draft.aliases = aliases_of(report.message, site)
    draft.orders = set(filter(None, [order_of(report, site)]))
    draft.encounter = visit_of(report.message, site)
    start, issued = read_time(request, 7, site.zone), read_time(request, 22, site.zone)
    for what, when in (("time of the start (OBR-7)", start), ("time of the report (OBR-22)", issued)):
        if when.doubt:
            draft.skip(what, when.doubt)
    draft.recordings = [RecordingDraft(request.number, start_s=0, started=start.instant)]
    draft.issued = issued.instant
    draft.dated(start.exact_day)
    if start.days and not start.exact_day:
        draft.skip("time of the start (OBR-7)", "it names no day")
    return draft


def _refuse_undated(report: Report, draft: Draft, site: Site) -> None:
    """Refuse an unreadable OBR-7, but only if there are other dates to compare with it."""
    if draft.day or not report.request.field(7).part():
        return
    draft.dated(read_time(report.request, 8, site.zone).exact_day)
    days = [each.day for each in draft.summaries]
    days += [each.day for each in draft.epworth + draft.body_mass_index]
    if draft.day is None and any(days):
        cause = (
            f"{quoted(report.request.field(7).text)} is not a day such as 20260301, so the dates in OBX-14 "
            "cannot be compared with the study's"
        )
        raise UnsoundError(cause, report.request.place(7))


def check_identity(report: Report, draft: Draft, site: Site) -> None:
    if draft.patient is None:
        place = next((pid.place(3) for pid in report.message.all("PID")), None)
        raise UnsoundError("PID-3 has no record number, so the result could not be filed", place)
    if draft.identifier is None and draft.recordings[0].started is None:
        start = read_time(report.request, 7, site.zone)
        doubt = ForOperator(
            f", but {start.doubt}" if start.doubt else "", (", which is unsure; give ", Option("study-id"))
        )
        cause = "with no accession number, a study is known by the time of its start in OBR-7"
        raise UnsoundError((cause, doubt), report.request.place(3))


def _study_type(request: Segment, site: Site) -> StudyType:
    """The type by OBR-4. A doubt is refused: a night on therapy, read as diagnostic, would show no apnea."""
    service = request.field(4)
    if isinstance(mapped := meaning_of(service, site), StudyType):
        return mapped
    usual = site.study_type or StudyType.PSG
    suggested = next((kind for kind, words in _WORDS_FOR_TYPE.items() if words.search(service.text)), usual)
    if suggested is not usual:
        advice = ForOperator(
            f"map its code to one of {', '.join(StudyType)} {HOW_TO_MAP}", ("give ", Option("study-type"))
        )
        raise UnsoundError(
            (f"{quoted(service.text)} may not be a `{usual}` study: ", advice), request.place(4)
        )
    return usual


def _length_s(request: Segment, draft: Draft, site: Site) -> float | None:
    """The recording time, which a home test needs. Local times will not do, since clocks may change."""
    start, end = read_time(request, 7, site.zone), read_date(request, 8, site.zone, "time of the end", draft)
    is_home_test = draft.recordings[0].study_type is StudyType.HOME_TEST
    if start.instant and end.instant:
        if end.instant > start.instant or is_home_test:
            return (end.instant - start.instant).total_seconds()
        draft.skip("time of the end (OBR-8)", "it is not after the start")
    if not is_home_test:
        return None
    field, when = (8, end) if start.instant else (7, start)
    why = ForOperator(when.doubt or "it gives no time of day", ("give ", Option("recording-hours")))
    cause = "a home test needs its recording time, from an OBX `recording-time` or OBR-7 and OBR-8; "
    raise UnsoundError((cause, why), request.place(field))
