"""What the report of a stored analysis is drawn from: the sealed result, and the study read again."""

from typing import Any, NamedTuple

import msgspec

from sleepbounds.analysis import Basis
from sleepbounds.api import read_submission
from sleepbounds.app.reading import read_resource
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.report.document import Filing, Standing
from sleepbounds.store import contents, records, studies
from sleepbounds.study import Study


class StoredReport(NamedTuple):
    result: dict[str, Any]
    study: Study | None
    """None where this release no longer accepts the submission. Its result still stands."""
    filing: Filing


def stored_report(service: Service, analysis_id: str) -> StoredReport | None:
    resource = read_resource(service, "DiagnosticReport", analysis_id)
    with service.database.reading() as connection:
        record = records.of_analysis(connection, analysis_id) if resource else None
        if resource is None or record is None:
            return None
        entry = record.entry
        is_current = studies.current_record(connection, entry.study_id) == record.number
        basis = Basis({name: contents.read(connection, part) for name, part in entry.basis.items()})
        body = contents.read(connection, entry.submission)
        fetched = contents.read(connection, entry.fetched) if entry.fetched else None
    try:
        study = read_submission(body, entry.media_type, basis, fetched, entry.received_at.date())
    except InputError:
        study = None
    status = msgspec.json.decode(resource)["status"]
    standing = Standing.CURRENT if is_current else Standing.SUPERSEDED
    filing = Filing(
        id=entry.id,
        revision=entry.revision,
        recorded_at=entry.recorded_at,
        amends=status == "amended",
        standing=Standing.WITHDRAWN if status == "entered-in-error" else standing,
    )
    return StoredReport(msgspec.json.decode(entry.result), study, filing)
