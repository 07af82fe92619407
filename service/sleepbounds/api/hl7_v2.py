"""HL7 v2 under a basis. The format's package is imported on first use, so `analyze` starts faster."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from sleepbounds.analysis import Analysis, Basis, addendum, as_json
from sleepbounds.api.basis import hl7_site
from sleepbounds.labfiles import Details, apply_details
from sleepbounds.study import Draft, Identifier


def split_messages(data: bytes) -> Iterator[tuple[int | None, bytes]]:
    from sleepbounds import hl7

    return hl7.split_messages(data)


def draft_submission(body: bytes, basis: Basis) -> Draft:
    from sleepbounds import hl7

    return hl7.draft_submission(body, hl7_site(basis))


def draft_file(data: bytes, details: Details, basis: Basis) -> Draft:
    from sleepbounds import hl7

    site = hl7_site(basis)
    site = replace(site, time_zone=getattr(details.time_zone, "key", site.time_zone))
    recording_s = details.recording_hours and details.recording_hours * 3600
    draft = hl7.draft_message(data, site, details.study_type, recording_s)
    apply_details(draft, details)
    return draft


def as_hl7(result: Analysis) -> bytes:
    """The result as an ORU^R01, with a new control id.

    A patient with no record number is named under our own assigning authority, which matches nobody.
    """
    from sleepbounds import hl7

    study, site = result.study, hl7_site(result.basis)
    status = hl7.Status.PRELIMINARY if study.preliminary else hl7.Status.FINAL
    header = hl7.Header(secrets.token_hex(10), datetime.now(UTC), status)
    write = partial(hl7.result_message, as_json(result), study, addendum(result), header, site=site)
    try:
        return write()
    except hl7.UnknownPatientError:
        reference = study.patient and study.patient.link.reference
        return write(patient=Identifier(hl7.OWN_AUTHORITY, reference or "UNKNOWN"))
