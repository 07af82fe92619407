"""A dry run of a submission, for `$validate`."""

from functools import partial
from typing import NamedTuple

from sleepbounds.app.intake.admission import (
    admit,
)
from sleepbounds.app.intake.history import (
    consulting_history,
    of_person,
)
from sleepbounds.app.intake.submit import Submission, candidate_of
from sleepbounds.app.patients.claims import claim_of
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, TooLargeError
from sleepbounds.fhir.submission.parameters import unwrap
from sleepbounds.ingest.reading import read_options, read_submission
from sleepbounds.ingest.text import fhir_text
from sleepbounds.record import digest_of
from sleepbounds.study import Skipped, study_digest


class Validation(NamedTuple):
    refusal: InputError | None
    """What `submit` would raise."""
    faults: list[InputError]
    """Violations of FHIR, including those in parts that the analysis does not read."""
    skipped: tuple[Skipped, ...] = ()


def validate(service: Service, body: bytes, media_type: str, query: list[tuple[str, str]]) -> Validation:
    """Say what `submit` would refuse or skip in this submission, and store nothing."""
    from sleepbounds.fhir.submission.validation import faults_in  # fhir.resources is slow to import

    now = service.now()
    read = partial(read_submission, basis=service.basis, received=now.date())
    faults: list[InputError] = []
    try:
        faults += faults_in(unwrap(fhir_text(body, media_type)).bundle)
        submission = Submission(body, media_type, "", read_options(body, media_type, query, service.basis))
        study = read(body, media_type)
        row, candidate = candidate_of(service, submission, study, now, digest_of(body), study_digest(study))
        with consulting_history(service.database, row, candidate.job, study, read) as (connection, history):
            claim = claim_of(connection, row, study, history.study)
            admit(candidate, of_person(connection, history, study, claim.person))
        return Validation(None, faults, study.skipped)
    except TooLargeError:
        raise
    except InputError as error:
        return Validation(error, faults)
