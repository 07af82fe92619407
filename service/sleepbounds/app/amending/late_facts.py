"""Adding a patient's facts to a stored study, for `$add-facts` and for an ORU with only a score."""

import msgspec
from msgspec.structs import replace

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending.amend import Amendment, amend, read_with
from sleepbounds.app.intake.admission import StaleError
from sleepbounds.app.intake.submit import Accepted
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError
from sleepbounds.fhir import times
from sleepbounds.fhir.submission.added import Added
from sleepbounds.fhir.submission.references import are_different_people
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.record import digest_of
from sleepbounds.store import patients
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Patient, Study
from sleepbounds.study.patient_key import can_join, keys_contradict


def add_facts(
    service: Service,
    study_id: str,
    about: Patient | None,
    added: Added,
    access: Access,
    seen: str | None = None,
) -> Accepted:
    """Amend the study's current revision. Raises as `amend` does, and for another patient's facts.

    `seen` is the revision that a person had in view. It must still be current, and they may well be going
    back to what was added once before, so that is no resend.
    """

    def change(current: Job, supplement: Supplement) -> Supplement:
        if seen not in (None, current.id):
            raise StaleError
        # Earlier additions are left out, so that a birth date that was mistyped in one can be put right.
        _check_same_person(service, read_with(service, current, replace(supplement, added=())), about, added)
        if added in supplement.added and not seen:
            return supplement
        return replace(supplement, added=(*supplement.added, added))

    request = digest_of(msgspec.json.encode((seen, added) if seen else (about, added)))
    return amend(service, study_id, Amendment(request, change, delivers=False), access)


def _check_same_person(service: Service, study: Study, about: Patient | None, added: Added) -> None:
    assert study.patient, "the service takes no study without one"
    if about and not _is_about(service, study.patient, about):
        raise ConflictError("these facts are about another patient than the study is")
    if added.birth_date and (known := study.facts.birth):
        given = times.days(added.birth_date, "birthDate")
        if not given.overlaps(known):
            raise ConflictError("these facts give another birth date than the study's patient has")


def _is_about(service: Service, own: Patient, about: Patient) -> bool:
    """A known key must be given, and no id or record number that contradicts the person's."""
    with service.database.reading() as connection:
        person = patients.person(connection, *_keys(own))
    if about.key == own.key:
        return not are_different_people(own, about, person)
    given = _keys(about)
    return not person.isdisjoint(given) and not keys_contradict(person, given)


def _keys(patient: Patient) -> set[str]:
    return {patient.key, *filter(can_join, map(str, patient.identifiers))}
