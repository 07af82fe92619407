"""Any input as studies. A submission's format is stated; a file's is known from its extension and content.

The HL7 reader is imported on first use, so that `sleepbounds analyze` starts faster.
"""

from collections.abc import Iterable
from datetime import date
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from sleepbounds.analysis import Basis, Options, parse_options
from sleepbounds.errors import MalformedError
from sleepbounds.fhir import draft_bundle
from sleepbounds.fhir.elements import FHIR_JSON, FHIR_XML
from sleepbounds.fhir.submission.parameters import unwrap
from sleepbounds.fhir.submission.read import draft_patient
from sleepbounds.fhir.submission.supplement import add_supplement
from sleepbounds.ingest.basis import code_map, hl7_site, labels, load_basis
from sleepbounds.ingest.sources import (
    FHIR_MARK,
    HL7_V2,
    Source,
    SourceFinder,
    check_size,
    is_hl7,
    is_json,
    naming,
)
from sleepbounds.ingest.text import fhir_text, xml_root
from sleepbounds.labfiles import Details, Folder, apply_details, draft_lab_file, folder_on_disk
from sleepbounds.labfiles.readers.hypnodensity import parse_hypnodensity
from sleepbounds.labfiles.readers.night import draft_night
from sleepbounds.study import Draft, Identifier, Link, RecordingDraft, ScoreWindow, Study, assemble
from sleepbounds.study.assembly.draft import HypnodensityDraft
from sleepbounds.study.limits import MAX_BYTES

NO_DETAILS = Details()


def read_submission(
    body: bytes, media_type: str, basis: Basis, fetched: bytes | None = None, received: date | None = None
) -> Study:
    """Read a body that the service was sent. An undated study takes the patient's age on `received`."""
    check_size(len(body))
    if media_type == HL7_V2:
        from sleepbounds import hl7

        draft = hl7.draft_submission(body, hl7_site(basis))
    else:
        draft = draft_bundle(unwrap(fhir_text(body, media_type)).bundle, code_map(basis))
    draft.received = received or draft.received
    if fetched is not None:
        add_supplement(draft, fetched, code_map(basis))
    return _assemble(draft, basis)


def read_patient(body: bytes, media_type: str, basis: Basis, fetched: bytes | None, subject: Link) -> Draft:
    """Read only an accepted submission's patient, so that no newer check of its events can refuse it."""
    if media_type == HL7_V2:
        from sleepbounds import hl7

        draft = hl7.draft_patient(body, hl7_site(basis))
    else:
        draft = draft_patient(unwrap(fhir_text(body, media_type)).bundle, code_map(basis), subject)
    if fetched is not None:
        add_supplement(draft, fetched, code_map(basis))
    return draft


def read_options(body: bytes, media_type: str, query: Iterable[tuple[str, str]], basis: Basis) -> Options:
    """The options of a query string, with those of the body if that is a Parameters resource."""
    is_plain = media_type == FHIR_XML and xml_root(body) != "Parameters"
    given: dict[str, list[str]] = {}
    for name, value in (*query, *([] if is_plain else unwrap(fhir_text(body, media_type)).options)):
        given.setdefault(name, []).append(value)
    return parse_options(given, basis)


def read_file(
    path: str | PathLike[str], details: Details = NO_DETAILS, basis: Basis | None = None
) -> list[Study]:
    """The studies in a file of any format: one, or one for each HL7 message or line of a `.jsonl`."""
    basis = basis or load_basis()
    return [read_source(source, details, basis) for source in SourceFinder().sources_in(Path(path))]


def read_hypnodensity(path: str | PathLike[str]) -> HypnodensityDraft:
    """A CSV as YASA writes it, or JSON, for `Details(hypnodensity=...)`."""
    with naming(str(path)):
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise MalformedError(f"cannot be read: {error.strerror}") from None
        check_size(len(data))
        return parse_hypnodensity(data, str(path))


def read_source(source: Source, details: Details, basis: Basis, folder: Folder | None = None) -> Study:
    """`folder` holds the other files of a set. By default it is the source's own."""
    with naming(source.place):
        check_size(len(source.data))
        folder = folder or folder_on_disk(source.path.parent)
        if source.companions:
            folder = folder.only(source.companions)
        draft = _draft(source, details, basis, folder)
        return _assemble(draft, basis)


def _draft(source: Source, details: Details, basis: Basis, folder: Folder) -> Draft:
    path, data = source.path, source.data
    if source.mapped:
        return draft_lab_file(source.mapped, path.name, details, labels(basis), folder)
    if not data.strip():
        raise MalformedError("the file is empty")
    if is_hl7(source):
        return _draft_hl7(data, details, basis)
    in_json = is_json(source)
    if not in_json and not xml_root(data):
        return draft_lab_file(data, path.name, details, labels(basis), folder)
    text = fhir_text(data, FHIR_JSON if in_json else FHIR_XML)
    if FHIR_MARK in text:
        draft = draft_bundle(text, code_map(basis))
        draft.recordings = draft.recordings or [RecordingDraft(place=-1)]
        # A Bundle has its own times.
        details = replace(details, start=None, time_zone=None, recording_hours=None)
    else:
        draft = draft_night(text, has_hypnodensity=bool(details.hypnodensity))
        # Neither a night's id nor its file's name is an accession number.
        draft.identifier = None if details.study_id else draft.identifier or Identifier("", source.name)
    apply_details(draft, details)
    return draft


def _draft_hl7(data: bytes, details: Details, basis: Basis) -> Draft:
    from sleepbounds import hl7

    site = hl7_site(basis)
    site = replace(site, time_zone=getattr(details.time_zone, "key", site.time_zone))
    recording_s = details.recording_hours and details.recording_hours * 3600
    draft = hl7.draft_message(data, site, details.study_type, recording_s)
    apply_details(draft, details)
    return draft


def _assemble(draft: Draft, basis: Basis) -> Study:
    if draft.problem_list_complete is None:
        draft.problem_list_complete = basis.site.problem_list_complete
    draft.score_window = ScoreWindow(basis.site.score_months_before, basis.site.score_days_after)
    return assemble(draft)
