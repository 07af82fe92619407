"""A person's files, kept with what they entered until they save the study or leave it."""

import uuid
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from sleepbounds.analysis import Options, analyze, parse_options
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.results.documents import Documents
from sleepbounds.app.results.stored_reports import REPORT_ID
from sleepbounds.app.service import Service
from sleepbounds.auth import Caller
from sleepbounds.errors import InputError
from sleepbounds.ingest.filing import Filing
from sleepbounds.ingest.payload import Payload
from sleepbounds.ingest.sources import Source, naming
from sleepbounds.labfiles import Details, folder_of, one_for_each_study
from sleepbounds.labfiles.formats import stem_of
from sleepbounds.labfiles.identity import keys_of
from sleepbounds.labfiles.readers.hypnodensity import belongs_to, parse_hypnodensity
from sleepbounds.store import Lock, uploads
from sleepbounds.store.uploads import Entries, Upload
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Patient
from sleepbounds.study.patient_key import bare_value

MOST_VERSIONS = 20
ONE_STUDY = "choose the file of one study, or all the files of one export"


def owner_of(caller: Caller) -> str:
    """One client's token may act for several people."""
    return repr((caller.name, caller.subject))


def keep(service: Service, owner: str, files: dict[str, bytes], entries: Entries) -> Upload:
    upload = Upload(uuid.uuid4().hex, files, {1: entries}, None)
    with service.database.writing(Lock.UPLOADS) as connection:
        uploads.add(connection, upload, owner, service.now())
    return upload


def find(service: Service, owner: str, upload_id: str) -> Upload | None:
    if not REPORT_ID.fullmatch(upload_id):
        return None
    with service.database.reading() as connection:
        return uploads.find(connection, upload_id, owner, service.now())


def enter(service: Service, upload: Upload, entries: Entries) -> int:
    """Keep these as the latest entries, and give their version."""
    version = next((n for n, old in upload.versions.items() if old == entries), max(upload.versions) + 1)
    earlier = [each for each in upload.versions.items() if each[0] != version][1 - MOST_VERSIONS :]
    with service.database.writing(Lock.UPLOADS) as connection:
        uploads.set_versions(connection, upload.id, dict(earlier) | {version: entries})
    return version


def note_use(service: Service, upload: Upload, patient: Patient | None) -> None:
    """`patient` is that of the version in view. An erasure must also find one whom another version names."""
    typed = (text for entries in upload.versions.values() for text in entries.get("patient", ()))
    numbers = set(map(bare_value, (*keys_of(patient), *typed))) if patient else set()
    with service.database.writing(Lock.UPLOADS) as connection:
        uploads.touch(connection, upload.id, numbers, service.now())


def discard(service: Service, owner: str, upload_id: str) -> None:
    if find(service, owner, upload_id):
        with service.database.writing(Lock.UPLOADS) as connection:
            uploads.remove(connection, upload_id)


def first_of(files: Mapping[str, bytes]) -> str:
    """The file to open. The others are read with it."""
    exports = [name for name in files if not belongs_to(name)]
    firsts = one_for_each_study(exports, folder_of(files))
    if len(firsts) != 1:
        raise InputError(ONE_STUDY)
    own = {key.casefold() for name in exports for key in (name, Path(name).stem, stem_of(name))}
    described = [each.casefold() for each in map(belongs_to, files) if each]
    if described[1:] or not own.issuperset(described):
        raise InputError("choose one hypnodensity, which is named after the study's own file")
    return firsts[0]


def preview(service: Service, files: Mapping[str, bytes], details: Details) -> Documents:
    """Analyse as `save` would, but without the EHR's facts, and store nothing."""
    filing = _filing(files, details)
    study, options = filing.read(service.basis), _options(service)
    with naming(filing.source.place):
        return Documents(analyze(study, options, service.basis).result, service.basis, options, study)


def save(service: Service, upload: Upload, details: Details, access: Access) -> Job:
    def send(payload: Payload) -> Job:
        assert access.caller
        return submit(service, Submission(*payload, access.caller, _options(service), access=access))

    filing = _filing(upload.files, details)
    job = filing.send(filing.read(service.basis), service.basis, send)
    with service.database.writing(Lock.UPLOADS) as connection:
        uploads.mark_saved(connection, upload.id, job.id)
    return job


def _filing(files: Mapping[str, bytes], details: Details) -> Filing:
    for name in filter(belongs_to, files):
        with naming(name):
            details = replace(details, hypnodensity=parse_hypnodensity(files[name], name))
    name = first_of(files)
    return Filing(Source(Path(name), files[name]), details, folder_of(files), {})


def _options(service: Service) -> Options:
    return parse_options({}, service.basis)
