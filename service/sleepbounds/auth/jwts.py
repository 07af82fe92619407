"""Checking a JWT: signed by a known key, issued by whom we trust, meant for us, and in date."""

from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from joserfc import jws, jwt
from joserfc.errors import ClaimError, JoseError
from msgspec import Meta, Struct, field

from sleepbounds.auth.key_set import KeySet
from sleepbounds.auth.tokens import RefusedTokenError

ALGORITHMS = ("RS384", "ES384", "RS256", "ES256")
CLOCK_SKEW_S = 60
MAX_LENGTH = 16_384

_Time = Annotated[float, Meta(ge=0, le=1e11)]
_Name = Annotated[str, Meta(max_length=256, pattern=r"\A[^\x00-\x1f\x7f]*\Z")]
_Address = Annotated[str, Meta(max_length=2048)]

_REGISTRY = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
_REGISTRY.max_header_length = MAX_LENGTH  # some issuers put their certificate in the header


class Claims(Struct, frozen=True):
    iss: str
    aud: str | list[str]
    exp: _Time
    nbf: _Time = 0
    iat: _Time | None = None
    jti: str | None = None
    sub: _Name | None = None
    fhir_user: _Address | None = field(default=None, name="fhirUser")
    azp: _Name | None = None
    client_id: _Name | None = None
    scope: str | list[str] = ""
    scp: str | list[str] = ""

    @property
    def scopes(self) -> list[str]:
        granted = self.scope or self.scp
        return granted.split() if isinstance(granted, str) else granted


class Unchecked(NamedTuple):
    """A parsed JWT. Its claims cannot be trusted until `Issuer.check` has returned them."""

    signed: jws.CompactSignature
    kid: str | None
    claims: Claims


class Issuer(NamedTuple):
    name: str
    keys: KeySet

    def check(self, token: Unchecked, audience: str, now: float) -> Claims:
        claims = token.claims
        if claims.iss != self.name:  # checked first, so that another issuer's token never loads our keys
            raise RefusedTokenError("the token's issuer (iss) is not trusted")
        if not self._has_signed(token, now):
            raise RefusedTokenError("the token's signature is not by a key of its issuer")
        # joserfc gives `exp` the same leeway as `nbf` and `iat`. It must have none, so the skew is taken off.
        times = {"exp": claims.exp - CLOCK_SKEW_S, "nbf": claims.nbf, "iat": claims.iat or 0}
        expected = jwt.JWTClaimsRegistry(int(now), CLOCK_SKEW_S, aud={"values": [audience]})
        try:
            expected.validate({"aud": claims.aud, **times})
        except ClaimError as error:
            reasons = {"aud": f"the token's audience (aud) is not {audience}", "exp": "the token has expired"}
            raise RefusedTokenError(reasons.get(error.claim, "the token is not valid yet")) from None
        return claims

    def _has_signed(self, token: Unchecked, now: float) -> bool:
        for key in self.keys.find(token.kid, now):
            with suppress(JoseError, ValueError):  # the key's type, curve or use does not fit the token
                if jws.validate_compact(token.signed, key, registry=_REGISTRY):
                    return True
        return False


def is_jwt(token: str) -> bool:
    """Our own tokens have no dot."""
    return "." in token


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
