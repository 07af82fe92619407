"""What was typed in a form whose session had timed out. Its sender may send it again after signing in."""

from contextlib import suppress
from urllib.parse import quote, urlencode

from flask import redirect, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from sleepbounds.app.access import unsent_forms
from sleepbounds.app.access.sessions import timed_out_caller
from sleepbounds.auth import Scope
from sleepbounds.store import UnavailableError
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import COOKIE, current_caller, needs, takes_cookie
from sleepbounds.web.pages.detail_fields import FIELD_NAMES
from sleepbounds.web.pages.own_pages import first_page, own_page, this_address, this_page
from sleepbounds.web.pages.site import PRIVATE, is_from_our_page, page, pages

UNSENT = f"{PRIVATE}/unsent"


def keep_what_was_typed() -> str | None:
    """Give the page that offers this post again, or None if there is nothing to keep."""
    if not (is_from_our_page() and COOKIE in request.cookies):
        return None
    if request.path.startswith(UNSENT):  # it is kept already
        return this_address()
    # This is part of answering an error, so it must not raise another.
    with suppress(HTTPException, UnavailableError, OSError):
        # Anyone may post here, so the body is read only once its sender is known.
        if (sender := timed_out_caller(current_service(), request.cookies[COOKIE])) is None:
            return None
        form = unsent_forms.UnsentForm(
            this_address(), list(request.form.items(multi=True)), any(request.files.values())
        )
        if any(value for _, value in form.fields):
            kept = unsent_forms.keep(current_service(), sender, form)
            return f"{UNSENT}/{kept}?{urlencode({'page': this_page()})}"
    return None


@pages.route(f"{UNSENT}/<form_id>", methods=["GET", "POST"])
@needs(*Scope)
@takes_cookie
def unsent(form_id: str) -> Response:
    """Anyone but the sender, such as the next person at a shared desk, is led to the page of the form."""
    service, caller = current_service(), current_caller()
    its_page = own_page(request.args.get("page", "")) or first_page(caller)
    if form := unsent_forms.find(service, caller, form_id):
        if request.method != "POST":
            return page("unsent", 200, unsent=form, its_page=its_page, **FIELD_NAMES)
        unsent_forms.discard(service, caller, form_id)
        if "discard" not in request.form:
            # With 307 the browser posts the same fields there, so every check of that address applies.
            return redirect(quote(request.script_root) + form.action, 307)
    return redirect(its_page, 303)
