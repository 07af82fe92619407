"""The page of one study, saved or not."""

from collections.abc import Callable
from typing import cast

from flask import Response, request, url_for
from flask.typing import RouteCallable

from sleepbounds.app.results.documents import Documents
from sleepbounds.report.document import can_make_pdf, report_parts
from sleepbounds.rules import Verdict
from sleepbounds.rules.patient_criteria import Fact
from sleepbounds.rules.wanted import facts_wanted
from sleepbounds.study import Condition
from sleepbounds.web.middleware.gate import View
from sleepbounds.web.pages.detail_fields import FIELD_NAMES
from sleepbounds.web.pages.site import page, pages
from sleepbounds.web.routes.reports import document_response

Address = Callable[..., str]
"""Gives the address of the study's page, or of one of its documents or actions, under the rule in view."""

_FIELD_OF = {Fact.AGE: "birth-date", Fact.EPWORTH_SCORE: "epworth", Fact.BODY_MASS_INDEX: "bmi"}


def documents_under(path: str) -> Callable[[View], View]:
    """Route the addresses of a study's documents to a view, which is told the `document`."""

    def route(view: View) -> View:
        for document in ("pdf", "print", "letter"):
            pages.get(f"{path}/{document}", defaults={"document": document})(cast(RouteCallable, view))
        return view

    return route


def rule_in_view(documents: Documents) -> str | None:
    """None for the study's own rule, which also stands in for one that it was analysed without."""
    rule = request.args.get("rule")
    return rule if rule in documents.result.decisions else None


def study_page(documents: Documents, address: Address, status: int, **values: object) -> Response:
    shown = documents.under(rule_in_view(documents))
    wanted = _wanted(shown)
    conditions = [each for each in Condition if each in wanted]
    lacking = [name for fact, name in _FIELD_OF.items() if fact in wanted]
    return page(
        "study",
        status,
        result=shown.result,
        ruling=shown.result.decisions[shown.result.headline],
        facts=shown.study.facts if shown.study else None,
        filing=shown.filing,
        is_in_force=shown.is_in_force,
        parts=report_parts(shown.result, shown.study, shown.filing),
        lacking=lacking + ["condition", "problem-list-complete"] * bool(conditions),
        conditions=conditions,
        address=address,
        can_make_pdf=can_make_pdf(),
        **FIELD_NAMES,
        **values,
    )


def document_of(documents: Documents, document: str, address: Address, name: str) -> Response:
    """`name` stays in the browser's list of downloads, so it must name nobody."""
    rule = request.args.get("rule")
    # An old link to a PDF that cannot be made gives the same sheet, for the browser to print.
    is_pdf = "pdf" in (document, request.args.get("format")) and can_make_pdf()
    if document != "letter":
        return _response(documents.under(rule).report_html(), is_pdf, f"sleep-report-{name}")
    links = {"The study": address()}
    if can_make_pdf():
        links["Download as PDF"] = address(document="letter", format="pdf")
    html = documents.letter_html(rule, links)
    return _response(html, is_pdf, f"sleep-letter-{name}")


def _response(html: str, is_pdf: bool, name: str) -> Response:
    response = document_response(html, is_pdf, name)
    if not is_pdf:
        # A document needs no style sheet, but fetching ours is what keeps a page out of the Back cache.
        response.headers["Link"] = f"<{url_for('.style')}>; rel=preload; as=style"
        policy = response.headers["Content-Security-Policy"]
        response.headers["Content-Security-Policy"] = policy.replace("style-src", "style-src 'self'")
    return response


def _wanted(documents: Documents) -> set[Fact | Condition]:
    """What could still change the verdict, under any policy."""
    result, ruling = documents.result, documents.result.decisions[documents.result.headline]
    if documents.study is None or Verdict.NEEDS_INFORMATION not in ruling.by_policy.values():
        return set()
    rule = documents.basis.rules.get(result.headline, result.date)
    return set(facts_wanted(rule, ruling.judged, documents.study.facts))
