"""Merges, holds, reviews and other acts. Each is in force once its row is written, and is sealed later.

Nothing else records that a patient is merged or a study held: an act is in force until another undoes it.
"""

from collections.abc import Collection
from typing import Any, TypeVar, get_args

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, exists, insert, or_, select, update

from sleepbounds.record.entries import Act, ActEntry, Hold, Review
from sleepbounds.store.schema import acts, studies

_Act = TypeVar("_Act", bound=ActEntry)

_KINDS: dict[str, type[ActEntry]] = {kind.kind(): kind for kind in get_args(ActEntry)}
FIELDS = tuple(dict.fromkeys(name for kind in _KINDS.values() for name in kind.__struct_fields__))
"""The fields of all kinds together. A column is null where the kind lacks its field."""
_ALL = select(acts.c.kind, *acts.c[FIELDS]).order_by(acts.c.number)
_later = acts.alias("later")


def is_undone(act_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return exists().where(_later.c.undoes == act_id)


def in_force(*kinds: type[Act]) -> ColumnElement[bool]:
    # Appending "" stops the planner from using the index on `kind`. Every caller has a narrower one.
    return or_(*(acts.c.kind + "" == kind.kind() for kind in kinds)) & ~is_undone(acts.c.id)


IS_HELD = exists().where(acts.c.study_id == studies.c.id, in_force(Hold))


def is_reviewed(report_id: ColumnElement[Any] | str) -> ColumnElement[bool]:
    """Takes a report's id, or a column such as `analyses.c.id`."""
    return exists().where(acts.c.report_id == report_id, in_force(Review))


def add(connection: Connection, act: ActEntry) -> None:
    """The caller holds `Lock.INTAKE`."""
    connection.execute(insert(acts), asdict(act) | {"kind": act.kind()})


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[ActEntry]:
    rows = connection.execute(_ALL.where(*conditions)).mappings()
    kinds = ((_KINDS[row["kind"]], row) for row in rows)
    return [kind(**{name: row[name] for name in kind.__struct_fields__}) for kind, row in kinds]


def standing(found: Collection[ActEntry], *kinds: type[_Act]) -> list[_Act]:
    """The acts of these kinds that no other act in `found` undoes."""
    undone = {each.undoes for each in found}
    return [each for each in found if isinstance(each, kinds) and each.id not in undone]


def of_study(connection: Connection, study_id: str) -> list[ActEntry]:
    return _where(connection, acts.c.study_id == study_id)


def of_keys(connection: Connection, keys: Collection[str]) -> list[ActEntry]:
    """The merges and links of these keys, and their undoing."""
    return _where(connection, acts.c.patient.in_(keys) | acts.c.other.in_(keys), acts.c.other.is_not(None))


def holds(connection: Connection) -> list[ActEntry]:
    """The holds that wait for a person. Withdrawing a study settles its holds."""
    is_live = exists().where(studies.c.id == acts.c.study_id, studies.c.retired_at.is_(None))
    return _where(connection, acts.c.kind == Hold.kind(), ~is_undone(acts.c.id), is_live)


def unsealed(connection: Connection) -> list[ActEntry]:
    return _where(connection, acts.c.record_number.is_(None))


def record_numbers(connection: Connection, found: Collection[ActEntry]) -> list[int | None]:
    ids = [each.id for each in found]
    return list(connection.scalars(select(acts.c.record_number).where(acts.c.id.in_(ids))))


def mark_sealed(connection: Connection, act_id: str, record_number: int) -> None:
    this = (acts.c.id == act_id) & acts.c.record_number.is_(None)
    connection.execute(update(acts).where(this).values(record_number=record_number))
