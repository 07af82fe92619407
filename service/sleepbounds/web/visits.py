"""An HTTP request as the access log sees it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote, urlencode

from flask import Response, g, request

from sleepbounds.app import Visit
from sleepbounds.app.recalling import REPORT_ID
from sleepbounds.app.visits import log_visit, touch_job
from sleepbounds.audit.access import Interaction, Outcome
from sleepbounds.errors import InputError
from sleepbounds.fhir.search import PATIENT
from sleepbounds.store import UnavailableError
from sleepbounds.web.context import current_service
from sleepbounds.web.errors import answer

_PLAIN = "/$:|,"
_RESULT_ID = re.compile(rf"/({REPORT_ID.pattern})\b")


def begin_visit() -> Visit:
    return Visit(
        None, _call(request.args.items(multi=True)), _interaction(), request.remote_addr, g.request_id
    )


def end_visit(visit: Visit, response: Response) -> Response:
    """Log the visit, and give the answer that may then leave."""
    status = HTTPStatus(response.status_code)
    if status is HTTPStatus.SERVICE_UNAVAILABLE:
        return response  # it gives nothing, and the database has just failed
    if visit.interaction is Interaction.SEARCH and status is HTTPStatus.OK:
        # A posted search's query is its body.
        visit.call = _call([*request.args.items(multi=True), *request.form.items(multi=True)])
    outcome = Outcome.SUCCESS if status < 400 else Outcome.REFUSED if status < 500 else Outcome.FAILED
    reason = None if status is HTTPStatus.OK else f"{status:d} {status.phrase}"
    try:
        if visit.caller and not visit.touched:
            _touch_addressed(visit)
        log_visit(current_service(), visit, outcome, reason)
    except UnavailableError as error:
        return answer(error)
    return response


def _touch_addressed(visit: Visit) -> None:
    """Where no route has said so, as in a refusal, the address may show whose data was wanted."""
    if found := _RESULT_ID.search(request.path):
        touch_job(current_service(), visit, found[1], None)
    elif wanted := request.args.get("patient"):
        with suppress(InputError):
            visit.touch(PATIENT.parse(wanted))


def _call(parameters: Iterable[tuple[str, str]]) -> str:
    """Encoded afresh, so that no spelling of a token gets past the redaction."""
    query = urlencode(list(parameters), safe=_PLAIN)
    return f"{request.method} {quote(request.path, safe=_PLAIN)}{'?' if query else ''}{query}"


def _interaction() -> Interaction:
    if request.path.endswith("/_search"):
        return Interaction.SEARCH
    if request.method not in ("GET", "HEAD") or "$" in request.path:
        return Interaction.OPERATION
    names_one = any(name.endswith("id") for name in request.view_args or ())
    return Interaction.READ if names_one else Interaction.SEARCH
