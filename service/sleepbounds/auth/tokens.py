"""API tokens. Only a token's digest is stored, so the database cannot give one away."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sleepbounds.errors import InputError, quoted


class Scope(StrEnum):
    SUBMIT = "submit"
    READ = "read"
    AUDIT = "audit"
    WITHDRAW = "withdraw"


DEFAULT_SCOPES = frozenset({Scope.SUBMIT, Scope.READ})


def scopes_as_text(scopes: Iterable[Scope]) -> str:
    return " ".join(sorted(set(scopes)))


def scopes_in(text: str) -> frozenset[Scope]:
    return frozenset(map(Scope, text.split()))


class Caller(NamedTuple):
    name: str
    scopes: frozenset[Scope]
    rights: frozenset[tuple[str, str]] = frozenset()
    """What SMART scopes grant, as pairs of a resource type and one letter of `cruds`."""
    subject: str | None = None
    """With `fhir_user`, the person for whom a JWT's client acts."""
    fhir_user: str | None = None


class RefusedTokenError(Exception):
    """The token is not accepted. The message says why, and never quotes the token."""


def new_token() -> str:
    """The prefix lets secret scanners recognise a token, and stops one starting with `-` like an option."""
    return "slb_" + secrets.token_urlsafe(32)


def token_digest(token: str) -> str:
    """A fast hash is enough: a token has 256 random bits, so there is nothing to guess."""
    return hashlib.sha256(token.encode()).hexdigest()


def check_name(name: str) -> None:
    """A name goes into logs, sealed records and results, so it is kept plain."""
    if not re.fullmatch(r"\w([\w .@-]{0,62}\w)?", name):
        raise InputError(
            f"{quoted(name)} cannot name a token: use up to 64 letters and digits, "
            "with spaces and . _ @ - between them"
        )
