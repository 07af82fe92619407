"""Checking a JWT: signed by a known key, issued by whom we trust, meant for us, and in date."""

from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from joserfc import jws
from joserfc.errors import JoseError
from msgspec import Meta, Struct

from sleepbounds.auth.key_set import KeySet
from sleepbounds.auth.tokens import RefusedTokenError

ALGORITHMS = ("RS384", "ES384", "RS256", "ES256")
CLOCK_SKEW_S = 60
MAX_LENGTH = 16_384

_Time = Annotated[float, Meta(ge=0, le=1e11)]
_Name = Annotated[str, Meta(max_length=256, pattern=r"\A[^\x00-\x1f\x7f]*\Z")]


class _Registry(jws.JWSRegistry):
    max_header_length = MAX_LENGTH  # some issuers put their certificate there


_REGISTRY = _Registry(algorithms=ALGORITHMS, strict_check_header=False)


class Claims(Struct, frozen=True):
    iss: str
    aud: str | list[str]
    exp: _Time
    nbf: _Time = 0
    iat: _Time | None = None
    jti: str | None = None
    sub: _Name | None = None
    azp: _Name | None = None
    client_id: _Name | None = None
    scope: str | list[str] = ""
    scp: str | list[str] = ""

    @property
    def scopes(self) -> list[str]:
        granted = self.scope or self.scp
        return granted.split() if isinstance(granted, str) else granted


class Unchecked(NamedTuple):
    """A JWT as it came. Nothing in it is to be believed before `Issuer.check`."""

    signed: jws.CompactSignature
    kid: str | None
    claims: Claims


class Issuer(NamedTuple):
    name: str
    keys: KeySet

    def check(self, token: Unchecked, audience: str, now: float) -> Claims:
        claims = token.claims
        if claims.iss != self.name:
            raise RefusedTokenError("the token's issuer (iss) is not trusted")
        if not self._has_signed(token, now):
            raise RefusedTokenError("the token's signature is not by a key of its issuer")
        if audience not in ([claims.aud] if isinstance(claims.aud, str) else claims.aud):
            raise RefusedTokenError(f"the token's audience (aud) is not {audience}")
        if now >= claims.exp:
            raise RefusedTokenError("the token has expired")
        if max(claims.nbf, claims.iat or 0) > now + CLOCK_SKEW_S:
            raise RefusedTokenError("the token is not valid yet")
        return claims

    def _has_signed(self, token: Unchecked, now: float) -> bool:
        for key in self.keys.find(token.kid, now):
            with suppress(JoseError, ValueError):  # a key of another type, curve or use
                if jws.validate_compact(token.signed, key, registry=_REGISTRY):
                    return True
        return False


def parse_jwt(token: str) -> Unchecked:
    if len(token) > MAX_LENGTH:
        raise RefusedTokenError(f"the token is over {MAX_LENGTH} characters long")
    try:
        signed = jws.extract_compact(token.encode(), registry=_REGISTRY)
        header = signed.headers()
        if header["alg"] not in ALGORITHMS:
            raise RefusedTokenError(f"the token is not signed with {', '.join(ALGORITHMS)}")
        _REGISTRY.check_header(header)
        return Unchecked(signed, header.get("kid"), msgspec.json.decode(signed.payload, type=Claims))
    except msgspec.ValidationError as error:
        raise RefusedTokenError(f"the token's claims cannot be used: {error}") from None
    except (JoseError, ValueError, TypeError, msgspec.DecodeError, RecursionError):
        raise RefusedTokenError("the token is not a well-formed JWT") from None
