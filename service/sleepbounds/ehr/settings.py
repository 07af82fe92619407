"""Where results go and facts come from. Destinations are named here, and never by a request."""

import ssl
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from sleepbounds.addresses import is_protected, parse_url
from sleepbounds.errors import SettingsError
from sleepbounds.settings import variable

if TYPE_CHECKING:
    import httpx


class Route(StrEnum):
    FHIR = "fhir"
    DOCUMENT = "document"
    HL7 = "hl7"


class EhrSettings(Struct, frozen=True):
    ehr_url: str | None = None
    ehr_mllp_url: str | None = None
    ehr_routes: str | None = None
    ehr_fetch: bool = False
    ehr_client_id: str | None = None
    ehr_key_file: Path | None = None
    ehr_extra_keys_file: Path | None = None
    ehr_token_url: str | None = None
    ehr_scopes: str | None = None
    ehr_ca_file: Path | None = None
    ehr_certificate_file: Path | None = None
    ehr_proxy_url: str | None = None
    ehr_plaintext_hosts: str = ""
    ehr_timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 30.0
    ehr_fetch_seconds: Annotated[float, Meta(gt=0, le=60)] = 5.0
    ehr_look_again_days: Annotated[float, Meta(ge=0, le=366)] = 14.0
    ehr_sending_facility: str = ""
    ehr_receiving_application: str = ""
    ehr_receiving_facility: str = ""

    @property
    def routes(self) -> tuple[Route, ...]:
        if self.ehr_routes is None:
            addresses = {Route.FHIR: self.ehr_url, Route.HL7: self.ehr_mllp_url}
            return tuple(route for route, address in addresses.items() if address)
        names = _listed(self.ehr_routes)
        if names != {"none"} and not (names and names <= set(Route)):
            raise SettingsError(f"expected none, or some of {', '.join(Route)}", variable("ehr_routes"))
        return tuple(route for route in Route if route in names)


def check_settings(settings: EhrSettings) -> None:
    """Refuse what could not work, or would leak. It reads no file and makes no connection."""
    for field in ("ehr_url", "ehr_token_url", "ehr_mllp_url"):
        if getattr(settings, field):
            address(settings, field)
    needs = {
        "ehr_url": settings.ehr_fetch or {Route.FHIR, Route.DOCUMENT} & set(settings.routes),
        "ehr_mllp_url": Route.HL7 in settings.routes,
        "ehr_key_file": settings.ehr_client_id,
        "ehr_client_id": settings.ehr_token_url or (settings.ehr_key_file and settings.ehr_url),
    }
    for field, needed in needs.items():
        if needed and not getattr(settings, field):
            raise SettingsError("must be set, since the other EHR settings rely on it", variable(field))
    if settings.ehr_proxy_url:
        _parse(settings.ehr_proxy_url, "ehr_proxy_url", ("https", "http"))
        if any((url or "").lower().startswith("http:") for url in (settings.ehr_url, settings.ehr_token_url)):
            raise SettingsError("a proxy could read plain HTTP, so use https", variable("ehr_proxy_url"))


def address(settings: EhrSettings, field: str) -> "httpx.URL":
    is_mllp = field == "ehr_mllp_url"
    url = _parse(getattr(settings, field) or "", field, ("mllps", "mllp") if is_mllp else ("https", "http"))
    if url.userinfo or url.fragment or (url.query and field != "ehr_token_url"):
        raise SettingsError("expected a URL with no password, query or fragment", variable(field))
    if is_mllp and url.port is None:
        raise SettingsError("expected a port, as in mllps://host:2575", variable(field))
    if not is_private(url, settings):
        raise SettingsError(
            f"patient data would cross the network unencrypted; use {url.scheme}s://, "
            f"or name {url.host} in {variable('ehr_plaintext_hosts')}",
            variable(field),
        )
    return url


def is_private(url: "httpx.URL", settings: EhrSettings) -> bool:
    return is_protected(url, _listed(settings.ehr_plaintext_hosts))


def tls_context(settings: EhrSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ehr_ca_file)
    except OSError:
        raise SettingsError("expected a readable PEM file of certificates", variable("ehr_ca_file")) from None
    if settings.ehr_certificate_file:
        try:
            context.load_cert_chain(settings.ehr_certificate_file, password="")
        except OSError:
            cause = "expected a readable PEM file with a certificate and its unencrypted key"
            raise SettingsError(cause, variable("ehr_certificate_file")) from None
    return context


def _parse(text: str, field: str, schemes: tuple[str, str]) -> "httpx.URL":
    return parse_url(text, variable(field), schemes)


def _listed(text: str) -> set[str]:
    return set(text.lower().replace(",", " ").split())
