"""Reading stored reports: as a `StoredReport`, as the served Bundle, or one resource at a time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple, replace

from sleepbounds.analysis import Basis, Options
from sleepbounds.app.results.archive import Archive
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.fhir.results.task import task
from sleepbounds.record import AnalysisEntry, Record, result_in
from sleepbounds.record.revisions import Standing
from sleepbounds.record.withdrawn import as_withdrawn
from sleepbounds.result import Heading, Result
from sleepbounds.store import studies, withdrawals
from sleepbounds.store.search import searches
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.study import Study

REPORT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class StoredReport:
    """The basis and the study are read when they are first asked for."""

    record: Record[AnalysisEntry]
    current_id: str | None
    """The id of the study's current report. None once it is withdrawn."""
    withdrawal: Withdrawal | None
    _archive: Archive

    @property
    def entry(self) -> AnalysisEntry:
        return self.record.entry

    @property
    def standing(self) -> Standing:
        if self.current_id == self.entry.id:
            return Standing.CURRENT
        return Standing.WITHDRAWN if self.withdrawal else Standing.SUPERSEDED

    @cached_property
    def result(self) -> Result:
        return result_in(self.record)

    @cached_property
    def heading(self) -> Heading:
        return _heading_in(self._archive, self.record, self.result)

    @property
    def bundle(self) -> bytes:
        """The result Bundle as it is served today."""
        return as_withdrawn(self.entry.bundle) if self.withdrawal else bytes(self.entry.bundle)

    @property
    def options(self) -> Options:
        return msgspec.json.decode(self.entry.options, type=Options)

    @property
    def basis(self) -> Basis:
        return self._archive.basis(self.entry.basis)

    @cached_property
    def study(self) -> Study:
        return self._archive.study(self.entry, self.basis)


def result_to_show(archive: Archive, record: Record[AnalysisEntry]) -> Result:
    """The result with its whole heading, or with the sealed part if this release refuses the submission."""
    result = result_in(record)
    with suppress(InputError):
        return replace(result, heading=_heading_in(archive, record, result))
    return result


def _heading_in(archive: Archive, record: Record[AnalysisEntry], result: Result) -> Heading:
    """Format 1 did not seal the patient's name or birth date, so those are read from the submission."""
    entry, sealed = record.entry, result.heading
    if record.format > 1 or sealed.patient is None:
        return sealed
    patient, birth = archive.patient(entry, archive.basis(entry.basis), sealed.patient.link)
    return replace(sealed, patient=patient or sealed.patient, birth=birth)


def stored_report(service: Service, report_id: str) -> StoredReport | None:
    """Any revision of any study, by the id of its DiagnosticReport."""
    if not REPORT_ID.fullmatch(report_id):
        return None
    record = service.reader.report(report_id)
    return with_standing(service, record) if record else None


def with_standing(service: Service, record: Record[AnalysisEntry]) -> StoredReport:
    with service.database.reading() as connection:
        # In the other order, a withdrawal between these two reads would look like a newer revision.
        current_id = studies.current_report(connection, record.entry.study_id)
        withdrawal = None if current_id else withdrawals.of_study(connection, record.entry.study_id)
    return StoredReport(record, current_id, withdrawal, service.archive)


class _RawEntry(Struct):
    resource: Raw


class _RawBundle(Struct):
    entry: list[_RawEntry]


class _Name(Struct, rename="camel"):
    resource_type: str
    id: str


def served_bundle(service: Service, job_id: str) -> bytes | None:
    """A finished job's result Bundle, which is `entered-in-error` once its study is withdrawn."""
    report = stored_report(service, job_id)
    return report.bundle if report else None


def served_resources(service: Service, job_id: str) -> dict[tuple[str, str], bytes]:
    """The resources of a job's result, by type and id."""
    bundle = served_bundle(service, job_id)
    entries = msgspec.json.decode(bundle, type=_RawBundle).entry if bundle else []
    return {astuple(msgspec.json.decode(each.resource, type=_Name)): bytes(each.resource) for each in entries}


def read_resource(service: Service, resource_type: str, resource_id: str) -> bytes | None:
    """A Task, or one resource of any revision. Its id starts with its job's."""
    job_id = resource_id.partition("-")[0]
    if not REPORT_ID.fullmatch(job_id):
        return None
    if resource_type != "Task":
        return served_resources(service, job_id).get((resource_type, resource_id))
    with service.database.reading() as connection:
        job = searches.find_task(connection, job_id) if job_id == resource_id else None
    if job is None:
        service.reader.refuse_if_erased(job_id)
    return task(job) if job else None
