"""Analysing stored studies again under today's basis and the EHR's facts of today, as new revisions."""

import uuid
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.analysis import Options, analyze
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending.amend import Amendment, amend
from sleepbounds.app.intake.ehr_facts import with_ehr_facts
from sleepbounds.app.intake.history import current_revision, supplement_of
from sleepbounds.app.intake.identity import identify
from sleepbounds.app.results.changes import Change, changes_since
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import UnknownStudyError
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, InputError, quoted
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.record import StudyIdentity, UnreadableRecordError
from sleepbounds.store import patients
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.search import chosen
from sleepbounds.store.search.chosen import ChosenStudy
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.store.work.jobs import Job


class Choice(NamedTuple):
    """Each part narrows the choice."""

    patient: str | None = None
    accession: str | None = None
    period: ReportPeriod = ReportPeriod()
    rules: tuple[str, ...] = ()
    """Only the studies whose verdict under one of these would change."""
    waiting: bool = False
    """Only the results that wait for the EHR."""


class Reevaluation(NamedTuple):
    study: ChosenStudy
    changes: tuple[Change, ...] = ()
    failure: str | None = None
    """Why the study stays as it is."""
    job: Job | None = None
    """The new revision, if one was made."""


def chosen_studies(service: Service, choice: Choice) -> list[ChosenStudy]:
    for rule in choice.rules:
        service.basis.rules.get(rule)
    with service.database.reading() as connection:
        meant = None
        if choice.patient is not None:
            meant = patients.meant_by(connection, choice.patient)
            if not (filed := patients.filed_under(connection, meant)):
                raise UnknownStudyError(f"no stored study is of the patient {quoted(choice.patient)}")
            if patients.are_several(connection, filed):
                raise InputError(patients.SEVERAL_PATIENTS)
        found = chosen.current(connection, meant, choice.accession, choice.period, choice.waiting)
    if choice.accession is None:
        return found
    if not found:
        raise UnknownStudyError(f"no chosen study has the accession number {quoted(choice.accession)}")
    if len(found) > 1:
        raise InputError(f"several systems have a study {quoted(choice.accession)}; write SYSTEM|VALUE")
    return found


def reevaluate(
    service: Service, study: ChosenStudy, rules: tuple[str, ...], *, fetch: bool, access: Access | None
) -> Reevaluation:
    """Say what would change. With an `access` to log it under, also make the revision if anything does.

    Without `fetch` the stored facts are used, and a result that waits for the EHR stops waiting.
    """
    try:
        return _reevaluate(service, study, rules, fetch, access)
    except (InputError, DamagedError, UnreadableRecordError) as error:
        return Reevaluation(study, failure=str(error))


def _reevaluate(
    service: Service, study: ChosenStudy, rules: tuple[str, ...], fetch: bool, access: Access | None
) -> Reevaluation:
    with service.database.reading() as connection:
        job = current_revision(connection, study.id)
        old = supplement_of(connection, job) if job else Supplement()
    stored = job and stored_report(service, job.id)
    if not (job and stored):
        return Reevaluation(study, failure="a newer revision is being analysed; try again")
    read = service.archive.reader(job, service.basis)
    if fetch:
        now, new, failure = with_ehr_facts(service, read(None), old, service.basis, read)
        if failure or now.awaits_facts:
            return Reevaluation(study, failure=f"its facts cannot be fetched: {failure or 'fetching is off'}")
    else:
        now = read(new := replace(old, failure=None))
    if _filed_as(identify(now)) != _filed_as(stored.entry.study):
        why = "today's settings read another patient key or accession number in it; see SLEEPBOUNDS_HL7_SITE"
        return Reevaluation(study, failure=why)
    options = _with_rules(job.chosen, rules)
    changes = tuple(changes_since(stored, analyze(now, options, service.basis).result, now.facts))
    if not changes or (rules and not any(each.what in rules for each in changes)):
        return Reevaluation(study)
    if access is None:
        return Reevaluation(study, changes)

    def change(current: Job, _: Supplement) -> Supplement:
        if current.id != job.id:
            raise ConflictError("the study has changed meanwhile; try again")
        return new

    amendment = Amendment(uuid.uuid4().hex, change, delivers=False, afresh=options)
    return Reevaluation(study, changes, job=amend(service, study.id, amendment, access).job)


def _filed_as(identity: StudyIdentity) -> tuple[str | None, ...]:
    return identity.patient, identity.identifier_system, identity.identifier_value


def _with_rules(options: Options, rules: tuple[str, ...]) -> Options:
    """A study that was sent with a choice of rules gains those that are asked about."""
    return replace(options, rules=tuple(dict.fromkeys(options.rules + rules))) if options.rules else options
