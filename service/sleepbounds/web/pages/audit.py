"""The audit of a period: what one rule decided, the studies that it left open, and whether the seals hold."""

from codecs import BOM_UTF8
from contextlib import suppress
from itertools import chain

from flask import Response, request

from sleepbounds.analysis.population import ROW_TITLES
from sleepbounds.app.auditing.audit_report import AuditQuery
from sleepbounds.app.auditing.background import Seals, seals
from sleepbounds.app.auditing.open_cases import open_cases, open_cases_csv
from sleepbounds.app.auditing.period_report import DEFAULT_RULE, period_report, versions_applied
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.report.population import population_figure
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import current_access, current_caller, needs, note_patients, takes_cookie
from sleepbounds.web.pages.forms import Form, day, whole
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.routes.audit import csv_download

PAGE_SIZE = 50


@pages.get(f"{PRIVATE}/cohort")
@needs(Scope.AUDIT)
@takes_cookie
def audit() -> Response:
    return audit_page(Form(request.args))


@pages.get(f"{PRIVATE}/cohort/studies.csv")
@needs(Scope.AUDIT)
@takes_cookie
def open_studies() -> Response:
    form = Form(request.args)
    if (asked := question_of(form)) is None:
        return audit_page(form)
    named = Scope.READ in current_caller().scopes
    lines = open_cases_csv(current_service(), asked.rule, asked.period, current_access(), named=named)
    # Without the mark, Excel garbles the accents in names.
    return csv_download(chain([BOM_UTF8], lines), file_name("open-studies", asked))


@pages.app_template_global()
def seals_now() -> Seals:
    return seals(current_service())


def question_of(form: Form) -> AuditQuery | None:
    """None if the rule or the period is wrong."""
    rule, first, last = form.get("rule", _rule), form.get("from", day), form.get("to", day)
    if first and last and last < first:
        form.refuse("to", "This is before the first day.")
    if form.problems.keys() & {"rule", "from", "to"}:
        return None
    return AuditQuery(rule or DEFAULT_RULE, ReportPeriod(first, last))


def query_of(asked: AuditQuery) -> dict[str, str]:
    """What a link or a form must carry to stay with this rule and period."""
    given = {"rule": asked.rule, "from": asked.period.first, "to": asked.period.last}
    return {name: str(value) for name, value in given.items() if value}


def file_name(what: str, asked: AuditQuery) -> str:
    return "{}-{}.csv".format(what, "-".join(f"{name}-{value}" for name, value in query_of(asked).items()))


def audit_page(form: Form) -> Response:
    service = current_service()
    book = service.basis.rules
    titles = {rule: book.get(rule).cited for rule in book.ids}
    asked, after = question_of(form), form.get("after", whole(999_999_999)) or 0
    found = _audit(asked, after) if asked else {}
    return page("audit", form.status, form=form, titles=titles, asked=asked, **found)


def _audit(asked: AuditQuery, after: int) -> dict[str, object]:
    service, rule, period = current_service(), asked.rule, asked.period
    report = period_report(service, rule, period)
    open_page = open_cases(service, rule, period, after, PAGE_SIZE)
    note_patients(*(each.case.patient for each in open_page.cases))
    versions = None
    with suppress(DamagedError):  # the page says so, and must still show the seals
        versions = versions_applied(service, rule, period)
    return {
        "query": query_of(asked),
        "versions": versions,
        "report": report,
        "rows": [(ROW_TITLES[name], row) for name, row in report.table.rows()],
        "figure": population_figure(report.table),
        "open_page": open_page,
        "after": after,
    }


def _rule(text: str) -> str:
    """A rule whose file is gone is still known by its verdicts."""
    service = current_service()
    try:
        return text if text in service.basis.rules.ids else period_report(service, text).rule
    except InputError:
        raise ValueError("Choose from the list.") from None
