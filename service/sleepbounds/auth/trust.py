"""The issuers whose JWTs a site accepts. By default there are none."""

from typing import NamedTuple, Self

from msgspec import Struct

from sleepbounds.addresses import parse_url
from sleepbounds.auth.jwts import Issuer
from sleepbounds.auth.key_set import KeySet
from sleepbounds.errors import SettingsError
from sleepbounds.settings import variable


class TrustSettings(Struct, frozen=True):
    jwt_issuer: str = ""
    jwt_audience: str = ""
    jwt_keys: str = ""
    jwt_token_url: str = ""
    cds_issuer: str = ""
    cds_keys: str = ""
    base_url: str = ""


class Trust(NamedTuple):
    settings: TrustSettings
    hospital: Issuer | None
    """The authorisation server, whose access tokens carry SMART scopes."""
    cds_client: Issuer | None
    """The EHR, which signs a JWT for each CDS Hooks call."""

    @classmethod
    def of(cls, settings: TrustSettings) -> Self:
        hospital = cds_client = None
        if settings.jwt_issuer or settings.jwt_audience or settings.jwt_keys or settings.jwt_token_url:
            require_together(settings, "jwt_issuer", "jwt_audience", "jwt_keys")
            hospital = Issuer(settings.jwt_issuer, KeySet(settings.jwt_keys, "jwt_keys"))
        if settings.jwt_token_url:
            parse_url(settings.jwt_token_url, variable("jwt_token_url"))
        if settings.cds_issuer or settings.cds_keys:
            # The expected audience is built from base_url, because a caller can forge the Host header.
            require_together(settings, "cds_issuer", "cds_keys", "base_url")
            cds_client = Issuer(settings.cds_issuer, KeySet(settings.cds_keys, "cds_keys"))
        return cls(settings, hospital, cds_client)


def require_together(settings: Struct, *fields: str) -> None:
    for field in fields:
        if not getattr(settings, field):
            raise SettingsError(
                f"is not set; {', '.join(map(variable, fields))} go together", variable(field)
            )
