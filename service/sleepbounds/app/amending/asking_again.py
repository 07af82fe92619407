"""Asking the EHR again for a study's facts.

After a failed fetch it is asked until it answers. For a fact that a verdict lacks, it is asked for some days.
"""

from datetime import datetime, timedelta

import msgspec
import structlog
from sqlalchemy import Connection

from sleepbounds.analysis import analyze
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending.amend import Amendment, amend, basis_of
from sleepbounds.app.intake.admission import NothingToAmendError
from sleepbounds.app.intake.ehr_facts import with_ehr_facts
from sleepbounds.app.intake.history import supplement_of
from sleepbounds.app.intake.submit import BacklogFullError
from sleepbounds.app.service import Service
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.record import digest_of
from sleepbounds.record.access import Interaction
from sleepbounds.result import Result
from sleepbounds.rules import Verdict
from sleepbounds.store.work import deliveries, fact_requests, jobs
from sleepbounds.store.work.fact_requests import FactRequest
from sleepbounds.store.work.jobs import Job

CALLER = "service:ask-again"
FIRST_WAIT = timedelta(seconds=2)
LONGEST_WAIT_IN_OUTAGE = timedelta(seconds=30)
LONGEST_WAIT = timedelta(hours=1)

log = structlog.get_logger()


def needs_information(result: Result) -> bool:
    return any(Verdict.NEEDS_INFORMATION in each.by_policy.values() for each in result.decisions.values())


def plan_asking(service: Service, connection: Connection, job: Job, awaits_facts: bool, lacks: bool) -> None:
    """Call this in the transaction that makes the job's revision current. `lacks`: a verdict needs more."""
    if job.revision > 1:
        fact_requests.remove(connection, job.study_id)
    now, until = service.now(), None
    if not awaits_facts:
        if not (lacks and job.deliver and service.settings.ehr_fetch):
            return
        # The time runs from the lab's submission, so that a revision made here does not prolong it.
        sent = next(
            each for each in jobs.of_study(connection, job.study_id) if each.submission == job.submission
        )
        until = sent.received_at + timedelta(days=service.settings.ehr_look_again_days)
    if until is None or until > now:
        fact_requests.add(connection, FactRequest(job.study_id, job.id, now, now + FIRST_WAIT, until))


def ask_next(service: Service) -> bool:
    """Ask for one study, if any is due. The next try is set first, so a crash only delays it."""
    now = service.now()
    with service.database.reading() as connection:
        request = fact_requests.next_due(connection, now)
    if request is None:
        return False
    with service.database.writing() as connection:
        is_ours = fact_requests.claim(connection, request, now, _next_time(request, now))
    if is_ours:
        try:
            _ask(service, request)
        except (NothingToAmendError, BacklogFullError) as error:
            log.info("facts not added", job_id=request.job_id, reason=type(error).__name__)
    return True


def _next_time(request: FactRequest, now: datetime) -> datetime | None:
    """Each wait is as long as all those before it."""
    wait = max(now - request.since, FIRST_WAIT)
    if request.until is None:
        return now + min(wait, LONGEST_WAIT_IN_OUTAGE)
    return min(now + min(wait, LONGEST_WAIT), request.until) if now < request.until else None


def _ask(service: Service, request: FactRequest) -> None:
    with service.database.reading() as connection:
        job = jobs.find(connection, request.job_id)
        assert job
        old = supplement_of(connection, job)
    basis = basis_of(service, job)
    read = service.archive.reader(job, basis)
    before = read(old)
    after, new, _ = with_ehr_facts(service, read(None), old, basis, read)
    if after.awaits_facts:
        return
    if not before.awaits_facts and (
        after.facts == before.facts
        or _outcome(analyze(after, job.chosen, basis).result)
        == _outcome(analyze(before, job.chosen, basis).result)
    ):
        return
    _revise(service, job, new)


def revise_for_chart(service: Service, job_id: str, chart: str) -> bool:
    """Whether a result must give way to one with the facts of `chart`, where it is about to be shown.

    It may rest on no chart's facts, since its patient was in doubt, or on another's, since a merge.
    """
    if service.fetcher is None:
        return False
    with service.database.reading() as connection:
        job = jobs.find(connection, job_id)
        assert job
        old = supplement_of(connection, job)
    if not old.ehr_asked or old.failure or old.patient == chart:
        return False
    basis = basis_of(service, job)
    read = service.archive.reader(job, basis)
    after, new, _ = with_ehr_facts(service, read(None), old.with_answer(Supplement()), basis, read, chart)
    if not after.awaits_facts and after.facts == read(old).facts:
        return False
    _revise(service, job, new)
    with service.database.writing() as connection:
        deliveries.cancel_result(connection, job.study_id, job.id, service.now())
    return True


def _revise(service: Service, job: Job, new: Supplement) -> None:
    """Nothing is revised if another revision has come since."""
    amendment = Amendment(
        digest_of(f"ask again {job.id}".encode() + msgspec.json.encode(new)),
        lambda current, supplement: new if current.id == job.id else supplement,
        delivers=False,
    )
    amend(service, job.study_id, amendment, Access(CALLER, "facts from the EHR", Interaction.UPDATE))


def _outcome(result: Result) -> object:
    """The part of a result that a new fact must change to be worth a revision."""
    return {rule: (each.by_policy, each.missing) for rule, each in result.decisions.items()}
