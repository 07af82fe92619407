"""What all pages share: the blueprint, the headers, the refusal of cross-site posts and the error page."""

from importlib.resources import files

from flask import Blueprint, Response, g, render_template, request
from werkzeug.exceptions import Forbidden

from sleepbounds.report.document import BASE_STYLE, TEMPLATE_NAMES
from sleepbounds.web.middleware.errors import failure_of
from sleepbounds.web.middleware.gate import open_to_all

PRIVATE = "/app"
"""Where the pages behind a token are, and the only path that the browser sends the cookie to."""

_POLICY = "default-src 'none'; style-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
# The shared sheet comes first, so that a page's own can build on it.
_SHEETS = sorted(
    (each for each in (files(__package__) / "static").iterdir() if each.name.endswith(".css")),
    key=lambda sheet: (sheet.name != "pages.css", sheet.name),
)
_STYLE = "\n".join([BASE_STYLE, *(sheet.read_text("utf-8") for sheet in _SHEETS)])

pages = Blueprint("pages", __name__, template_folder="templates")


def page(name: str, status: int = 200, **values: object) -> Response:
    html = render_template(f"pages/{name}.html", caller=g.get("caller"), **TEMPLATE_NAMES, **values)
    return Response(html, status)


@pages.get("/pages.css")
@open_to_all
def style() -> Response:
    return Response(_STYLE, mimetype="text/css")


@pages.before_request
def _refuse_cross_site_posts() -> None:
    """A browser says where a request comes from. Any other client has no cookie that could be misused."""
    if request.method != "POST":
        return
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    # Over plain HTTP only the origin is sent.
    is_ours = site == "same-origin" if site else origin is None or origin.partition("://")[2] == request.host
    if not is_ours:
        raise Forbidden("this form was sent from another site")


@pages.after_request
def _confine(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers["Referrer-Policy"] = "same-origin"
    return response


@pages.errorhandler(Exception)
def _explain(error: Exception) -> Response:
    """The status and the words that the API would give, as a page."""
    status, text, headers = failure_of(error)
    if status == 401:
        response = page("sign_in", status, after=request.path, problem=None)
    else:
        response = page("error", status, text=text)
    response.headers.update(headers)
    return response
