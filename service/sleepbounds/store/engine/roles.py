"""The SQL with which an administrator makes a cluster's database and its two roles."""

import hashlib
import hmac
import secrets
import unicodedata
from base64 import b64encode

from psycopg import sql
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from sleepbounds.errors import InputError

_SCRIPT = sql.SQL(r"""-- Run once, by psql, as a superuser.
\set ON_ERROR_STOP on
-- This role owns the tables, and is used only to migrate, restore and erase.
CREATE ROLE {owner} LOGIN PASSWORD {owner_verifier};
-- This one owns nothing. `sleepbounds migrate` grants it what it needs.
CREATE ROLE {service} LOGIN PASSWORD {service_verifier};

CREATE DATABASE {database} OWNER {owner} ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE {database} FROM PUBLIC;
GRANT CONNECT ON DATABASE {database} TO {service};
""")
_ITERATIONS = 4096


def roles_script(owner_url: str, service_url: str) -> str:
    """It holds no password, so neither the administrator nor the server's log learns one."""
    owner, service = _parsed(owner_url, "the owner's"), _parsed(service_url, "the service's")
    if owner.database != service.database or owner.username == service.username:
        raise InputError("the owner's and the service's address must name one database, and two roles")
    return _SCRIPT.format(
        database=sql.Identifier(str(owner.database)),
        owner=sql.Identifier(str(owner.username)),
        service=sql.Identifier(str(service.username)),
        owner_verifier=_verifier(str(owner.password)),
        service_verifier=_verifier(str(service.password)),
    ).as_string()


def _parsed(address: str, whose: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if not (url and url.username and url.password and url.database):
        raise InputError(f"{whose} address must have the form postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE")
    return url


def _verifier(password: str) -> str:
    """As PostgreSQL stores a SCRAM-SHA-256 password (RFC 5803). libpq makes one only on a connection."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac(
        "sha256", unicodedata.normalize("NFKC", password).encode(), salt, _ITERATIONS
    )
    client, server = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = (b64encode(each).decode() for each in (salt, hashlib.sha256(client).digest(), server))
    return "SCRAM-SHA-256${}:{}${}:{}".format(_ITERATIONS, *parts)
