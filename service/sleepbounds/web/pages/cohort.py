"""The audit of a period: what one rule decided, and for how many patients the policy made the difference."""

from itertools import islice

from flask import Response, request

from sleepbounds.analysis.population import ROW_TITLES
from sleepbounds.app.auditing.period_report import DEFAULT_RULE, period_report, uncertain_cases
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.report.population import population_figure
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import current_caller, needs, note_patients, takes_cookie
from sleepbounds.web.pages.forms import Form, day, one_of
from sleepbounds.web.pages.site import PRIVATE, page, pages

_MOST_CASES = 50


@pages.get(f"{PRIVATE}/cohort")
@needs(Scope.AUDIT)
@takes_cookie
def audit() -> Response:
    form, book = Form(request.args), current_service().basis.rules
    titles = {rule: book.get(rule).title for rule in book.ids}
    rule = form.get("rule", one_of({rule: rule for rule in titles})) or DEFAULT_RULE
    period, found = ReportPeriod(form.get("from", day), form.get("to", day)), {}
    try:
        found = {} if form.problems else _audit(rule, period)
    except InputError as error:
        form.refuse("to", error.cause)
    return page("cohort", form.status, form=form, titles=titles, rule=rule, found=found)


def _audit(rule: str, period: ReportPeriod) -> dict[str, object]:
    service = current_service()
    report = period_report(service, rule, period)
    # The table names nobody. The patients behind it are for those who may read results.
    may_read = Scope.READ in current_caller().scopes
    cases = list(islice(uncertain_cases(service, rule, period), _MOST_CASES)) if may_read else []
    note_patients(*(case.patient for case in cases))
    rows = [(ROW_TITLES[name], row) for name, row in report.table.rows()]
    return {"report": report, "rows": rows, "figure": population_figure(report.table), "cases": cases}
