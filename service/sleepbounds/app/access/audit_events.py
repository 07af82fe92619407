"""Reading the access log. Its rows become AuditEvents only here."""

import re

import msgspec

from sleepbounds.app.service import Service
from sleepbounds.errors import MalformedError
from sleepbounds.fhir.results.audit_event import audit_event
from sleepbounds.fhir.search.query import CURSOR, Search
from sleepbounds.fhir.search.searchset import Match, Page
from sleepbounds.record.access import AccessEvent
from sleepbounds.store.access import access_log

_NUMBER = re.compile("[1-9][0-9]{0,17}")


def read_audit_event(service: Service, event_id: str) -> Match | None:
    if not _NUMBER.fullmatch(event_id):
        return None
    with service.database.reading() as connection:
        access = access_log.find(connection, int(event_id))
    return _match(int(event_id), access) if access else None


def search_audit_events(service: Service, search: Search) -> Page:
    """The newest first, unless sorted by `date`."""
    if search.cursor is not None and not _NUMBER.fullmatch(search.cursor):
        raise MalformedError("it is not from a `next` link of this search", CURSOR)
    with service.database.reading() as connection:
        found = access_log.search(connection, search, search.count + 1) if search.count else {}
        total = access_log.count(connection, search) if search.wants_total else None
    matches = [_match(number, access) for number, access in found.items()][: search.count]
    return Page(matches, total, matches[-1].id if len(found) > search.count else None)


def _match(number: int, access: AccessEvent) -> Match:
    return Match(str(number), access.patient, msgspec.json.encode(audit_event(number, access)))
