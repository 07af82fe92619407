"""The worklist: which studies need a person, and the search for one.

The terms only say where to look. Each row is read from its sealed record.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from sleepbounds.app.results.stored_reports import StoredReport, result_to_show
from sleepbounds.app.results.study_search import Sought, Wanted, sought
from sleepbounds.app.service import Service
from sleepbounds.record import UnreadableRecordError, listing
from sleepbounds.report.headline import rate_under
from sleepbounds.report.subject import Subject, subject_of
from sleepbounds.result import Result
from sleepbounds.result.rates import Lead
from sleepbounds.store import worklist
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.search import listed
from sleepbounds.store.search.listed import HELD, LIVE, NOT_HELD, UNDELIVERED, Finder, Status, Term, Way
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.store.work import failed_jobs
from sleepbounds.store.work.failed_jobs import Unanalysed
from sleepbounds.store.worklist import Place

PAGE_SIZE = 25
MOST_COUNTED = 100


class State(StrEnum):
    ATTENTION = "attention"
    UNREVIEWED = "unreviewed"
    UNCERTAIN = "uncertain"
    NEEDS_INFORMATION = "needs-information"
    HELD = "held"
    UNDELIVERED = "not-delivered"
    UNDATED = "undated"
    ALL = "all"


class View(Struct, frozen=True, kw_only=True):
    state: State = State.ATTENTION
    rule: str | None = None
    """None gives each study by its own headline rule."""
    period: ReportPeriod = ReportPeriod()
    wanted: Wanted = Wanted()
    """A search covers every state."""
    after: Place | None = None
    before: Place | None = None


class Sealed(NamedTuple):
    patient: str
    study_id: str
    subject: Subject
    day: date | None
    result: Result | None
    """None while the study is held or withdrawn, since its figures may not be this patient's."""
    rate: Lead | str | None
    """The one that the study's page opens with under the rule in view."""


class Row(NamedTuple):
    place: Place
    status: Status
    sealed: Sealed | None
    """None if the record fails its check."""


class Worklist(NamedTuple):
    rows: list[Row]
    later: Place | None
    """Where the page before this one ends, if there is one."""
    earlier: Place | None
    counts: dict[State, int]
    """Up to `MOST_COUNTED`. A search has none."""
    unanalysed: list[Unanalysed]
    is_complete: bool
    people: Sequence[Sequence[str]]
    """The keys of each person who has the number that was searched for."""
    held_back: int
    """The held studies that a search by patient left out."""

    @property
    def shared_numbers(self) -> set[str]:
        """The record numbers that this page has from more than one system."""
        numbered = {
            (row.sealed.subject.number, row.sealed.subject.authority) for row in self.rows if row.sealed
        }
        return {number for number, systems in Counter(each for each, _ in numbered).items() if systems > 1}


def open_worklist(service: Service, view: View) -> Worklist:
    with service.database.reading() as connection:
        is_complete, finder = worklist.is_complete(connection), Finder(connection)
        unanalysed = failed_jobs.unanalysed(connection)
        search, counts, held_back = Sought(), {}, 0
        if any(view.wanted):
            search = sought(connection, view.wanted)
            unanalysed = list(filter(search.covers, unanalysed))
            ways, period = search.ways, view.period
            held_back = _held_back(finder, search)
        else:
            ways, period = _selection(view, view.state)
            counted = set(State) - {State.ATTENTION, State.ALL}
            counts = {each: len(finder.places(*_selection(view, each), MOST_COUNTED)) for each in counted}
        places, later, earlier = _page(finder, ways, period, view)
        statuses = _statuses(connection, places)
    rows = [Row(place, status, _read(service, place, status, view.rule)) for place, status in statuses]
    return Worklist(rows, later, earlier, counts, unanalysed, is_complete, search.people, held_back)


def next_to_review(service: Service, report: StoredReport) -> str | None:
    """The id of the unreviewed report below this one in the list, or else of the first."""
    here = Place(report.result.date or listing.UNDATED, report.record.number)
    with service.database.reading() as connection:
        finder, ways = Finder(connection), [(Term(listing.UNREVIEWED), NOT_HELD)]
        places = finder.places(ways, ReportPeriod(), 1, here) or finder.places(ways, ReportPeriod(), 1)
        return next((status.report_id for _, status in _statuses(connection, places)), None)


def filed_under_number(service: Service, number: str) -> list[Sealed]:
    """The latest studies in force of whoever has this record number."""
    found = open_worklist(service, View(wanted=Wanted(patient=number)))
    rows = found.rows if found.people else []  # with nobody of that number, it was taken for a name
    return [row.sealed for row in rows if row.sealed and not row.status.is_withdrawn]


def _selection(view: View, state: State) -> tuple[list[Way], ReportPeriod]:
    """A held study's verdict is not shown, so no list of verdicts has it."""
    rule = view.rule or ""
    applies = (Term(listing.APPLIES + rule),) if rule else ()
    unreviewed: Way = (Term(listing.UNREVIEWED), *applies)
    ways: dict[State, list[Way]] = {
        State.ATTENTION: [unreviewed, (HELD, *applies), (UNDELIVERED, *applies)],
        State.UNREVIEWED: [unreviewed],
        State.UNCERTAIN: [(Term(listing.UNCERTAIN + rule), LIVE, NOT_HELD)],
        State.NEEDS_INFORMATION: [(Term(listing.NEEDS_INFORMATION + rule), LIVE, NOT_HELD)],
        State.HELD: [(HELD, *applies)],
        State.UNDELIVERED: [(UNDELIVERED, *applies)],
    }
    period = ReportPeriod(last=listing.UNDATED) if state is State.UNDATED else view.period
    return ways.get(state, [(*applies, LIVE)]), period


def _held_back(finder: Finder, search: Sought) -> int:
    def held(ways: list[Way]) -> set[Place]:
        return set(finder.places([(*way, HELD) for way in ways], ReportPeriod(), MOST_COUNTED))

    return len(held(search.by_patient) - held(search.by_accession))


def _page(
    finder: Finder, ways: list[Way], period: ReportPeriod, view: View
) -> tuple[list[Place], Place | None, Place | None]:
    """A page's places, and the ends from which the pages on either side go on."""
    if view.before:
        places = finder.places(ways, period, PAGE_SIZE + 1, view.before, latest_first=False)
        if len(places) > PAGE_SIZE:
            return places[PAGE_SIZE - 1 :: -1], places[PAGE_SIZE - 1], places[0]
    places = finder.places(ways, period, PAGE_SIZE + 1, view.after)
    earlier = places[PAGE_SIZE - 1] if len(places) > PAGE_SIZE else None
    return places[:PAGE_SIZE], view.after and next(iter(places), view.after), earlier


def _statuses(connection: Connection, places: list[Place]) -> list[tuple[Place, Status]]:
    found = listed.statuses(connection, [each.record_number for each in places])
    return [(each, found[each.record_number]) for each in places if each.record_number in found]


def _read(service: Service, place: Place, status: Status, rule: str | None) -> Sealed | None:
    try:
        record = service.reader.analysis(place.record_number, status.report_id)
        result = result_to_show(service.archive, record)
        rate: Lead | str | None = result.leading
        if rule and rule in result.decisions:
            rate = rate_under(result, service.archive.basis(record.entry.basis).rules.get(rule, result.date))
    except (DamagedError, UnreadableRecordError):
        return None  # one such record must not close the whole list
    entry, shown = record.entry, None if status.is_held or status.is_withdrawn else result
    subject = subject_of(result, result.heading)._replace(study=entry.study.identifier_value or "")
    return Sealed(entry.study.patient, entry.study_id, subject, result.date, shown, rate if shown else None)
