"""Erasing studies for good: one that was withdrawn, or all from before a date."""

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.patients.acting import checked_reason
from sleepbounds.app.results.stored_reports import REPORT_ID
from sleepbounds.app.results.withdrawal import StudyName, find_study
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.hl7.inbound.identity import subject_as_written
from sleepbounds.record import AnalysisEntry
from sleepbounds.record.entries import ErasedRecord, ErasureEntry
from sleepbounds.record.seal import BrokenSealError, Keyring, Signer, open_sealed
from sleepbounds.store import Lock, contents, erasure, records, rejected, uploads, withdrawals
from sleepbounds.store.access import access_log
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.erasure import StoredStudy
from sleepbounds.store.work import jobs
from sleepbounds.study.patient_key import bare_value

KEEP_YEARS = 7
STUDIES_AT_ONCE = 200
"""In one transaction and one sealed erasure, so that the service is never held up for long."""

Lift = Callable[[Connection], AbstractContextManager[None]]


class Plan(NamedTuple):
    studies: list[StoredStudy]
    before: date | None = None


def plan_for_withdrawn(service: Service, study: str | StudyName) -> Plan:
    if isinstance(study, str) and REPORT_ID.fullmatch(study):
        service.reader.refuse_if_erased(study)
    with service.database.reading() as connection:
        study_id = find_study(connection, study, withdrawn=True)
        plan = Plan(erasure.among(connection, [study_id]))
        _check(connection, plan)
    return plan


def plan_by_date(service: Service, before: date, *, allow_recent: bool = False) -> Plan:
    today = service.now().date()
    with service.database.reading() as connection:
        plan = Plan([each for each in erasure.describe(connection) if each.day < before], before)
        _check(connection, plan)
    # As tuples, since 29 February has no seventh anniversary.
    limit = (today.year - KEEP_YEARS, today.month, today.day)
    recent = [each for each in plan.studies if (each.day.year, each.day.month, each.day.day) > limit]
    if recent and not allow_recent:
        raise InputError(
            f"{len(recent)} of these studies are under {KEEP_YEARS} years old, from {recent[0].day} on; "
            "give an earlier date, or --allow-recent if your rules let them go"
        )
    return plan


def erase(
    service: Service, plan: Plan, reason: str, access: Access, signer: Signer, lift: Lift
) -> Iterator[int]:
    """Yields the number of each erasure once it is sealed. `lift` takes the guards off for a transaction."""
    reason = checked_reason(reason)
    for start in range(0, len(plan.studies), STUDIES_AT_ONCE):
        part = plan._replace(studies=plan.studies[start : start + STUDIES_AT_ONCE])
        ids = [each.id for each in part.studies]
        with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
            if erasure.among(connection, ids) != part.studies:
                raise InputError("a study has changed since it was chosen; run this again")
            _check(connection, part)
            keyring, now = service.reader.keyring(connection), service.now()
            left = {n: _remains(connection, n, keyring) for n in erasure.record_numbers(connection, ids)}
            _remove_rejected(connection, part.studies)
            keys = (
                key
                for each in part.studies
                for key in (each.patient, *erasure.patient_keys(connection, each.id))
            )
            uploads.remove_possibly_of(connection, set(map(bare_value, keys)))
            with lift(connection):
                erasure.remove(connection, ids, list(left))
            entry = ErasureEntry(
                id=uuid.uuid4().hex,
                caller=access.caller or "",
                reason=reason,
                before=plan.before,
                studies=len(ids),
                records=left,
            )
            record = records.append(connection, entry, signer, now)
            erasure.add(connection, record.number, left)
            access.patients = dict.fromkeys(each.patient for each in part.studies)
            access_log.add(connection, access.entries(now))
        yield record.number


def _check(connection: Connection, plan: Plan) -> None:
    if plan.before is None and not all(withdrawals.of_study(connection, each.id) for each in plan.studies):
        raise InputError("that study is not withdrawn; run `sleepbounds withdraw` first")
    if erasure.untold_withdrawals(connection).intersection(each.id for each in plan.studies):
        raise InputError(
            "a withdrawal has not reached the EHR yet, and once erased it never would; "
            "wait for it, or see `sleepbounds deliveries`"
        )


def _remains(connection: Connection, number: int, keyring: Keyring) -> ErasedRecord:
    """A record that fails its check is evidence, which an erasure must not clear away."""
    try:
        record = open_sealed(sealed := records.sealed_at(connection, number), keyring)
    except (BrokenSealError, DamagedError) as error:
        raise DamagedError(f"record {number} is not erased, because {error}") from None
    report = record.entry.id if isinstance(record.entry, AnalysisEntry) else None
    return ErasedRecord(sealed.digest, record.previous, record.key_id, report)


def _remove_rejected(connection: Connection, studies: Sequence[StoredStudy]) -> None:
    """Drop the kept HL7 messages that are about these studies, whichever door the studies came by."""
    kept = rejected.every(connection)
    if not kept:
        return
    names = {name for study in studies for name in _names(connection, study)}
    for message in kept:
        if (found := rejected.find(connection, message.id)) and _is_about(found[1], names):
            rejected.remove(connection, message.id)


def _names(connection: Connection, study: StoredStudy) -> Iterator[tuple[str, str]]:
    """Pairs of the study's number and its patient's, as a message would write them."""
    for key in {study.patient, *erasure.patient_keys(connection, study.id)} if study.accession else ():
        yield study.accession or "", key.removeprefix("Patient/").rpartition("|")[2]
    for job in jobs.of_study(connection, study.id):
        if "hl7" in job.media_type and (
            subject := subject_as_written(contents.read(connection, job.submission))
        ):
            yield from ((subject[1], number) for number in subject[2:])


def _is_about(message: bytes, names: set[tuple[str, str]]) -> bool:
    if subject := subject_as_written(message):
        return any((subject[1], number) in names for number in subject[2:])
    # It cannot be parsed, so any two of its fields will do.
    fields = set(re.split(r"[|^~&\r\n]", message.decode(errors="replace")))
    return any(fields.issuperset(name) for name in names)
