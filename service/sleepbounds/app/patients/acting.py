"""What every act shares: who, when and why."""

import uuid
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeVar

from sqlalchemy import Connection

from sleepbounds.errors import MalformedError
from sleepbounds.record.entries import ActEntry
from sleepbounds.store import acts
from sleepbounds.store.engine.database import is_storable

MAX_REASON_LENGTH = 1000

_Act = TypeVar("_Act", bound=ActEntry)


class Grounds(NamedTuple):
    caller: str
    reason: str
    now: datetime

    @classmethod
    def given(cls, caller: str, reason: str, now: datetime) -> Self:
        """For a reason in a person's own words."""
        return cls(caller, checked_reason(reason), now)


def checked_reason(reason: str) -> str:
    reason = reason.strip()
    if not reason or len(reason) > MAX_REASON_LENGTH or not is_storable(reason):
        raise MalformedError(f"give one, as text of up to {MAX_REASON_LENGTH} characters", "reason")
    return reason


def act(connection: Connection, kind: type[_Act], grounds: Grounds, patient: str, **about: Any) -> _Act:
    """Put an act in force. The caller holds `Lock.INTAKE`."""
    caller, reason, now = grounds
    made = kind(id=uuid.uuid4().hex, patient=patient, caller=caller, reason=reason, acted_at=now, **about)
    acts.add(connection, made)
    return made
