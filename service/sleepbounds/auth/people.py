"""Who a person is, and what their groups allow, from the claims of the hospital's OpenID provider."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from sleepbounds.auth.tokens import Caller, Scope
from sleepbounds.errors import SettingsError, quoted
from sleepbounds.settings import variable

MAX_NAME = 100
_RUN_TOGETHER = re.compile(rf"=\s*({'|'.join(Scope)})[ ,](?!\s*(ou|dc|cn|o)\b)", re.IGNORECASE)
"""Two entries with no semicolon between them. An LDAP name such as `cn=audit,ou=lab` is not that."""

Groups = dict[str, frozenset[Scope]]


class SignInSettings(Struct, frozen=True):
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_groups: str = ""
    oidc_groups_claim: str = "groups"
    oidc_scopes: str = ""
    session_idle_minutes: Annotated[float, Meta(gt=0, le=1440)] = 30
    session_hours: Annotated[float, Meta(gt=0, le=720)] = 12


class ProviderError(Exception):
    """The provider cannot be reached, or its answer is not accepted. The log says which."""


def parse_groups(text: str) -> Groups:
    """`physicians=read submit; auditors=audit`. A group's name may hold `=` and `,`, as LDAP's do."""
    groups: Groups = {}
    for entry in filter(None, map(str.strip, text.replace("\n", ";").split(";"))):
        group, _, listed = (part.strip() for part in entry.rpartition("="))
        scopes = set(listed.replace(",", " ").split())
        if not (group and scopes and scopes <= set(Scope)) or _RUN_TOGETHER.search(group):
            raise SettingsError(
                f"{quoted(entry)} is not GROUP=SCOPES, with some of {', '.join(Scope)}; "
                "put a semicolon between groups",
                variable("oidc_groups"),
            )
        groups[group] = frozenset(map(Scope, scopes)).union(groups.get(group, ()))
    return groups


def groups_in(claims: Mapping[str, Any], claim: str) -> list[str] | None:
    """None if the claim is absent. `realm_access.roles` is a path, unless a claim has that very name."""
    found: object = claims
    for step in [claim] if claim in claims else claim.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    if isinstance(found, list):
        return [each for each in found if isinstance(each, str)]
    return [found] if isinstance(found, str) else None


def name_in(claims: Mapping[str, Any]) -> str | None:
    given = (claims.get(key) for key in ("name", "preferred_username", "email"))
    return next((each for each in given if isinstance(each, str) and each.strip()), None)


def person(claims: Mapping[str, Any], claim: str, groups: Groups) -> Caller:
    """Two people may share a name, so `sub` follows it. No token's name has brackets."""
    subject = str(claims["sub"])
    # A colon marks the callers that are programs, such as `jwt:engine`.
    name = _printable((name_in(claims) or "User").replace(":", " "))[:MAX_NAME]
    scopes = frozenset(scope for group in groups_in(claims, claim) or () for scope in groups.get(group, ()))
    return Caller(f"{name} ({_printable(subject)})", scopes, subject=subject)


def is_person(caller: Caller) -> bool:
    return caller.subject is not None and caller.name.endswith(f" ({_printable(caller.subject)})")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
