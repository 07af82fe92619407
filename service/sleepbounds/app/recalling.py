"""A stored report, with its standing today and the study that it was made from."""

import re
from dataclasses import dataclass
from functools import cached_property

import msgspec

from sleepbounds.analysis import Basis, Options
from sleepbounds.app.archive import Archive
from sleepbounds.app.service import Service
from sleepbounds.audit import AnalysisEntry, as_withdrawn
from sleepbounds.audit.revisions import Standing
from sleepbounds.store import records, studies, withdrawals
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.study import Study

REPORT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class StoredReport:
    """The basis and the study are read when they are first asked for."""

    record_number: int
    entry: AnalysisEntry
    standing: Standing
    withdrawal: Withdrawal | None
    _archive: Archive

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


def recall(service: Service, report_id: str) -> StoredReport | None:
    """Any revision of any study, by the id of its DiagnosticReport."""
    if not REPORT_ID.fullmatch(report_id):
        return None
    with service.database.reading() as connection:
        record = records.of_analysis(connection, report_id)
        if record is None:
            return None
        # In this order, since a withdrawal in between must not read as a newer revision.
        is_current = studies.current_record(connection, record.entry.study_id) == record.number
        withdrawal = None if is_current else withdrawals.of_study(connection, record.entry.study_id)
    standing = Standing.CURRENT if is_current else Standing.WITHDRAWN if withdrawal else Standing.SUPERSEDED
    return StoredReport(record.number, record.entry, standing, withdrawal, service.archive)
