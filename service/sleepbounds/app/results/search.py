"""Searching the current results and the jobs. Every page says whose data it holds."""

from functools import cache, partial

from sleepbounds.app.results.stored_reports import served_resources
from sleepbounds.app.service import Service
from sleepbounds.errors import MalformedError
from sleepbounds.fhir.results.task import TaskRow, task
from sleepbounds.fhir.search.parameters import PATIENTS
from sleepbounds.fhir.search.query import Search, keys_among
from sleepbounds.fhir.search.searchset import Match, Page
from sleepbounds.store.search import searches

_AMONG = {
    "DiagnosticReport": searches.ANALYSES,
    "Observation": searches.OBSERVATIONS,
    "Provenance": searches.ANALYSES,
    "Task": searches.TASKS,
}


def search_resources(service: Service, resource_type: str, search: Search) -> Page:
    """One page, for which at most one sealed record is opened for each match."""
    found = _find(service, _AMONG[resource_type], search)
    if resource_type == "Task":
        matches = [Match(row.id, row.patient, task(TaskRow._make(row))) for row in found.rows]
    else:
        resources_of = cache(partial(served_resources, service))
        matches = [
            Match(row.id, row.patient, resources_of(row.id.partition("-")[0])[resource_type, row.id])
            for row in found.rows
        ]
    return Page(matches, found.total, found.cursor)


def patients_named(search: Search) -> list[str]:
    """The patients that a search asks about, whether or not it finds anything."""
    return keys_among(search.values_of(*PATIENTS))


def _find(service: Service, among: searches.Searchable, search: Search) -> searches.Rows:
    is_narrow = any(criterion.name in (*PATIENTS, "identifier", "_id") for criterion in search.criteria)
    if search.sort in ("date", "-date") and not is_narrow:
        raise MalformedError("sorting by date needs a patient or an identifier; try `_lastUpdated`", "_sort")
    with service.database.reading() as connection:
        return searches.find(connection, among, search)
