"""Addresses that patient data or credentials are sent to, and whether the way there is safe."""

import ipaddress
from collections.abc import Collection
from typing import TYPE_CHECKING

from sleepbounds.errors import SettingsError

if TYPE_CHECKING:
    import httpx

_PLAIN = ("http", "mllp")


def parse_url(text: str, place: str, schemes: tuple[str, str] = ("https", "http")) -> "httpx.URL":
    import httpx  # slow to import, and most commands are given no address

    try:
        url = httpx.URL(text.strip())
        if url.scheme in schemes and url.host and (url.port is None or 0 < url.port < 2**16):
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise SettingsError(f"expected a URL that starts with {':// or '.join(schemes)}://", place)


def is_protected(url: "httpx.URL", plaintext_hosts: Collection[str] = ()) -> bool:
    """Whether the way there is encrypted, stays on this machine, or was vouched for by the site."""
    if url.scheme not in _PLAIN or url.host in {"localhost", *plaintext_hosts}:
        return True
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return False
