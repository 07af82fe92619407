"""A form that arrived after its session had timed out, kept until the same person has signed in again.

It is kept as an upload is, so it is bounded in size and age, and an erasure removes it.
"""

import msgspec
from msgspec import Struct

from sleepbounds.app.intake import uploads
from sleepbounds.app.service import Service
from sleepbounds.auth import Caller


class UnsentForm(Struct):
    action: str
    """The path and query that it was posted to."""
    fields: list[tuple[str, str]]
    had_files: bool


def keep(service: Service, sender: Caller, form: UnsentForm) -> str:
    """Give its id."""
    return uploads.keep(service, _owner(sender), {"form": msgspec.json.encode(form)}, {}).id


def find(service: Service, caller: Caller, form_id: str) -> UnsentForm | None:
    kept = uploads.find(service, _owner(caller), form_id)
    return msgspec.json.decode(kept.files["form"], type=UnsentForm) if kept else None


def discard(service: Service, caller: Caller, form_id: str) -> None:
    uploads.discard(service, _owner(caller), form_id)


def _owner(caller: Caller) -> str:
    return f"unsent forms of {uploads.owner_of(caller)}"
