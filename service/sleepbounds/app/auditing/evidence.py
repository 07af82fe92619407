"""Exporting one patient's sealed records, with the inputs that they name."""

from sqlalchemy import Connection

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.results.withdrawal import UnknownStudyError
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, quoted
from sleepbounds.record import AnalysisEntry
from sleepbounds.record.evidence import EvidenceExport, ExportedRecord, Trail
from sleepbounds.store import acts, contents, patients, records, studies, withdrawals
from sleepbounds.store.engine import inspection
from sleepbounds.store.patients import SEVERAL_PATIENTS
from sleepbounds.study.patient_key import can_join, is_bare


def export_evidence(
    service: Service, patient: str, access: Access, *, with_withdrawn: bool = False
) -> EvidenceExport:
    """A withdrawn study is left out unless asked for: it, and its reason, may well be another patient's."""
    with inspection.snapshot(service.database) as connection:
        meant = patients.meant_by(connection, patient)
        filed = patients.filed_under(connection, meant)
        if (is_bare(patient) or not can_join(patient)) and patients.are_several(connection, filed):
            raise InputError(SEVERAL_PATIENTS)
        key = min(filed) if filed and is_bare(patient) else patient
        revisions = studies.revisions_of_patient(connection, meant)
        of_study = {each.study_id: withdrawals.of_study(connection, each.study_id) for each in revisions}
        withdrawn = {study_id: each for study_id, each in of_study.items() if each}
        numbers = [
            each.record_number for each in revisions if with_withdrawn or each.study_id not in withdrawn
        ]
        if not numbers:
            but = " but withdrawn ones" if withdrawn else ""
            raise UnknownStudyError(f"{quoted(patient)} has no stored analysis{but}")
        shown = {each.study_id for each in revisions if each.record_number in numbers}
        numbers += _acts_on(connection, meant, shown)
        sealed = [records.sealed_at(connection, number) for number in sorted(numbers)]
        entries = (service.reader.record(each.number).entry for each in sealed)
        digests = {
            d for entry in entries if isinstance(entry, AnalysisEntry) for d in entry.contents.values()
        }
        named = {digest: contents.read(connection, digest) for digest in sorted(digests)}
        before = records.checkpoint(connection, min(numbers) - 1)
        trail = Trail(before.number, before.trail, list(records.digests(connection, before.number)))
    for revision in revisions:
        access.note_patient(revision.patient)
    return EvidenceExport(
        patient=key,
        exported_at=service.now(),
        withheld=0 if with_withdrawn else len(withdrawn),
        records=[
            ExportedRecord(each.number, each.body.decode(), each.digest, each.signature) for each in sealed
        ],
        contents=named,
        trail=trail,
    )


def _acts_on(connection: Connection, keys: set[str], study_ids: set[str]) -> list[int]:
    """The records of all that was done to this patient and these studies."""
    joins = acts.record_numbers(connection, acts.of_keys(connection, keys))
    if None in joins:
        raise InputError("a change to this patient's keys is not sealed yet; try again once a worker has run")
    numbers = list(joins)
    for study_id in study_ids:
        numbers += acts.record_numbers(connection, acts.of_study(connection, study_id))
        numbers += [each.record_number for each in withdrawals.ever_of_study(connection, study_id)]
    return list(filter(None, numbers))
