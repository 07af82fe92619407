"""A doubt about who a study's patient is keeps it out of every chart, until a person settles it."""

from collections.abc import Collection
from typing import NamedTuple

import structlog
from sqlalchemy import Connection

from sleepbounds.app.patients.acting import Grounds, act
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, ForOperator, InputError, quoted
from sleepbounds.record.entries import ActEntry, Hold, Release
from sleepbounds.store import Lock, acts, studies
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.work import deliveries, identity_checks, jobs

CHECKER = "identity check"
HELD_NOTE = "the study is held, since it may be someone else's"
SENT_UNDER_TWO = "it was sent under two patients whose merge has been undone"

log = structlog.get_logger()


class Held(NamedTuple):
    hold: ActEntry
    study: StudyRow
    report_id: str


def hold(connection: Connection, study_id: str, grounds: Grounds) -> bool:
    """False if a person has already settled this doubt for this study. The caller holds `Lock.INTAKE`."""
    earlier = acts.of_study(connection, study_id)
    # A reason may list several doubts, and a revision may raise only some of them again.
    doubts = set(grounds.reason.split("; "))
    same = [each for each in earlier if isinstance(each, Hold) and doubts.issubset(each.reason.split("; "))]
    if same:
        return same[-1] in acts.standing(earlier, Hold)
    made = act(connection, Hold, grounds, studies.find(connection, study_id).patient, study_id=study_id)
    log.warning("study held", hold_id=made.id, reason=grounds.reason)
    return True


def doubts_of(connection: Connection, study_id: str) -> list[str]:
    return [each.reason for each in acts.standing(acts.of_study(connection, study_id), Hold)]


def is_held(service: Service, study_id: str) -> bool:
    with service.database.reading() as connection:
        return bool(doubts_of(connection, study_id))


def undo_holds(connection: Connection, study_id: str, grounds: Grounds, doubts: Collection[str]) -> None:
    for each in acts.standing(acts.of_study(connection, study_id), Hold):
        if each.reason in doubts:
            act(connection, Release, grounds, each.patient, study_id=study_id, undoes=each.id)


def list_holds(service: Service) -> list[Held]:
    with service.database.reading() as connection:
        return _held(connection)


def find_hold(service: Service, name: str) -> Held:
    with service.database.reading() as connection:
        return _named(connection, name)


def release(
    service: Service, name: str, reason: str, caller: str, seen: Collection[str] | None = None
) -> Held:
    """Say that the study is its patient's after all, and send what was held back.

    `seen` are the doubts that the caller has read. Nothing is released if another has come since.
    """
    grounds = Grounds.given(caller, reason, service.now())
    with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
        held = _named(connection, name)
        study, doubts = held.study, doubts_of(connection, held.study.id)
        if seen is not None and not set(doubts).issubset(seen):
            raise ConflictError("another doubt about the patient has come up since. Read it first")
        undo_holds(connection, study.id, grounds, doubts)
        # The EHR may have a doubt that nobody has seen yet.
        if service.settings.ehr_url and (report_id := studies.current_report(connection, study.id)):
            identity_checks.ask(connection, study.id, report_id, grounds.now)
        for delivery in deliveries.of_study(connection, study.id):
            if not delivery.is_withdrawal:
                deliveries.resend(connection, delivery.id, grounds.now)
    return held


def _held(connection: Connection) -> list[Held]:
    return [
        Held(each, studies.find(connection, each.study_id), jobs.of_study(connection, each.study_id)[-1].id)
        for each in acts.holds(connection)
        if each.study_id
    ]


def _named(connection: Connection, name: str) -> Held:
    """By the id of the hold, or of the study's latest report."""
    for each in _held(connection):
        if name.removeprefix("DiagnosticReport/") in (each.hold.id, each.report_id):
            return each
    raise InputError(
        (f"no study is held under the id {quoted(name)}", ForOperator("; `sleepbounds holds` lists them"))
    )
