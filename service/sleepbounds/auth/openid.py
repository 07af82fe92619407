"""Signing a person in at the hospital's OpenID provider: the authorization code flow, with PKCE."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError
from requests import RequestException

from sleepbounds.addresses import is_protected, parse_url
from sleepbounds.auth.key_set import TIMEOUT_S
from sleepbounds.auth.people import ProviderError, SignInSettings, groups_in, name_in, parse_groups, person
from sleepbounds.auth.tokens import Caller
from sleepbounds.auth.trust import require_together
from sleepbounds.errors import SettingsError
from sleepbounds.settings import variable

log = structlog.get_logger()


class Attempt(NamedTuple):
    """A sign-in that has begun. The browser keeps it, so that no other browser can finish it."""

    url: str
    state: str
    nonce: str
    code_verifier: str


class _Client(OAuth2Mixin[Any], OpenIDMixin, BaseApp[Any]):
    """Authlib's Flask client, less its use of Flask's session, which needs a key that all processes share."""

    client_cls = OAuth2Session


class Provider:
    def __init__(self, settings: SignInSettings) -> None:
        """The provider is first called at a sign-in, so the service starts while it is down."""
        require_together(settings, "oidc_issuer", "oidc_client_id", "oidc_groups")
        issuer = parse_url(settings.oidc_issuer, variable("oidc_issuer"))
        if not is_protected(issuer):
            raise SettingsError("a sign-in in plain HTTP could be forged; use https", variable("oidc_issuer"))
        self.groups = parse_groups(settings.oidc_groups)
        self._settings = settings
        self._client = _Client(
            FrameworkIntegration("provider"),
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret or None,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_S,
                "verify": os.environ.get("SSL_CERT_FILE") or True,
                "trust_env": issuer.scheme == "https",  # plain HTTP must stay on loopback, past any proxy
            },
            issuer=settings.oidc_issuer,
        )

    def begin(self, callback: str, afresh: bool) -> Attempt:
        """`afresh` has the provider ask who is there, although it remembers someone."""
        with _calling():
            offered = self._client.load_server_metadata().get("scopes_supported", ())
            usual = ["profile", *(scope for scope in ("email", "groups") if scope in offered)]
            scopes = dict.fromkeys(["openid", *(self._settings.oidc_scopes.split() or usual)])
            begun = self._client.create_authorization_url(
                callback, scope=" ".join(scopes), prompt="login" if afresh else None
            )
        return Attempt(**begun)

    def finish(self, callback: str, code: str, nonce: str, code_verifier: str) -> Caller:
        claim = self._settings.oidc_groups_claim
        with _calling():
            tokens = self._client.fetch_access_token(callback, code=code, code_verifier=code_verifier)
            claims: dict[str, Any] | None = self._client.parse_id_token(tokens, nonce)
            if claims is None:
                raise AuthlibBaseError("no_id_token")
            is_whole = name_in(claims) and groups_in(claims, claim) is not None
            if not is_whole and "userinfo_endpoint" in self._client.server_metadata:
                # Authlib checks that both speak of the same person.
                claims = self._client.userinfo(token={**tokens, "userinfo": claims}) | claims
        return person(claims, claim, self.groups)


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError, RequestException, RuntimeError, ValueError) as error:
        # An OAuth error's code, such as `invalid_client`, says what to mend and holds no secret.
        log.warning("sign-in failed", reason=getattr(error, "error", None) or type(error).__name__)
        raise ProviderError from None
