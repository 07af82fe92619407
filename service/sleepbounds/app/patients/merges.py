"""Merging one patient's record into another's, and undoing that. No study is changed by either."""

from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import Connection

from sleepbounds.app.intake.identity import MAX_NAME_BYTES
from sleepbounds.app.patients.acting import Grounds, act
from sleepbounds.app.patients.holds import SENT_UNDER_TWO, hold
from sleepbounds.app.service import Service
from sleepbounds.ehr.dispatch import Addressee
from sleepbounds.errors import ConflictError, InputError, UnsoundError, quoted
from sleepbounds.record.entries import ActEntry, KeyLink, Merge, Unmerge
from sleepbounds.store import Lock, acts, patients, studies
from sleepbounds.store.engine.database import is_storable
from sleepbounds.store.work import deliveries, identity_checks
from sleepbounds.study.patient_key import bare_value, can_join


def is_fit_to_join(key: str) -> bool:
    return (
        is_storable(key) and len(key.encode()) <= MAX_NAME_BYTES and can_join(key) and bool(bare_value(key))
    )


def merge(
    service: Service, pairs: Iterable[tuple[str, str]], reason: str, caller: str, *, once: bool = False
) -> list[ActEntry]:
    """Merge each old key into its new one: all, or none. A repeat changes nothing.

    With `once`, a repeat with the same reason does not bring back a merge that has been undone.
    """
    grounds = Grounds.given(caller, reason, service.now())
    with service.database.writing(Lock.INTAKE) as connection:
        return [_merge(connection, old, new, grounds, once) for old, new in pairs]


def follow_links(connection: Connection, pairs: Iterable[tuple[str, str]], grounds: Grounds) -> bool:
    """Merge as `Patient.link` says. False if any link contradicts a merge in force."""
    agree = True
    for old, new in pairs:
        try:
            with suppress(UnsoundError):
                _merge(connection, old, new, grounds, once=True)
        except ConflictError:
            agree = False
    return agree


def _merge(connection: Connection, old: str, new: str, grounds: Grounds, once: bool) -> ActEntry:
    for key in (old, new):
        if not is_fit_to_join(key):
            raise UnsoundError(f"{quoted(key)} could be anyone's; write Patient/ID, or SYSTEM|VALUE")
    if old == new:
        raise UnsoundError("a record cannot be merged into itself")
    record = patients.record(connection, old)
    earlier = acts.of_keys(connection, record)
    standing = [each for each in acts.standing(earlier, Merge) if each.patient in record]
    for each in earlier:
        is_same = isinstance(each, Merge) and (each.patient, each.other) == (old, new)
        if is_same and (each in standing or (once and each.reason == grounds.reason)):
            return each
    ends_in = patients.survivor(connection, new)
    if away := [each for each in standing if each.other not in record]:
        if patients.survivor(connection, old) in patients.record(connection, ends_in):
            return away[0]
        raise ConflictError(f"{quoted(old)} is already merged into another patient; undo that first")
    if ends_in in record and (new not in record or ends_in == old):
        raise ConflictError(f"{quoted(new)} is itself merged into {quoted(old)}; undo that first")
    return act(connection, Merge, grounds, old, other=new)


def unmerge(service: Service, old: str, new: str | None, reason: str, caller: str) -> ActEntry:
    """Undo the merge of `old`. Given both keys, it also undoes a link that the EHR made between them."""
    grounds = Grounds.given(caller, reason, service.now())
    with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
        joined = _join_named(connection, old, new)
        assert joined.other
        person = patients.person(connection, old)
        undoing = act(connection, Unmerge, grounds, joined.patient, other=joined.other, undoes=joined.id)
        _part_studies(service, connection, person, (joined.patient, joined.other), grounds)
    return undoing


def _join_named(connection: Connection, old: str, new: str | None) -> ActEntry:
    record = patients.record(connection, old)
    into = patients.record(connection, new) if new else None
    for each in reversed(acts.standing(acts.of_keys(connection, record), Merge, KeyLink)):
        if isinstance(each, Merge) and each.patient in record and (into is None or each.other in into):
            return each
        if {each.patient, each.other} == {old, new}:
            return each
    raise InputError(f"no such merge of {quoted(old)} is in force; `sleepbounds patients show` lists them")


def _part_studies(
    service: Service, connection: Connection, person: set[str], pair: tuple[str, str], grounds: Grounds
) -> None:
    """Hold each study that was sent under both people, and fetch back what went to the other's chart."""
    one, other = (patients.person(connection, key) for key in pair)
    if one == other:  # a submission named both
        one, other = ({key} for key in pair)
    for study in studies.of_patient(connection, person):
        if studies.find_live_by_id(connection, study.id) is None:
            continue
        keys = patients.keys_of_study(connection, study.id) | {study.patient}
        if keys & one and keys & other:
            hold(connection, study.id, grounds._replace(reason=SENT_UNDER_TWO))
        if service.settings.ehr_url:
            identity_checks.ask_again(connection, study.id, grounds.now)
        sent = {
            each.route: each.addressee for each in deliveries.of_study(connection, study.id) if each.written
        }
        charts = {Addressee.parse(each).patient.key for each in sent.values() if each}
        if charts - patients.person(connection, study.patient):
            deliveries.add_withdrawal(connection, study.id, grounds.now)
            deliveries.release_withdrawal(connection, study.id, grounds.now)
            deliveries.add_current(connection, study.id, service.settings.routes, grounds.now, again=True)
