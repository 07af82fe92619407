"""Stored analyses: finding them, and opening their reports."""

from flask import Response, url_for

from sleepbounds.auth import Scope
from sleepbounds.web.gate import needs, takes_cookie
from sleepbounds.web.pages.site import PRIVATE, pages
from sleepbounds.web.reports import find_report, html_response, pdf_response


@pages.get(f"{PRIVATE}/analyses/<report_id>")
@needs(Scope.READ)
@takes_cookie
def report(report_id: str) -> Response:
    found = find_report(report_id)
    links = {"Download as PDF": url_for(".pdf", report_id=report_id)}
    return html_response(*found, links)


@pages.get(f"{PRIVATE}/analyses/<report_id>/pdf")
@needs(Scope.READ)
@takes_cookie
def pdf(report_id: str) -> Response:
    return pdf_response(*find_report(report_id))
