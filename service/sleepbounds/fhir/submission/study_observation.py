"""The `study` Observation, which describes one recording and names the study."""

from collections.abc import Sequence
from typing import TypeVar

from sleepbounds.errors import UnsoundError
from sleepbounds.fhir import times
from sleepbounds.fhir.decoding import entry_path
from sleepbounds.fhir.structs import Observation, Valued
from sleepbounds.fhir.submission import values
from sleepbounds.fhir.submission.code_map import CodeMap
from sleepbounds.fhir.submission.lab_figures import LAB_TERMS, read_lab_term
from sleepbounds.fhir.submission.references import Resolver, identifiers_of
from sleepbounds.study import Draft, EventKind, HypopneaRule, RecordingDraft, StudyType
from sleepbounds.study.limits import MAX_REMARK_CHARS, MAX_REMARKS
from sleepbounds.study.terms import Term

_Value = TypeVar("_Value")


def read_studies(
    studies: Sequence[tuple[Observation, int, str | None]], draft: Draft, codes: CodeMap, links: Resolver
) -> None:
    """With several nights, the study takes its identifier and its encounter from the first."""
    named = []
    for observation, entry, scorer in studies:
        place = entry_path(entry)
        recording = _recording(observation, entry, scorer, draft)
        # An empty study type must be refused, and not pass for the default.
        components = values.components(bytes(observation.component), codes, place, keep_empty=True)
        for meaning, component, here in components:
            if meaning and meaning in LAB_TERMS:
                read_lab_term(meaning, component, observation, here, draft)
            else:
                _read_component(meaning, component, here, recording, draft, codes)
        draft.recordings.append(recording)
        draft.orders.update(filter(None, map(links.link, observation.based_on)))
        if observation.issued:
            with values.optional("time of issue", draft):
                issued = times.instant(observation.issued, f"{place}.issued")
                draft.issued = max(issued, draft.issued or issued)
        named.append((recording.start_s or 0, identifiers_of(observation.identifier), observation.encounter))
    for _, identifiers, encounter in sorted(named, key=lambda one: (*one[:2], repr(one[2]))):
        draft.identifier = draft.identifier or next(iter(identifiers), None)
        draft.encounter = draft.encounter or links.link(encounter)


def _recording(observation: Observation, entry: int, scorer: str | None, draft: Draft) -> RecordingDraft:
    recording, place = RecordingDraft(entry, scorer=scorer), entry_path(entry)
    day, recording.started = times.effective(observation, place)
    recording.start_s, recording.end_s = times.span(observation, place)
    draft.dated(day)
    return recording


def _read_component(
    meaning: str | None,
    component: Valued,
    place: str,
    recording: RecordingDraft,
    draft: Draft,
    codes: CodeMap,
) -> None:
    def only(earlier: _Value | None, value: _Value) -> _Value:
        if earlier is not None and earlier != value:
            raise UnsoundError(f"`{meaning}` is given twice, and differs", place)
        return value

    match meaning:
        case Term.STUDY_TYPE:
            recording.study_type = only(
                recording.study_type, values.coded(component, StudyType, codes, place)
            )
        case Term.HYPOPNEA_RULE:
            rule = values.coded(component, HypopneaRule, codes, place)
            recording.hypopnea_rule = only(recording.hypopnea_rule, rule)
        case Term.PAP_START:
            if component.value_date_time is None:
                raise UnsoundError("a valueDateTime is needed", place)
            pap_start_s = times.instant(component.value_date_time, place).timestamp()
            recording.pap_start_s = only(recording.pap_start_s, pap_start_s)
        case Term.PROBLEM_LIST_COMPLETE:
            draft.state_problem_list(complete=values.flag(component, place))
        case Term.SCORED:
            recording.scored.add(values.coded(component, EventKind, codes, place))
        case Term.DATE_UNKNOWN if values.flag(component, place):
            recording.started = draft.day = None
        case Term.ZONE_UNKNOWN if values.flag(component, place) and recording.started:
            recording.started = recording.started.replace(tzinfo=None)
        case Term.INPUT_CAUTION:
            _add_remark(component, draft.cautions, place)
        case Term.INPUT_NOTE:
            _add_remark(component, draft.notes, place)
        case _:
            draft.skip("component of the study", "not one that is read")


def _add_remark(component: Valued, remarks: set[str], place: str) -> None:
    """The text goes into every form of the result, so it is kept to one short line."""
    text = "".join(c if c.isprintable() else " " for c in (component.value_string or "")[:MAX_REMARK_CHARS])
    if not text.strip():
        raise UnsoundError("a valueString is needed", place)
    remarks.add(text)
    if len(remarks) > MAX_REMARKS:
        raise UnsoundError(f"over the limit of {MAX_REMARKS} cautions or notes", place)
