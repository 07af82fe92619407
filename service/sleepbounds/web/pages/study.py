"""One stored study: its report, its PDF and its letter."""

from flask import Response, request, url_for

from sleepbounds.auth import Scope
from sleepbounds.result import Result
from sleepbounds.web.middleware.gate import needs, takes_cookie
from sleepbounds.web.pages.site import PRIVATE, pages
from sleepbounds.web.routes.reports import letter_response, report_response


@pages.get(f"{PRIVATE}/analyses/<report_id>")
@needs(Scope.READ)
@takes_cookie
def report(report_id: str) -> Response:
    def links(result: Result) -> dict[str, str]:
        letters = {
            f"Letter: {rule}": url_for(".letter", report_id=report_id, rule=rule) for rule in result.applied
        }
        pdf = url_for(".pdf", report_id=report_id)
        return {"Worklist": url_for(".worklist"), "Download as PDF": pdf, **letters}

    return report_response(report_id, False, links)


@pages.get(f"{PRIVATE}/analyses/<report_id>/pdf")
@needs(Scope.READ)
@takes_cookie
def pdf(report_id: str) -> Response:
    return report_response(report_id, True)


@pages.get(f"{PRIVATE}/analyses/<report_id>/letter")
@needs(Scope.READ)
@takes_cookie
def letter(report_id: str) -> Response:
    links = {
        "The report": url_for(".report", report_id=report_id),
        "Download as PDF": url_for(
            ".letter", report_id=report_id, rule=request.args.get("rule"), format="pdf"
        ),
    }
    return letter_response(report_id, request.args.get("format") == "pdf", links)
