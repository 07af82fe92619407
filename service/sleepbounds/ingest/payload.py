"""A study from a file, as the service takes it."""

import hashlib
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sleepbounds.analysis import Basis
from sleepbounds.errors import ForOperator, IncompleteError, Option
from sleepbounds.fhir import submission_bundle
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.hl7.inbound.read import production_report
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.ingest.reading import NO_DETAILS
from sleepbounds.ingest.sources import HL7_V2, Source, media_type_of
from sleepbounds.labfiles import Details
from sleepbounds.study import Identifier, Patient, Study
from sleepbounds.study.digest import in_utc
from sleepbounds.study.patient_key import patient_named

FILE_SYSTEM = "urn:sleepbounds:file:"
UNIDENTIFIED_SYSTEM = "urn:sleepbounds:unidentified"


class Payload(NamedTuple):
    body: bytes
    media_type: str


def submission_of(
    study: Study,
    source: Source,
    details: Details,
    basis: Basis,
    *,
    unidentified: bool = False,
    under: Patient | None = None,
) -> Payload:
    """`study` is what `read_source(source, details, basis)` gave.

    A Bundle or an HL7 message goes as it is, unless `details` change it. All else is converted.
    With `unidentified`, a night or a lab's file that names no patient gets a stand-in of its own.
    `under` is another name for the patient, which leaves the study's identifier as it is.
    """
    media_type = media_type_of(source)
    if media_type == HL7_V2:
        production_report(source.data, hl7_site(basis))  # a converted Bundle would no longer say "test"
    if media_type is None and unidentified and study.patient is None:
        stand_in = f"{UNIDENTIFIED_SYSTEM}|{study.name}-{_content_digest(source)}"
        study = replace(study, patient=patient_named(stand_in))
    study = uniquely_identified(study, source, details)
    if study.patient is None:
        raise IncompleteError(
            (
                "no patient is named, so the result could not be filed; give ",
                Option("patient"),
                ForOperator(", --name-pattern or a file of details"),
            )
        )
    if media_type and details == NO_DETAILS:
        return Payload(source.data, media_type)
    study = replace(study, patient=under or study.patient)
    return Payload(msgspec.json.encode(submission_bundle(study)), FHIR_JSON)


def uniquely_identified(study: Study, source: Source, details: Details) -> Study:
    """A file's name is no accession number: any two nights may both be `events.csv`.

    So the name stands in a system of its own, made of the patient and the start, or else the content.
    """
    if details.study_id or media_type_of(source):
        return study
    start = in_utc(study.start)
    night = (study.patient and study.patient.key, start or _content_digest(source))
    system = FILE_SYSTEM + _short_digest(msgspec.json.encode(night))
    return replace(study, identifier=Identifier(system, study.name))


def _content_digest(source: Source) -> str:
    return _short_digest(source.mapped or source.data.strip())


def _short_digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
