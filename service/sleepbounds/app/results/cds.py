"""CDS Hooks: what the stored results have to say while a chart is open or an order is signed."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple, Self

from msgspec import Struct

from sleepbounds.analysis import Basis
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.results.rule_of_the_day import NoRuleError, result_under, rule_of_the_day
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.fhir.cds.cards import (
    Card,
    StoredResult,
    borderline_card,
    coverage_card,
    no_study_card,
    unchecked_card,
)
from sleepbounds.fhir.cds.hooks import HookCall
from sleepbounds.fhir.search.query import MAX_COUNT, Criterion, Search
from sleepbounds.record.revisions import succession
from sleepbounds.rules import Rule
from sleepbounds.settings import variable
from sleepbounds.store import patients
from sleepbounds.store.search import searches
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import JobState
from sleepbounds.study import StudyType
from sleepbounds.study.patient_key import can_join


class CdsSettings(Struct, frozen=True):
    cds_coverage_rule: str = "medicare-cpap"
    cds_pap_codes: str = ""


class Coverage(NamedTuple):
    """Which orders are checked, and against what."""

    rule: Rule
    site_codes: frozenset[str]

    @classmethod
    def of(cls, settings: CdsSettings, basis: Basis) -> Self:
        codes = frozenset(settings.cds_pap_codes.replace(",", " ").split())
        if not all(code.partition("|")[2] for code in codes):
            raise SettingsError("expected system|code, with commas between", variable("cds_pap_codes"))
        try:
            return cls(basis.rules.get(settings.cds_coverage_rule), codes)
        except InputError as error:
            raise SettingsError(error.cause, variable("cds_coverage_rule")) from None


def advise_on_chart(service: Service, call: HookCall, access: Access) -> Card | None:
    access.note_patient(call.patient)
    for report in _final_reports(service, call):
        return borderline_card(_opened(report, access))
    return None


def advise_on_orders(service: Service, call: HookCall, access: Access, coverage: Coverage) -> Card | None:
    access.note_patient(call.patient)
    day = call.day_of_pap_order(coverage.site_codes, service.now().date())
    if day is None:
        return None
    for report in _final_reports(service, call):
        stored = _opened(report, access)
        # A titration often lies between the diagnosis and the order, and decides nothing.
        if stored.result.study_type != StudyType.ON_THERAPY:
            return _coverage_on(day, service, report, coverage.rule)
    return no_study_card(coverage.rule)


def _coverage_on(day: date, service: Service, report: StoredReport, newest: Rule) -> Card | None:
    stored = StoredResult(report.entry.id, report.result)
    remedy = f"An operator can have that checked with: sleepbounds reevaluate --rule {newest.id}"
    if newest.id not in stored.result.decisions:
        return unchecked_card(stored, newest, f"It was analysed without the rule {newest.id}. {remedy}")
    try:
        rule = rule_of_the_day(service.basis, report, newest.id, day)
        return coverage_card(stored._replace(result=result_under(report, rule)), rule)
    except NoRuleError:
        return unchecked_card(stored, newest, f"No version of the rule {newest.id} is in force on {day}.")
    except InputError:
        return unchecked_card(stored, newest, f"It cannot be read again for the rule of {day}. {remedy}")


def _final_reports(service: Service, call: HookCall) -> Iterator[StoredReport]:
    """Each study's latest final revision, the latest study first. A withdrawn study has none."""
    with service.database.reading() as connection:
        keys = patients.person(
            connection, call.patient, *filter(can_join, call.identifiers), checked_only=True
        )
        search = Search((Criterion(searches.FOR_CHART, tuple(sorted(keys))),), MAX_COUNT, sort="-date")
        rows = searches.find(connection, searches.ANALYSES, search).rows
    for row in rows:
        with service.database.reading() as connection:
            current = jobs.find(connection, row.id)
            revisions = jobs.of_study(connection, current.study_id) if current else []
        line = succession(each for each in revisions if each.state is JobState.DONE)
        final = next((each for each in reversed(line) if not each.preliminary), None)
        if final and (report := stored_report(service, final.id)):
            yield report


def _opened(report: StoredReport, access: Access) -> StoredResult:
    entry = report.entry
    access.note_patient(entry.study.patient, f"DiagnosticReport/{entry.id}")
    return StoredResult(entry.id, report.result)
