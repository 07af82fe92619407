"""A study written as a submission Bundle, which reads back to the same counts and facts."""

import math
import uuid
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from msgspec.structs import astuple

from sleepbounds.fhir import elements
from sleepbounds.fhir.elements import Json, concept, present, quantity, valued
from sleepbounds.fhir.submission.conditions import CLINICAL_STATUS, VERIFICATION_STATUS
from sleepbounds.fhir.submission.hypnodensity import hypnodensity_observation
from sleepbounds.study import Facts, LabFigure, Link, Recording, Scoring, Study, study_digest
from sleepbounds.study.terms import HYPOPNEA_TOTAL, Term
from sleepbounds.study.values import AROUSAL_NOT_STATED
from sleepbounds.study.vocabulary import HYPOPNEAS, MARKS, EventKind, NeverCounted

# FHIR has no time without a date and a zone. These stand in, and a component of the study says so.
_STAND_IN = datetime(2000, 1, 1, tzinfo=UTC)


def submission_bundle(study: Study) -> Json:
    """The Bundle leaves out whatever the ledger lists as skipped or duplicate."""
    subject = {"subject": elements.reference(study.patient.link)} if study.patient else {}
    scoring_status = "preliminary" if study.preliminary else "final"
    observations = [
        *(
            {"status": scoring_status, **each}
            for n, one in enumerate(study.recordings)
            for each in _recording(one, n, study)
        ),
        *({"status": "final", **each} for each in _scores(study)),
    ]
    resources = [
        *({"resourceType": "Observation", **each, **subject} for each in observations),
        *(each | subject for each in _conditions(study.facts)),
    ]
    namespace = uuid.UUID(study_digest(study)[:32])
    entries = [
        {"fullUrl": uuid.uuid5(namespace, str(n)).urn, "resource": one} for n, one in enumerate(resources)
    ]
    if patient := _patient(study):
        reference = (study.patient.link.reference or "") if study.patient else ""
        url = reference if reference.startswith("urn:") else uuid.uuid5(namespace, "patient").urn
        # An unnamed patient gets no URL, because a reader would take it for their id.
        address = {"fullUrl": url} if study.patient else {}
        entries.insert(0, {**address, "resource": {"resourceType": "Patient", **patient}})
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def _patient(study: Study) -> Json:
    found: Json = {"birthDate": str(study.facts.birth) if study.facts.birth else None}
    if patient := study.patient:
        name = {"family": patient.family_name, "given": [patient.given_name] if patient.given_name else None}
        found["id"] = patient.key.removeprefix("Patient/") if patient.key.startswith("Patient/") else None
        found["identifier"] = [elements.identifier(each) for each in patient.identifiers]
        found["name"] = [present(name)] if present(name) else None
    return present(found)


class _Axis:
    """Writes the milliseconds of one recording as FHIR times."""

    def __init__(self, recording: Recording, night: int) -> None:
        start = recording.start or _STAND_IN + timedelta(days=2 * night)
        self._zone = start.tzinfo or UTC
        self._start = start.replace(tzinfo=self._zone).astimezone(UTC)

    def at(self, ms: int) -> str:
        return elements.date_time((self._start + timedelta(milliseconds=ms)).astimezone(self._zone))

    def period(self, start_ms: int, end_ms: int | None) -> Json:
        end = {} if end_ms is None else {"end": self.at(end_ms)}
        return {"effectivePeriod": {"start": self.at(start_ms), **end}}


def _recording(recording: Recording, night: int, study: Study) -> Iterator[Json]:
    axis = _Axis(recording, night)
    for scoring in recording.scorings:
        performer = {"performer": [{"display": scoring.scorer}]} if scoring.scorer else {}
        moment = {"effectiveDateTime": axis.at(0)} if recording.start or len(study.recordings) > 1 else {}
        yield _header(recording, scoring, study, axis) | performer
        yield from (mark | performer for mark in _marks(scoring, recording, axis))
        yield from (figure | moment | performer for figure in _figures(scoring))
    if density := recording.hypnodensity:
        yield hypnodensity_observation(density) | axis.period(density.start_ms, density.end_ms)
    yield from (
        {"code": concept(NeverCounted.ARTIFACT), **axis.period(*span)} for span in recording.artifacts
    )


def _header(recording: Recording, scoring: Scoring, study: Study, axis: _Axis) -> Json:
    coded = [(Term.STUDY_TYPE, recording.study_type), (Term.HYPOPNEA_RULE, recording.hypopnea_rule)]
    components = [
        *(valued(code, "valueCodeableConcept", concept(value)) for code, value in coded if value),
        *(valued(Term.SCORED, "valueCodeableConcept", concept(kind)) for kind in sorted(scoring.declared)),
    ]
    moments = {
        Term.PAP_START: recording.pap_start_ms,
        Term.LIGHTS_OFF: recording.lights_off_ms,
        Term.LIGHTS_ON: recording.lights_on_ms,
    }
    components += [
        valued(code, "valueDateTime", axis.at(ms)) for code, ms in moments.items() if ms is not None
    ]
    components += [elements.figure(*each) for each in recording.lab_figures.items()]
    only_a_day = recording.start is None and study.day and not (len(scoring.events) or recording.duration_ms)
    flags = {
        Term.PROBLEM_LIST_COMPLETE: study.facts.problem_list_complete,
        Term.DATE_UNKNOWN: recording.start is None and not only_a_day,
        Term.ZONE_UNKNOWN: recording.start is not None and recording.start.tzinfo is None,
    }
    components += [valued(code, "valueBoolean", True) for code, holds in flags.items() if holds]
    remarks = ((Term.INPUT_CAUTION, study.cautions), (Term.INPUT_NOTE, study.notes))
    components += [valued(code, "valueString", text) for code, texts in remarks for text in texts]
    when = {"effectiveDateTime": str(study.day)} if only_a_day else axis.period(0, recording.duration_ms)
    return present(
        {
            "identifier": [elements.identifier(study.identifier)] if study.identifier else None,
            "basedOn": [elements.reference(order) for order in study.orders],
            "code": concept(Term.STUDY),
            "encounter": elements.reference(study.encounter or Link()),
            **when,
            "issued": elements.date_time(study.issued) if study.issued and study.issued.tzinfo else None,
            "component": components,
        }
    )


def _marks(scoring: Scoring, recording: Recording, axis: _Axis) -> Iterator[Json]:
    nadirs, density = recording.nadirs, recording.hypnodensity
    # Stages that only stand in must not read back as scored ones.
    stages = [] if density and density.stands_in else [(Term.SLEEP_STAGE, scoring.stages)]
    for code, timeline in (*stages, (Term.BODY_POSITION, scoring.positions)):
        for mark, start_ms, end_ms in zip(*(column.tolist() for column in astuple(timeline)), strict=True):
            yield valued(code, "valueCodeableConcept", concept(MARKS[mark])) | axis.period(start_ms, end_ms)
    rows = zip(*(column.tolist() for column in astuple(scoring.events)), strict=True)
    for mark, start_ms, end_ms, depth, arousal in rows:
        components = []
        if not math.isnan(depth):
            components.append(valued(EventKind.DESATURATION, "valueQuantity", quantity(depth, "%")))
        if start_ms in nadirs:
            components.append(elements.figure(LabFigure.NADIR_SPO2, nadirs[start_ms]))
        if arousal != AROUSAL_NOT_STATED:
            components.append(valued(EventKind.AROUSAL, "valueBoolean", bool(arousal)))
        yield present(
            {"code": concept(MARKS[mark]), **axis.period(start_ms, end_ms), "component": components}
        )


def _figures(scoring: Scoring) -> Iterator[Json]:
    if scoring.total_sleep_ms is not None:
        yield valued(Term.TOTAL_SLEEP_TIME, "valueQuantity", quantity(scoring.total_sleep_ms / 1000, "s"))
    typed = sum(scoring.counts.get(kind, 0) for kind in HYPOPNEAS if kind is not EventKind.HYPOPNEA)
    for kind, count in scoring.counts.items():
        if kind is EventKind.HYPOPNEA and count == typed > 0 and kind in scoring.standing_counts:
            # Under our own code this count would be refused as a possible total, so the total is written.
            yield {"code": {"coding": [elements.coding(HYPOPNEA_TOTAL)]}, "valueInteger": count + typed}
        else:
            yield valued(kind, "valueInteger", count)
    yield from (
        valued(index, "valueQuantity", quantity(rate, "/h")) for index, rate in scoring.reported.items()
    )


def _scores(study: Study) -> Iterator[Json]:
    facts, last_day = study.facts, study.end.date() if study.end else study.day

    def when(day: date | None) -> Json:
        # A score taken after the study is marked as added later, or it would not count when read back.
        later = (
            [valued(Term.ADDED_LATER, "valueBoolean", True)] if day and last_day and day > last_day else None
        )
        return present({"effectiveDateTime": day and str(day), "component": later})

    if facts.epworth is not None:
        yield valued(Term.EPWORTH_SCORE, "valueInteger", facts.epworth) | when(facts.epworth_day)
    if facts.body_mass_index is not None:
        value = quantity(facts.body_mass_index, "kg/m2")
        yield valued(Term.BODY_MASS_INDEX, "valueQuantity", value) | when(facts.body_mass_index_day)


def _conditions(facts: Facts) -> Iterator[Json]:
    groups = (
        ([concept(each) for each in sorted(facts.conditions)], "active", "confirmed"),
        ([concept(each) for each in sorted(facts.resolved_conditions)], "resolved", "confirmed"),
        ([concept(each) for each in sorted(facts.doubtful_conditions)], "active", "unconfirmed"),
        ([{"text": "Not recognised"}] * facts.unrecognised_conditions, "active", "confirmed"),
    )
    for codes, clinical, verification in groups:
        yield from (condition_resource(code, clinical, verification) for code in codes)


def condition_resource(code: object, clinical: str, verification: str) -> Json:
    return {
        "resourceType": "Condition",
        "clinicalStatus": {"coding": [{"system": CLINICAL_STATUS, "code": clinical}]},
        "verificationStatus": {"coding": [{"system": VERIFICATION_STATUS, "code": verification}]},
        "code": code,
        "subject": {"display": "The patient"},
    }
