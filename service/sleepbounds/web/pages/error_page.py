"""An error as a person should get it: a page that says what happened, and leads on."""

from flask import g, request, url_for
from werkzeug import Response
from werkzeug.exceptions import MethodNotAllowed, RequestEntityTooLarge

from sleepbounds.app.results.record_reader import RefusedRecordError
from sleepbounds.errors import InputError
from sleepbounds.record import LaterFormatError
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.errors import failure_of
from sleepbounds.web.middleware.gate import LacksScope, body_limit, current_caller
from sleepbounds.web.pages.detail_fields import in_words
from sleepbounds.web.pages.own_pages import first_page, own_page, this_page
from sleepbounds.web.pages.session import ask_to_sign_in
from sleepbounds.web.pages.site import PRIVATE, confine, page, pages

_TITLES = {
    403: "This is not allowed",
    404: "There is nothing here",
    410: "This has been erased",
    413: "This is too large",
    429: "The service is busy",
    500: "Something went wrong",
    503: "The service is unavailable",
}


def wants_page() -> bool:
    if request.blueprint == pages.name or f"{request.path}/".startswith(f"{PRIVATE}/"):
        return True
    # Some programs accept `text/html` from the API, as Java does by default. Only browsers accept XHTML.
    is_api = request.blueprint or request.path.startswith("/fhir")
    accepted = request.accept_mimetypes.values()
    return ("application/xhtml+xml" if is_api else "text/html") in accepted and "_format" not in request.args


def error_page(error: Exception) -> Response:
    status, text, headers = failure_of(error)
    is_page = request.blueprint == pages.name
    if status == 401 and is_page:
        response = ask_to_sign_in()
    else:
        response = page(
            "error",
            status,
            title=_TITLES.get(status, "This could not be done"),
            text=_for_a_person(error, status) or text,
            way_back=_way_back(status),
            sign_in_again=status == 403 and url_for("pages.sign_in_form", after=this_page()),
            home=first_page(g.get("caller")),
            failed=status >= 500,
        )
    response.headers.update(headers)
    return response if is_page else confine(response)


@pages.app_template_global()
def what_to_ask_for(*scopes: str) -> str:
    """A sentence for a user who holds none of these scopes."""
    provider = current_service().provider
    mapped = provider.groups if provider and current_caller().subject else {}
    if groups := [f"“{group}”" for group, held in mapped.items() if not held.isdisjoint(scopes)]:
        joining = f", which comes with the group {' or '.join(groups)}. Then sign in again"
    else:
        joining = ""
    return f"Ask whoever runs this service for the scope {' or '.join(scopes)}{joining}."


def _for_a_person(error: Exception, status: int) -> str | None:
    """Words for the errors whose own are written for programmers."""
    if isinstance(error, LacksScope):
        return f"Your sign-in does not allow this. {what_to_ask_for(*error.scopes)}"
    if isinstance(error, InputError):
        return in_words(error)
    if isinstance(error, RequestEntityTooLarge):
        return f"Nothing was saved. Files may have up to {body_limit() >> 20} MiB together."
    if isinstance(error, MethodNotAllowed):
        return "This address cannot be opened in this way. Nothing was changed."
    if request.routing_exception is error and status == 404:
        return "No page has this address. The link may be cut short, or mistyped."
    if isinstance(error, RefusedRecordError):
        return f"{error}. Ask whoever runs this service to verify the audit record."
    if isinstance(error, LaterFormatError):
        return None
    return {
        401: "This address is for programs, which send a token.",
        429: "Too many studies are waiting, and nothing was saved. Try again in a moment.",
        500: "The service could not do this.",
        503: "Something that it needs is down or full. It is safe to try again in a moment.",
    }.get(status)


def _way_back(status: int) -> tuple[str, str] | None:
    """The words and the address of a link to where the user was."""
    if status in (404, 410) and request.url_rule and request.view_args:
        # What the address names is gone, and so is every page under it.
        above = own_page(request.url_rule.rule.partition("/<")[0])
        return ("Start again", above) if above else None
    address = own_page(this_page())
    if address and (request.method == "POST" or status == 405):
        return "Back to the page", address
    return ("Try again", address) if address and status >= 500 else None
