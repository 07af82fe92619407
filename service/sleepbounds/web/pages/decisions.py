"""A file of the decisions that were taken, held against the record as `audit report --decisions` does."""

import re
from typing import Any

from flask import Response, redirect, request, url_for
from werkzeug import Response as AnyResponse

from sleepbounds.app.auditing.audit_report import AuditQuery, AuditReport, audit_report, report_csv
from sleepbounds.app.auditing.decision_review import ReviewFinding
from sleepbounds.app.intake import uploads
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.report.subject import subject_of
from sleepbounds.rules import Policy
from sleepbounds.tabular.decisions import read_decisions
from sleepbounds.tabular.spelling import DateOrder
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.bodies import turn_to_parse
from sleepbounds.web.middleware.gate import current_access, current_caller, needs, takes_at_most, takes_cookie
from sleepbounds.web.pages.audit import audit_page, file_name, query_of, question_of
from sleepbounds.web.pages.forms import Form, one_of
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.routes.audit import MAX_DECISIONS_BYTES, csv_download

MOST_SHOWN = 200


@pages.post(f"{PRIVATE}/cohort/decisions")
@needs(Scope.AUDIT)
@takes_cookie
@takes_at_most(MAX_DECISIONS_BYTES)
def send_decisions() -> AnyResponse:
    form, file = Form(request.values), request.files.get("decisions")
    data = file.read(MAX_DECISIONS_BYTES + 1) if file else b""
    if not file:
        form.refuse("decisions", "Choose a file.")
    elif len(data) > MAX_DECISIONS_BYTES:
        form.refuse("decisions", f"This file is over {MAX_DECISIONS_BYTES >> 20} MiB. Split it.")
    elif _with_decisions(form, data):
        kept = uploads.keep(current_service(), _owner(), {file.filename or "": data}, {})
        return redirect(url_for(".decisions", upload_id=kept.id, **_choices(form)), 303)
    return audit_page(form)


@pages.get(f"{PRIVATE}/cohort/decisions/<upload_id>")
@needs(Scope.AUDIT)
@takes_cookie
def decisions(upload_id: str) -> Response:
    """The file is kept as a lab's upload is, so that Back from a study leads here again."""
    service, form = current_service(), Form(request.args)
    if (kept := uploads.find(service, _owner(), upload_id)) is None:
        form.refuse("decisions", "That file is no longer kept. Choose it again.")
        return audit_page(form)
    uploads.note_use(service, kept, None)
    [(name, data)] = kept.files.items()
    if (asked := _with_decisions(form, data)) is None:
        return audit_page(form)
    report = audit_report(service, asked, current_access())
    if request.args.get("format") == "csv":
        return csv_download(report_csv(report), file_name("audit-report", asked))
    download = url_for(".decisions", upload_id=upload_id, format="csv", **_choices(form))
    return _review_page(asked, report, form=form, file_name=name, download=download)


def _owner() -> str:
    """Apart from the same person's lab files, so that neither page is given the other's."""
    return f"decisions of {uploads.owner_of(current_caller())}"


def _choices(form: Form) -> dict[str, Any]:
    names = ("rule", "from", "to", "policy", "date-order")
    return {name: form.values.get(name) or None for name in names}


def _with_decisions(form: Form, data: bytes) -> AuditQuery | None:
    asked = question_of(form)
    policy = form.get("policy", one_of({each.value: each for each in Policy}))
    order = form.get("date-order", one_of({each.value: each for each in DateOrder}))
    if asked is None or form.problems:
        return None
    try:
        with turn_to_parse(len(data)):
            return asked._replace(decisions=list(read_decisions(data, order)), policy=policy)
    except InputError as error:
        form.refuse("decisions", _in_the_forms_words(error))
        return None


def _review_page(asked: AuditQuery, report: AuditReport, **values: object) -> Response:
    service, review = current_service(), report.review
    assert review
    shown = {
        finding: [each for each in review.listed if finding in each.findings][:MOST_SHOWN]
        for finding in ReviewFinding
    }
    ids = {each.case.report for listed in shown.values() for each in listed if each.case}
    book = service.basis.rules
    titles = {rule: book.get(rule).cited for rule in book.ids}
    return page(
        "decisions",
        200,
        asked=asked,
        query=query_of(asked),
        rule_title=titles.get(asked.rule, asked.rule),
        rule_titles=titles,
        review=review,
        shown=shown,
        most=MOST_SHOWN,
        stored={each: stored_report(service, each) for each in ids},
        subject_of=subject_of,
        unreadable=[_in_the_forms_words(error) for error in report.unreadable],
        **values,
    )


def _in_the_forms_words(error: InputError) -> str:
    """A spreadsheet has rows, and the form has a way to settle a date."""
    place = re.sub(r"(^|, )line (?=\d)", r"\1row ", error.place or "")
    text = f"{place}: {error.cause}" if place else error.cause
    advice = ", or choose the “Order of dates”" if text.endswith("year-month-day") else ""
    return f"{text[:1].upper()}{text[1:]}{advice}."
