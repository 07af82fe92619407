"""A digest of a study's content, by which a repeated submission is known.

Stored digests must go on matching, so this lists the fields that count and spells each by its code. The
classes of a study can change freely. A new field that tells studies apart goes after those of version 1,
and only when it is not empty, so that a study without it keeps its digest.
"""

import hashlib
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sleepbounds.study.values import (
    Events,
    Facts,
    Hypnodensity,
    Identifier,
    Link,
    Patient,
    Recording,
    Scoring,
    Study,
    Timeline,
)
from sleepbounds.study.vocabulary import MARKS

# A mark is hashed as its place in this list, so new codes go at the end.
_MARK_CODES = """
    obstructive-apnea central-apnea mixed-apnea apnea hypopnea obstructive-hypopnea central-hypopnea rera
    leg-movement leg-movement-left leg-movement-right arousal desaturation
    wake n1 n2 n3 rem unscored nrem asleep supine left right prone upright lateral
"""
_PLACE_OF_MARK = np.array([_MARK_CODES.split().index(mark) for mark in MARKS])

_Fields = dict[str, Any]


def study_digest(study: Study) -> str:
    """Equal for studies that differ only in the order, spacing or time zone in which they were written."""
    return hashlib.sha256(msgspec.msgpack.encode(_first_fields(study) | _later_fields(study))).hexdigest()


def _later_fields(study: Study) -> _Fields:
    """Notes and the dates of scores are left out: they move no number, and stored studies have such dates."""
    artifacts = [recording.artifacts for recording in study.recordings]
    nights = [_night(recording) for recording in study.recordings]
    fields: _Fields = {"artifacts": artifacts if any(artifacts) else None, "cautions": study.cautions}
    fields["nights"] = nights if any(nights) else None
    return {name: value for name, value in fields.items() if value}


def _night(recording: Recording) -> _Fields:
    fields = {
        "lights_off_ms": recording.lights_off_ms,
        "lights_on_ms": recording.lights_on_ms,
        "lab_figures": sorted(recording.lab_figures.items()) or None,
        "nadirs": sorted(recording.nadirs.items()) or None,
        "hypnodensity": recording.hypnodensity and _hypnodensity(recording.hypnodensity),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _hypnodensity(density: Hypnodensity) -> _Fields:
    return {
        "start_ms": density.start_ms,
        "epoch_ms": density.epoch_ms,
        "millionths": _integers(np.rint(density.shares * 1e6).astype(np.int64)),
        "stands_in": density.stands_in,
    }


def _first_fields(study: Study) -> _Fields:
    """Version 1. These names and their order never change."""
    return {
        "recordings": [_recording(each) for each in study.recordings],
        "day": None if study.start else study.day,
        "facts": _facts(study.facts),
        "patient": study.patient and _patient(study.patient),
        "identifier": _identifier(study.identifier),
        "preliminary": study.preliminary,
        "issued": in_utc(study.issued),
        "orders": [_link(each) for each in study.orders],
        "encounter": _link(study.encounter),
        "lab_report": _link(study.lab_report),
        "skipped": [
            {"what": each.what, "reason": each.reason, "count": each.count} for each in study.skipped
        ],
    }


def _recording(recording: Recording) -> _Fields:
    return {
        "start": in_utc(recording.start),
        "duration_ms": recording.duration_ms,
        "study_type": recording.study_type,
        "hypopnea_rule": recording.hypopnea_rule,
        "pap_start_ms": recording.pap_start_ms,
        "scorings": [_scoring(each) for each in recording.scorings],
    }


def _scoring(scoring: Scoring) -> _Fields:
    events = scoring.events
    # NaN has more than one bit pattern.
    falls = np.where(np.isnan(events.desaturation), -1.0, events.desaturation).astype("<f8").tobytes()
    return {
        "scorer": scoring.scorer,
        "stages": _spans(scoring.stages),
        "positions": _spans(scoring.positions),
        "events": _spans(events) | {"desaturation": falls, "arousal": _integers(events.arousal)},
        "scored": sorted(scoring.scored),
        "counts": dict(sorted(scoring.counts.items())),
        "reported": dict(sorted(scoring.reported.items())),
        "total_sleep_ms": scoring.total_sleep_ms,
        "duplicates": dict(sorted(scoring.duplicates.items())),
        "declared": sorted(scoring.declared),
    }


def _spans(spans: Timeline | Events) -> _Fields:
    return {
        "mark": _integers(_PLACE_OF_MARK[spans.mark]),
        "start_ms": _integers(spans.start_ms),
        "end_ms": _integers(spans.end_ms),
    }


def _integers(array: NDArray[np.integer]) -> bytes:
    return array.astype("<i8").tobytes()


def _facts(facts: Facts) -> _Fields:
    return {
        "age": facts.age,
        "epworth": facts.epworth,
        "body_mass_index": facts.body_mass_index,
        "conditions": sorted(facts.conditions),
        "resolved_conditions": sorted(facts.resolved_conditions),
        "doubtful_conditions": sorted(facts.doubtful_conditions),
        "unrecognised_conditions": facts.unrecognised_conditions,
        "problem_list_complete": facts.problem_list_complete,
        "birth": facts.birth and (facts.birth.first, facts.birth.last),
    }


def _patient(patient: Patient) -> _Fields:
    return {
        "key": patient.key,
        "link": _link(patient.link),
        "identifiers": [_identifier(each) for each in patient.identifiers],
        "family_name": patient.family_name,
        "given_name": patient.given_name,
    }


def _link(link: Link | None) -> _Fields | None:
    return {"reference": link.reference, "identifier": _identifier(link.identifier)} if link else None


def _identifier(identifier: Identifier | None) -> _Fields | None:
    return {"system": identifier.system, "value": identifier.value} if identifier else None


def in_utc(moment: datetime | None) -> datetime | None:
    """A time with no zone stays as it is, and never takes this machine's."""
    return moment.astimezone(UTC) if moment and moment.tzinfo else moment
