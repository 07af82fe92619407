"""What all pages share: the blueprint, the headers, what Back shows and the refusal of cross-site posts."""

import re
from importlib.resources import files

from flask import Blueprint, Response, g, render_template, request
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import Forbidden

from sleepbounds.report.document import BASE_STYLE, TEMPLATE_NAMES
from sleepbounds.web.middleware.gate import open_to_all
from sleepbounds.web.pages.cookies import FORMER_COOKIE, clear_cookie, keep_out_of_history

PRIVATE = "/app"
"""Where the pages behind a sign-in are, and the only path that the browser sends the session's cookie to."""

_POLICY = "default-src 'none'; style-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
# The shared sheet comes first, so that a page's own can build on it.
_SHEETS = sorted(
    (each for each in (files(__package__) / "static").iterdir() if each.name.endswith(".css")),
    key=lambda sheet: (sheet.name != "pages.css", sheet.name),
)
_STYLE = "\n".join([BASE_STYLE, *(sheet.read_text("utf-8") for sheet in _SHEETS)])
_FORM = re.compile(r"<form\b(?![^>]*\bautocomplete=)")

pages = Blueprint("pages", __name__, template_folder="templates")


def page(name: str, status: int = 200, **values: object) -> Response:
    html = render_template(f"pages/{name}.html", caller=g.get("caller"), **TEMPLATE_NAMES, **values)
    # After Back a browser would fill each form with what was last typed, which may be another patient's.
    return Response(_FORM.sub('<form autocomplete="off"', html), status)


@pages.get("/pages.css")
@open_to_all
def style() -> Response:
    response = Response(_STYLE, mimetype="text/css")
    keep_out_of_history(response)
    return response


def is_from_our_page() -> bool:
    """A browser says where a post comes from. Any other client has no cookie that could be misused."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    # Over plain HTTP only the origin is sent.
    return site == "same-origin" if site else origin is None or origin.partition("://")[2] == request.host


@pages.before_request
def _refuse_cross_site_posts() -> None:
    if request.method == "POST" and not is_from_our_page():
        raise Forbidden("this form was sent from another site")


@pages.after_request
def confine(response: AnyResponse) -> AnyResponse:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers["Referrer-Policy"] = "same-origin"
    if FORMER_COOKIE in request.cookies:
        clear_cookie(response, FORMER_COOKIE, PRIVATE)
    return response
