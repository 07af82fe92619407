"""All that has happened to one study: its revisions and why each came, its acts and its deliveries."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from sleepbounds.app.intake.admission import not_failed
from sleepbounds.app.intake.history import supplement_of
from sleepbounds.app.results.changes import Change, changes_since
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.record.entries import ActEntry, Attestation, Hold, Review
from sleepbounds.record.revisions import Standing, succession
from sleepbounds.report.document import Ending, Filing
from sleepbounds.store import acts, studies, withdrawals
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work import deliveries, jobs
from sleepbounds.store.work.deliveries import Delivery
from sleepbounds.store.work.jobs import Job, JobState

_OUTDATED = "a scoring was received that the lab had issued before the current one"
_COMPLETE = {True: "complete", False: "not known to be complete"}


class Revision(NamedTuple):
    job: Job
    cause: str
    follows: Job | None
    """The revision that was current when it came."""
    took_effect: bool


class StudyHistory(NamedTuple):
    study: StudyRow
    revisions: list[Revision]
    acts: list[ActEntry]
    deliveries: list[Delivery]
    withdrawals: list[Withdrawal]
    """Includes withdrawals that were undone."""
    withdrawal: Withdrawal | None
    current_id: str | None
    """The report in force. For a withdrawn study, that of one filed since under its identifier."""

    @property
    def doubts(self) -> list[str]:
        return [] if self.withdrawal else [each.reason for each in acts.standing(self.acts, Hold)]

    @property
    def awaited(self) -> Job | None:
        """The revision that will be current once a worker has analysed it."""
        line = [each.job for each in self.revisions if each.took_effect]
        return line[-1] if line and not line[-1].has_ended else None

    def is_latest(self, job_id: str) -> bool:
        """Whether a person who reads this revision has seen the study as it now stands."""
        return job_id == (self.awaited.id if self.awaited else self.current_id or job_id)

    def filing(self, report: StoredReport, current_url: str | None = None) -> Filing:
        """`current_url` is the address of the page of the report in force."""
        entry, ending = report.entry, self._ending(report)
        attested: dict[str, dict[str, Attestation]] = {}
        for each in acts.standing(self.acts, Attestation):
            attested.setdefault(each.rule, {})[each.reason] = each
        return Filing(
            id=entry.id,
            revision=entry.revision,
            recorded_at=entry.recorded_at,
            amends=entry.replaces is not None,
            standing=report.standing,
            is_held=bool(self.doubts),
            ending=ending,
            successor_url=current_url,
            reviews=tuple(each for each in acts.standing(self.acts, Review) if each.report_id == entry.id),
            attested=attested,
        )

    def _ending(self, report: StoredReport) -> Ending | None:
        if withdrawal := report.withdrawal:
            return Ending(withdrawal.withdrawn_at, withdrawal.caller, withdrawal.reason, self.current_id)
        if report.standing is Standing.CURRENT:
            return None
        own, *later = (each for each in self.revisions if each.job.revision >= report.entry.revision)
        by = next((each for each in later if each.took_effect), own) if own.took_effect else own
        return Ending(by.job.received_at, by.job.caller, by.cause, self.current_id)


def study_history(service: Service, study_id: str) -> StudyHistory:
    with service.database.reading() as connection:
        study = studies.find(connection, study_id)
        withdrawal = withdrawals.of_study(connection, study_id)
        in_force = studies.find_live(connection, study.key) if withdrawal else study
        return StudyHistory(
            study,
            list(_revisions(connection, jobs.of_study(connection, study_id))),
            acts.of_study(connection, study_id),
            deliveries.of_study(connection, study_id),
            withdrawals.ever_of_study(connection, study_id),
            withdrawal,
            studies.current_report(connection, in_force.id) if in_force else None,
        )


def changes_by_revision(service: Service, history: StudyHistory) -> dict[str, list[Change]]:
    """What each revision changed, by its id. One that can no longer be read is left out."""
    reports: dict[str, StoredReport | None] = {}
    found = {}
    for job, _, follows, _ in history.revisions if history.revisions[1:] else ():
        with suppress(InputError, DamagedError):
            new = reports[job.id] = stored_report(service, job.id) if job.state is JobState.DONE else None
            if new and follows and (old := reports.get(follows.id)):
                found[job.id] = list(changes_since(old, new.result, new.study.facts))
                was, now = (each.study.facts.problem_list_complete for each in (old, new))
                if was != now:
                    found[job.id].append(Change("problem list", _COMPLETE[was], _COMPLETE[now]))
    return found


def _revisions(connection: Connection, every: list[Job]) -> Iterator[Revision]:
    line = {each.id for each in succession(not_failed(every))}
    current = None
    for job in every:
        is_outdated = job.id not in line and job.state is not JobState.FAILED
        cause = _OUTDATED if is_outdated else _cause(connection, current, job)
        yield Revision(job, cause, current, job.id in line)
        current = job if job.id in line else current


def _cause(connection: Connection, old: Job | None, new: Job) -> str:
    if old is None:
        return "the study was received"
    if old.submission != new.submission:
        return "a corrected study was received"
    before, after = supplement_of(connection, old), supplement_of(connection, new)
    if before.added != after.added:
        return "the patient's facts were added to or corrected"
    if before.made_final != after.made_final:
        return "the lab made its scoring final"
    if (old.basis, old.options) != (new.basis, new.options):
        return "the study was analysed again under other rules or methods"
    return "the patient's facts were read again from the chart"
