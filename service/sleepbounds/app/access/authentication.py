"""Authenticating a caller by an API token or a JWT."""

from datetime import UTC, datetime, timedelta

from sqlalchemy.exc import IntegrityError

from sleepbounds.app.service import Service
from sleepbounds.auth import Caller, RefusedTokenError, Scope, token_digest
from sleepbounds.auth.jwts import CLOCK_SKEW_S, Claims, is_jwt, parse_jwt
from sleepbounds.auth.smart import smart_caller
from sleepbounds.auth.tokens import scopes_in
from sleepbounds.store.access import tokens


def authenticate(service: Service, token: str, cds_url: str | None = None) -> Caller:
    """Raises RefusedTokenError. `cds_url` is that of a CDS Hooks call, which takes a CDS client's JWT too.

    The name of a JWT's caller has a colon, so it is never that of one of our tokens.
    """
    if not is_jwt(token):
        return _holder(service, token)
    settings, hospital, cds_client = service.trust
    jwt, now = parse_jwt(token), service.now().timestamp()
    if cds_url and cds_client and jwt.claims.iss == cds_client.name:
        _spend(service, claims := cds_client.check(jwt, cds_url, now))
        return _acting_for(claims, Caller(f"cds:{cds_client.name}", frozenset({Scope.READ})))
    if hospital is None:
        raise RefusedTokenError("the token's issuer (iss) is not trusted")
    claims = hospital.check(jwt, settings.jwt_audience, now)
    if not (client := claims.client_id or claims.azp or claims.sub):
        raise RefusedTokenError("the token names no client (client_id, azp or sub)")
    return _acting_for(claims, smart_caller(client, claims.scopes))


def _acting_for(claims: Claims, caller: Caller) -> Caller:
    return caller._replace(subject=claims.sub, fhir_user=claims.fhir_user)


def _holder(service: Service, token: str) -> Caller:
    """Nothing is cached, so a revoked token fails at once in every process."""
    with service.database.reading() as connection:
        row = tokens.find_live(connection, token_digest(token))
    if row is None:
        raise RefusedTokenError("the token is unknown or revoked")
    return Caller(row.name, scopes_in(row.scopes))


def _spend(service: Service, claims: Claims) -> None:
    if not claims.jti or claims.iat is None:
        raise RefusedTokenError("a CDS client's token needs the claims jti and iat")
    try:
        with service.database.writing() as connection:
            # Another machine's clock may be behind, and still accept a token that has expired here.
            tokens.forget_expired(connection, service.now() - timedelta(seconds=CLOCK_SKEW_S))
            tokens.spend(connection, token_digest(claims.jti), datetime.fromtimestamp(claims.exp, UTC))
    except IntegrityError:
        raise RefusedTokenError("the token has been used before (jti)") from None
