"""The one resolver from a patient's name, as a caller gives it, to what is stored.

A record is the keys that a submission or the EHR gave together. A person is the records that were merged.
Both are followed when they are asked for, so nothing sealed is rewritten, and whatever joined two keys
stops doing so once it is undone, withdrawn or held.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Executable, bindparam, exists, insert, select

from sleepbounds.errors import MalformedError
from sleepbounds.fhir.search.parameters import PATIENTS
from sleepbounds.fhir.search.query import BareNumber, Criterion, Search, keys_among
from sleepbounds.record.entries import KeyLink, Merge
from sleepbounds.store import worklist
from sleepbounds.store.acts import IS_HELD, in_force
from sleepbounds.store.engine.database import is_storable
from sleepbounds.store.engine.inspection import pages
from sleepbounds.store.schema import acts, analyses, jobs, patient_keys, studies
from sleepbounds.store.work.identity_checks import IS_UNCHECKED
from sleepbounds.study import DateRange
from sleepbounds.study.patient_key import bare_value, can_join, is_bare

SEVERAL_PATIENTS = "several patients have this number; write Patient/ID or SYSTEM|VALUE"

_KEYS = bindparam("keys", expanding=True, type_=patient_keys.c.key.type)
_IS_TRUSTED = (studies.c.id == patient_keys.c.study_id) & studies.c.retired_at.is_(None) & ~IS_HELD
_beside = patient_keys.alias("beside")
_SENT_BESIDE = (
    select(patient_keys.c.key, _beside.c.key)
    .join_from(patient_keys, _beside, _beside.c.job_id == patient_keys.c.job_id)
    .where(patient_keys.c.key.in_(_KEYS), _IS_TRUSTED)
)
_PAIRS = select(acts.c.patient, acts.c.other).where(acts.c.patient.in_(_KEYS) | acts.c.other.in_(_KEYS))
_MERGED_INTO = (
    select(acts.c.id, acts.c.other).where(acts.c.patient.in_(_KEYS), in_force(Merge)).order_by(acts.c.number)
)
_BIRTHS = (
    select(*patient_keys.c["study_id", "born_from", "born_until"])
    .join_from(patient_keys, jobs, jobs.c.id == patient_keys.c.job_id)
    .where(patient_keys.c.key.in_(_KEYS), patient_keys.c.born_from.is_not(None), _IS_TRUSTED)
    .order_by(jobs.c.revision)
)
_OF_JOB = (
    select(studies.c.patient, patient_keys.c.key)
    .select_from(jobs.join(studies).outerjoin(patient_keys, patient_keys.c.job_id == jobs.c.id))
    .where(jobs.c.id == bindparam("job_id"))
)
_ADD = insert(patient_keys)


@cache
def _joined(with_merged: bool, checked_only: bool) -> Executable:
    """The pairs of keys that a submission or an act joins, of which one is among `keys`."""
    sent = _SENT_BESIDE.where(~IS_UNCHECKED) if checked_only else _SENT_BESIDE
    return sent.union_all(_PAIRS.where(in_force(KeyLink, Merge) if with_merged else in_force(KeyLink)))


def person(
    connection: Connection, *keys: str, with_merged: bool = True, checked_only: bool = False
) -> set[str]:
    """These keys and all that are joined to them. `checked_only` ignores studies that await the EHR."""
    found = set(filter(is_storable, keys))
    new = set(filter(can_join, found))
    while new:
        pairs = connection.execute(_joined(with_merged, checked_only), {"keys": sorted(new)})
        new = {key for pair in pairs for key in pair} - found
        found |= new
    return found


def record(connection: Connection, key: str) -> set[str]:
    return person(connection, key, with_merged=False)


def survivor(connection: Connection, key: str) -> str:
    """The key that this one's record was last merged into, or else itself."""
    followed: set[str] = set()
    while True:
        merges = connection.execute(_MERGED_INTO, {"keys": sorted(record(connection, key))}).all()
        if (merge := next((each for each in merges if each.id not in followed), None)) is None:
            return key
        followed.add(merge.id)
        key = merge.other


def are_several(connection: Connection, keys: Collection[str]) -> bool:
    return len(keys) > 1 and not person(connection, min(keys)).issuperset(keys)


def births(connection: Connection, keys: Collection[str], but_study: str | None = None) -> list[DateRange]:
    """The latest birth date that each study in force gave with any of these keys."""
    rows = connection.execute(_BIRTHS, {"keys": sorted(keys)})
    return list({study: DateRange(*days) for study, *days in rows if study != but_study}.values())


def add_keys(
    connection: Connection, job_id: str, study_id: str, keys: Iterable[str], birth: DateRange | None
) -> None:
    born_from, born_until = birth or (None, None)
    row = {"job_id": job_id, "study_id": study_id, "born_from": born_from, "born_until": born_until}
    connection.execute(_ADD, [row | {"key": key} for key in keys])


def keys_of_job(connection: Connection, job_id: str) -> tuple[str, tuple[str, ...]]:
    """The key that the job's study is filed under, and the keys that its submission gave."""
    rows = connection.execute(_OF_JOB, {"job_id": job_id}).all()
    return rows[0].patient, tuple(sorted(row.key for row in rows if row.key is not None))


def _of_study(study_id: str) -> ColumnElement[bool]:
    return patient_keys.c.job_id.in_(select(jobs.c.id).where(jobs.c.study_id == study_id))


def claims_anew(connection: Connection, study_id: str, job_id: str) -> bool:
    """Whether this job gives a key or a birth date that none of its study's other jobs gave."""
    of_study = _of_study(study_id)
    claims = select(*patient_keys.c["key", "born_from", "born_until"])
    own = patient_keys.c.job_id == job_id
    return connection.execute(claims.where(own).except_(claims.where(of_study, ~own))).first() is not None


def keys_of_study(connection: Connection, study_id: str) -> set[str]:
    return set(connection.scalars(select(patient_keys.c.key).where(_of_study(study_id))))


def studies_with_stray_keys(connection: Connection) -> list[str]:
    is_given = exists().where(jobs.c.id == patient_keys.c.job_id, jobs.c.study_id == patient_keys.c.study_id)
    return list(connection.scalars(select(patient_keys.c.study_id).where(~is_given).distinct()))


def is_study_of(*keys: str) -> ColumnElement[bool]:
    """Matches studies filed under these keys, and those sent with one that `person` does not follow.

    It follows neither a withdrawn study's keys nor a key that could be anyone's.
    """
    filed, gone = studies.alias("filed"), studies.alias("gone")
    found = [
        select(filed.c.id).where(filed.c.patient.in_(keys)),
        select(gone.c.id)
        .join_from(patient_keys, gone, gone.c.id == patient_keys.c.study_id)
        .where(patient_keys.c.key.in_(keys), gone.c.retired_at.is_not(None)),
    ]
    if loose := [key for key in keys if not can_join(key)]:
        sent = analyses.alias("sent")
        found.append(select(sent.c.study_id).where(sent.c.patient_identifier.in_(loose)))
    return studies.c.id.in_(found[0].union(*found[1:]))


def is_key_of(column: ColumnElement[str], key: str) -> ColumnElement[bool]:
    """Matches this key, and the keys that its studies are filed under."""
    return column.in_(select(studies.c.patient).where(is_study_of(key)).union(select(bindparam(None, key))))


def filed_under(connection: Connection, keys: Collection[str]) -> set[str]:
    return set(connection.scalars(select(studies.c.patient).where(is_study_of(*keys))))


def by_every_key(connection: Connection, search: Search) -> Search:
    """The search, with each patient that it names given by all of their keys."""
    criteria = (
        each._replace(any_of=tuple(sorted(person(connection, *_keys_in(connection, each)))))
        if each.name in PATIENTS
        else each
        for each in search.criteria
    )
    return replace(search, criteria=tuple(criteria))


def _keys_in(connection: Connection, criterion: Criterion) -> list[str]:
    keys = keys_among(criterion.any_of)
    for number in (each.value for each in criterion.any_of if isinstance(each, BareNumber)):
        # Until the worklist is complete, it could miss a second person with this number.
        if worklist.is_complete(connection):
            alike = worklist.keys_numbered(connection, number)
        else:
            alike = meant_by(connection, number)
        same = [key for key in alike if key.partition("|")[2] == number]
        if are_several(connection, filed_under(connection, person(connection, *same))):
            raise MalformedError("several patients have this number; write system|value", criterion.name)
        keys += same
    return keys


def meant_by(connection: Connection, name: str) -> set[str]:
    return resolve(connection, [name])[name]


def resolve(connection: Connection, names: Collection[str]) -> dict[str, set[str]]:
    """For each name, every key of the patients that it can mean.

    A name is a key, or the bare id or number of one. However many are bare, they cost one pass over the
    store.
    """
    bare = {name for name in names if is_bare(name)}
    named = defaultdict(set, {name: {name} for name in set(names) - bare})
    known_by = (
        studies.c["id", "patient"],
        analyses.c["record_number", "patient_identifier"],
        acts.c["number", "patient", "other"],
    )
    if bare:
        rows = (row for columns in known_by for page in pages(connection, tuple(columns)) for row in page)
        stored = {key for row in rows for key in row[1:] if key}
        for key in stored.union(connection.scalars(select(patient_keys.c.key).distinct())):
            if (value := bare_value(key)) in bare:
                named[value].add(key)
    return defaultdict(set, {name: person(connection, *keys) for name, keys in named.items()})
