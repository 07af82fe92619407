"""Who is calling, and what they may do."""

from sleepbounds.auth.tokens import (
    DEFAULT_SCOPES,
    Caller,
    RefusedTokenError,
    Scope,
    check_name,
    new_token,
    token_digest,
)

__all__ = [
    "DEFAULT_SCOPES",
    "Caller",
    "RefusedTokenError",
    "Scope",
    "check_name",
    "new_token",
    "token_digest",
]
