"""A large store, built quickly: a few small analyses, sealed over and over under other names and dates.

Study N is `ACC-N` of `Patient/pM`, where M is half of N. One patient in twenty is a Smith.
The store verifies and can be searched. It does not replay, since the text of each report
still speaks of the analysis that it was copied from.
"""

import hashlib
from collections import defaultdict
from datetime import date, datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import delete, insert, select

from sleepbounds.analysis import Options, analyze
from sleepbounds.app import Service
from sleepbounds.app.intake.identity import identify, study_key
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.fhir import Stamp, result_bundle
from sleepbounds.fhir.elements import FHIR_JSON, concept, quantity
from sleepbounds.ingest.reading import read_submission
from sleepbounds.record import AnalysisEntry, Entry, format_2
from sleepbounds.record.entries import Review
from sleepbounds.record.listing import UNREVIEWED, listing_of
from sleepbounds.record.seal import Head, Signer, seal
from sleepbounds.store import Lock, contents, records, schema, worklist
from sleepbounds.store.contents import Content, deflate
from sleepbounds.store.work.jobs import Job, JobState

ACCESSION_SYSTEM = "urn:example:accession"
FIRST_DAY, DAYS = date(2024, 1, 1), 730
OPTIONS = Options(rules=("osa-adult",))

_BATCH = 1000
_EVENTS = range(6, 240, 7)
_ID, _PATIENT, _ACCESSION = "f" * 32, "Patient/template", "ACC-template"
_FAMILY, _GIVEN = "Familytemplate", "Giventemplate"
_GIVEN_NAMES = ("Ada", "Bo", "Carmen", "Dev", "Eun", "Femi", "Greta", "Hugo", "Ines", "John", "Kofi")

Rows = dict[Any, list[dict[str, Any]]]


def fill(service: Service, size: int) -> None:
    """Add studies to a migrated database until its chain has `size` records."""
    signer = load_signer(service)
    templates = [_template(service, events) for events in _EVENTS]
    with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
        records.add_key(connection, signer, service.now())
        contents.add_basis(connection, service.packed_basis)
        head = records.head(connection)
    while head.number < size:
        rows: Rows = defaultdict(list)
        for number in range(head.number, min(head.number + _BATCH, size)):
            body, entry = _renamed(*templates[number % len(templates)], number)
            head = _add_record(rows, entry, head, signer, entry.recorded_at)
            rows[schema.contents].append(body._asdict())
            _add_rows(rows, head.number, entry, service.packed_basis.manifest.digest)
        with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
            for table, values in rows.items():
                connection.execute(insert(table), values)


def review(service: Service, last: int) -> None:
    """Seal a review of each record up to this one, as a lab that keeps up with its work would have."""
    signer, now = load_signer(service), service.now()
    reports = select(*schema.analyses.c["id", "study_id", "patient"])
    for first in range(1, last + 1, _BATCH):
        numbers, rows = (first, min(first + _BATCH - 1, last)), Rows({schema.records: [], schema.acts: []})
        with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
            head = records.head(connection)
            for each in connection.execute(reports.where(schema.analyses.c.record_number.between(*numbers))):
                about = {"patient": each.patient, "study_id": each.study_id, "report_id": each.id}
                act = Review(id=each.id[::-1], caller="benchmark", reason="read", acted_at=now, **about)
                head = _add_record(rows, act, head, signer, now)
                rows[schema.acts].append(asdict(act) | {"kind": act.kind(), "record_number": head.number})
            for table, values in rows.items():
                connection.execute(insert(table), values)
            term, number = schema.worklist.c["term", "record_number"]
            connection.execute(
                delete(schema.worklist).where(term + "" == UNREVIEWED, number.between(*numbers))
            )


def _add_record(rows: Rows, entry: Entry, head: Head, signer: Signer, now: datetime) -> Head:
    _, sealed = seal(entry, head, signer, now)
    stored = {"digest": sealed.digest, "signature": sealed.signature, "deflated": deflate(sealed.body)}
    rows[schema.records].append({"number": sealed.number, **stored})
    return sealed.head


def _submission(events: int) -> bytes:
    header = {
        "identifier": [{"system": ACCESSION_SYSTEM, "value": _ACCESSION}],
        "effectivePeriod": {"start": f"{FIRST_DAY}T00:30:00Z", "end": f"{FIRST_DAY}T07:30:00Z"},
        "component": [{"code": concept("problem-list-complete"), "valueBoolean": True}],
    }
    values = {
        "study": header,
        "total-sleep-time": {"valueQuantity": quantity(6, "h")},
        "hypopnea": {"valueInteger": events},
        "epworth-score": {"valueInteger": 6},
    }
    common = {"resourceType": "Observation", "status": "final", "subject": {"reference": _PATIENT}}
    entries = [{"resource": {**common, "code": concept(code), **own}} for code, own in values.items()]
    name = {"family": _FAMILY, "given": [_GIVEN]}
    entries.append({"resource": {"resourceType": "Patient", "id": "template", "name": [name]}})
    return msgspec.json.encode({"resourceType": "Bundle", "type": "collection", "entry": entries})


def _template(service: Service, events: int) -> tuple[bytes, AnalysisEntry]:
    body, now = _submission(events), service.now()
    study = read_submission(body, FHIR_JSON, service.basis)
    analysis = analyze(study, OPTIONS, service.basis)
    return body, AnalysisEntry(
        id=_ID,
        caller="benchmark",
        received_at=now,
        recorded_at=now,
        media_type=FHIR_JSON,
        submission="",
        fetched=None,
        options=msgspec.Raw(msgspec.json.encode(OPTIONS)),
        basis={name: Content.of(part).digest for name, part in service.basis.parts.items()},
        study_id=_ID,
        study=identify(study),
        study_digest="",
        issued=None,
        revision=1,
        replaces=None,
        bundle=msgspec.Raw(result_bundle(analysis.result, Stamp(_ID, now, caller="benchmark"))),
        result=msgspec.Raw(msgspec.json.encode(analysis.result)),
    )


def _renamed(body: bytes, template: AnalysisEntry, number: int) -> tuple[Content, AnalysisEntry]:
    patient = number // 2
    names = {
        _FAMILY: f"Family{patient}x" if patient % 20 else "Smith",
        _GIVEN: _GIVEN_NAMES[patient % len(_GIVEN_NAMES)],
        _ID: hashlib.sha256(b"%d" % number).hexdigest()[:32],
        _PATIENT: f"Patient/p{patient}",
        _ACCESSION: f"ACC-{number}",
        str(FIRST_DAY): str(FIRST_DAY + timedelta(number % DAYS)),
    }
    text = msgspec.json.encode(template)
    for old, new in names.items():
        body, text = (each.replace(old.encode(), new.encode()) for each in (body, text))
    content = Content.of(body)
    entry = msgspec.json.decode(text, type=AnalysisEntry)
    return content, replace(entry, submission=content.digest, study_digest=content.digest)


def _add_rows(rows: Rows, number: int, entry: AnalysisEntry, basis: str) -> None:
    analysis, findings = format_2.project(number, entry)
    rows[schema.analyses].append(analysis._asdict())
    rows[schema.findings] += (finding._asdict() for finding in findings)
    rows[schema.worklist] += worklist.rows(number, listing_of(entry, format_2.result_in(entry)), True, True)
    known_by = {
        name: getattr(analysis, name) for name in ("patient", "identifier_system", "identifier_value")
    }
    key = study_key(entry.study, entry.study_digest)
    rows[schema.studies].append({"id": entry.study_id, "key": key, "current_record": number, **known_by})
    shared = {name: getattr(entry, name) for name in Job.__struct_fields__ if hasattr(entry, name)}
    options = bytes(entry.options).decode()
    own = {"basis": basis, "options": options}
    ended = {"state": JobState.DONE, "attempts": 1, "ended_at": entry.recorded_at, "due_at": None}
    rows[schema.jobs].append(asdict(Job(**shared | own | ended, preliminary=False, deliver=False)))
