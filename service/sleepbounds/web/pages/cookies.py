"""The pages' cookies."""

import secrets
from datetime import timedelta

from flask import request
from werkzeug import Response

SIGNED_OUT = "signed-out"
"""What the session's cookie holds once the session is over. The next sign-in then asks who is there."""
FORMER_COOKIE = "sleepbounds_token"
"""Earlier releases kept the token itself in this one."""


def set_cookie(response: Response, name: str, value: str, path: str, life: timedelta | None = None) -> None:
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.is_secure or request.headers.get("Origin", "").startswith("https:")
    # `Lax` sends it along a link from the EHR or the OpenID provider, but not with another site's form.
    response.set_cookie(name, value, life, path=_under(path), secure=secure, httponly=True, samesite="Lax")


def clear_cookie(response: Response, name: str, path: str) -> None:
    response.delete_cookie(name, path=_under(path))


def keep_out_of_history(response: Response) -> None:
    """Make Back ask the server again, which may refuse by then.

    Chromium keeps even a `no-store` page in its back/forward cache, unless a cookie changes once the page
    has arrived. So the style sheet, which each page fetches anew, changes one that means nothing.
    """
    set_cookie(response, "sleepbounds_view", secrets.token_hex(4), "")


def _under(path: str) -> str:
    return request.script_root + path or "/"
