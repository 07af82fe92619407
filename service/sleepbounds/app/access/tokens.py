"""Creating, listing and revoking API tokens."""

from collections.abc import Iterable

from sqlalchemy.exc import IntegrityError

from sleepbounds.app.service import Service
from sleepbounds.auth import Scope, check_name, new_token, token_digest
from sleepbounds.auth.tokens import scopes_as_text
from sleepbounds.errors import InputError, quoted
from sleepbounds.store.access import tokens
from sleepbounds.store.access.tokens import TokenRow
from sleepbounds.store.engine.database import is_storable


def create_token(service: Service, name: str, scopes: Iterable[Scope]) -> str:
    check_name(name)
    token = new_token()
    try:
        with service.database.writing() as connection:
            row = TokenRow(name, scopes_as_text(scopes), service.now())
            tokens.add(connection, token_digest(token), row)
    except IntegrityError:
        raise InputError(f"a token is already named {quoted(name)}; revoke it or use another name") from None
    return token


def list_tokens(service: Service) -> list[TokenRow]:
    with service.database.reading() as connection:
        return tokens.every(connection)


def revoke_token(service: Service, name: str) -> None:
    with service.database.writing() as connection:
        if not (is_storable(name) and tokens.revoke(connection, name, service.now())):
            raise InputError(f"no token in use is named {quoted(name)}")
