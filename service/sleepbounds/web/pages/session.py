"""Signing in and out: at the hospital's OpenID provider, with a token, or by a link."""

from contextlib import suppress
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode

from flask import redirect, request, url_for
from flask.blueprints import BlueprintSetupState
from werkzeug import Response
from werkzeug.exceptions import Unauthorized

from sleepbounds.app.access import sessions
from sleepbounds.app.access.authentication import authenticate
from sleepbounds.auth import Caller, RefusedTokenError
from sleepbounds.auth.people import ProviderError
from sleepbounds.web.context import current_service, root_url
from sleepbounds.web.middleware.gate import COOKIE, identify, open_to_all
from sleepbounds.web.pages.cookies import SIGNED_OUT, clear_cookie, set_cookie
from sleepbounds.web.pages.own_pages import first_page, own_page, this_page
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.pages.unsent import keep_what_was_typed

SIGN_IN = f"{PRIVATE}/sign-in"
CALLBACK = f"{SIGN_IN}/callback"
ATTEMPT_LIFE = timedelta(minutes=15)
MAX_COOKIE = 2500
"""nginx refuses an answer whose headers pass 4 KiB together."""

_BROWSER_COOKIE = "sleepbounds_browser"


@pages.record_once
def _read_settings(state: BlueprintSetupState) -> None:
    """So that a bad setting fails at start-up, and not at the first sign-in."""
    _ = state.app.extensions["sleepbounds"].provider


def ask_to_sign_in() -> Response:
    """The answer to a request for a page that nobody is signed in to see."""
    if request.method == "POST":
        kept = keep_what_was_typed()
        return _form(401, kept or this_page(), "kept" if kept else "not-saved")
    had_session = request.cookies.get(COOKIE, SIGNED_OUT) != SIGNED_OUT
    return _form(401, this_page(), "ended" if had_session else None)


@pages.get(SIGN_IN)
@open_to_all
def sign_in_form() -> Response:
    return _form(200, request.args.get("after", ""), request.args.get("why"))


@pages.post(SIGN_IN)
@open_to_all
def sign_in() -> Response:
    # Anyone may post here, so little is read.
    request.max_content_length = 32_768
    token, after = request.form.get("token", "").strip(), request.form.get("after", "")
    try:
        caller = identify(lambda: authenticate(current_service(), token))
    except Unauthorized:
        return _form(403, after, "bad-token")
    return _signed_in(caller, after, token)


@pages.get(f"{SIGN_IN}/provider")
@open_to_all
def sign_in_at_provider() -> Response:
    provider, after = current_service().provider, request.args.get("after", "")
    if provider is None:
        return _back_to_form(after)
    try:
        # At a shared desk, the provider would sign the next person in as the last.
        attempt = provider.begin(root_url() + CALLBACK, afresh=COOKIE in request.cookies)
    except ProviderError:
        return _form(503, after, "provider-failed")
    kept = urlencode({"nonce": attempt.nonce, "code_verifier": attempt.code_verifier})
    with_page = f"{kept}&{urlencode({'after': after})}"
    response = redirect(attempt.url, 303)
    value = with_page if len(with_page) < MAX_COOKIE else kept
    set_cookie(response, _attempt_cookie(attempt.state), value, CALLBACK, ATTEMPT_LIFE)
    return response


@pages.get(CALLBACK)
@open_to_all
def sign_in_callback() -> Response:
    cookie = _attempt_cookie(request.args.get("state", ""))
    attempt = dict(parse_qsl(request.cookies.get(cookie, "")))
    response = _finish(attempt, attempt.get("after", ""))
    if attempt:
        clear_cookie(response, cookie, CALLBACK)
    return response


def _finish(attempt: dict[str, str], after: str) -> Response:
    provider, code = current_service().provider, request.args.get("code")

    def person() -> Caller:
        if not (provider and code and {"nonce", "code_verifier"} <= attempt.keys()):
            raise RefusedTokenError("the provider gave no code, or another browser began this sign-in")
        return provider.finish(root_url() + CALLBACK, code, attempt["nonce"], attempt["code_verifier"])

    try:
        caller = identify(person)
    except Unauthorized:
        return _back_to_form(after, "unfinished")
    except ProviderError:
        return _form(502, after, "provider-failed")
    if caller.scopes:
        return _signed_in(caller, after)
    return _signed_out(_form(403, after, "no-group", person=caller.name))


@pages.get(sessions.LINK_PATH)
@open_to_all
def sign_in_by_link() -> Response:
    """It always redirects, so that the secret leaves the address bar."""
    if request.method == "HEAD":  # a link checker must not use the link up
        return _back_to_form()
    browser = request.cookies.get(_BROWSER_COOKIE) or sessions.new_secret()
    try:
        caller = identify(
            lambda: sessions.follow_link(current_service(), request.args.get("secret", ""), browser)
        )
    except Unauthorized:
        return _back_to_form(why="used-link")
    response = _signed_in(caller)
    set_cookie(response, _BROWSER_COOKIE, browser, sessions.LINK_PATH, sessions.LINK_LIFE)
    return response


@pages.post(f"{PRIVATE}/sign-out")
@open_to_all
def sign_out() -> Response:
    with suppress(Unauthorized):  # it is for the access log alone
        identify(lambda: sessions.resume_session(current_service(), request.cookies.get(COOKIE, "")))
    return _signed_out(_back_to_form(why="signed-out"))


def _signed_in(caller: Caller, after: str = "", token: str | None = None) -> Response:
    # The bare address of the pages asks for no view, and the worklist may be closed to this caller.
    wanted = own_page(after) if after.rstrip("/") != PRIVATE else None
    response = redirect(wanted or first_page(caller), 303)
    _replace_session(response, sessions.start_session(current_service(), caller, token))
    return response


def _signed_out(response: Response) -> Response:
    _replace_session(response, SIGNED_OUT)
    return response


def _replace_session(response: Response, secret: str) -> None:
    if former := request.cookies.get(COOKIE):
        sessions.end_session(current_service(), former)
    set_cookie(response, COOKIE, secret, PRIVATE)


def _attempt_cookie(state: str) -> str:
    """Each attempt has its own, so that two tabs can sign in at once."""
    return f"sleepbounds_attempt_{state}"


def _form(status: int, after: str, why: str | None, **values: object) -> Response:
    return page("sign_in", status, after=after, why=why, provider=current_service().provider, **values)


def _back_to_form(after: str = "", why: str | None = None) -> Response:
    return redirect(url_for("pages.sign_in_form", after=after or None, why=why), 303)
