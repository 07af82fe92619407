"""Where to send a person next. An address from outside is followed only if it is that of one of our pages."""

from urllib.parse import quote, unquote, urlsplit

from flask import current_app, request, url_for
from werkzeug.exceptions import HTTPException

from sleepbounds.auth import Caller, Scope
from sleepbounds.web.pages.site import PRIVATE, pages

_FIRST_PAGES = {Scope.READ: "pages.worklist", Scope.AUDIT: "pages.audit", Scope.SUBMIT: "pages.upload"}


def this_address() -> str:
    """The request's path and query, without a proxy's prefix."""
    query = request.query_string.decode()
    return quote(request.path) + (query and f"?{query}")


def this_page() -> str:
    """The address of the page that was asked for, or for a post that of the page with the form."""
    if request.method != "POST":
        return this_address()
    root = f"//{request.host}{quote(request.script_root)}/"
    _scheme, is_ours, referring = (request.referrer or "").partition(root)
    return f"/{referring}" if is_ours else quote(request.path)


def own_page(address: str) -> str | None:
    """The page at a path and query, or else the nearest above it, as for an address that only takes posts."""
    if not address.startswith("/") or address.startswith("//") or not address.isprintable():
        return None
    path = urlsplit(address).path
    while not _is_page(unquote(path)):
        address = path = path.rpartition("/")[0]
        if not path:
            return None
    return quote(request.script_root) + address


def first_page(caller: Caller | None) -> str:
    allowed = (page for scope, page in _FIRST_PAGES.items() if caller and scope in caller.scopes)
    return url_for(next(allowed, "pages.worklist"))


def _is_page(path: str) -> bool:
    try:
        endpoint, _ = current_app.url_map.bind("").match(path, "GET")
    except HTTPException:
        return False
    return endpoint.startswith(f"{pages.name}.") and not path.startswith(f"{PRIVATE}/sign-")
