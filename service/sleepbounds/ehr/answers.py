"""Parsing a FHIR server's answers. Their free text may name a patient, so it is never kept."""

import re
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import msgspec

from sleepbounds.ehr.failures import EhrError, RefusedError, TooManyEntriesError, TransientError
from sleepbounds.ehr.transport import HttpAnswer
from sleepbounds.fhir import structs
from sleepbounds.fhir.elements import Json
from sleepbounds.fhir.structs import Element
from sleepbounds.record.withdrawn import ENTERED_IN_ERROR
from sleepbounds.study import Identifier

ID = r"[A-Za-z0-9\-][A-Za-z0-9.\-]{0,127}"
"""A resource's id. Some servers exceed FHIR's 64 characters, so twice as many are allowed."""

_ISSUE_CODES = """invalid structure required value invariant security login unknown expired forbidden
    suppressed processing not-supported duplicate multiple-matches not-found deleted too-long code-invalid
    extension too-costly business-rule conflict transient lock-error no-store exception timeout incomplete
    throttled"""
_LOCATION = re.compile(rf"(?:.*/)?([A-Z][A-Za-z]+/{ID})(?:/_history/[^/]+)?")
_NOT_FHIR = "the answer is not the FHIR that was asked for"
_Shape = TypeVar("_Shape")


class _Meta(Element):
    version_id: str | None = None
    tag: list[structs.Coding] = []


class _Head(Element):
    resource_type: str
    id: Annotated[str, msgspec.Meta(pattern=rf"\A{ID}\Z")]
    meta: _Meta = msgspec.field(default_factory=_Meta)
    identifier: list[structs.Identifier] = []


class ServerResource(NamedTuple):
    """A resource as the server has it."""

    reference: str
    version: str | None
    identifiers: frozenset[Identifier]
    """Includes the tags, which stand in where a resource can have no identifier."""
    resource: Json

    @classmethod
    def of(cls, resource: Json) -> Self:
        try:
            head = msgspec.convert(resource, _Head)
        except msgspec.ValidationError:
            raise TransientError(_NOT_FHIR) from None
        identifiers = {Identifier(one.system, one.value) for one in head.identifier}
        identifiers |= {Identifier(tag.system, tag.code) for tag in head.meta.tag}
        return cls(f"{head.resource_type}/{head.id}", head.meta.version_id, frozenset(identifiers), resource)

    @property
    def is_entered_in_error(self) -> bool:
        return self.resource.get("status") == ENTERED_IN_ERROR

    @property
    def if_match(self) -> str | None:
        return f'W/"{self.version}"' if self.version else None

    def replaced_by(self, resource: Json) -> Json:
        """The body of an update."""
        return resource | {"id": self.resource["id"]}


class EntryResponse(Element):
    status: str = ""
    location: str = ""
    outcome: Any = None


class AnswerEntry(Element):
    resource: Json | None = None
    response: EntryResponse | None = None


class PageLink(Element):
    relation: str
    url: str


class AnswerBundle(Element):
    resource_type: str
    type: str = ""
    link: list[PageLink] = []
    entry: list[AnswerEntry] = []


def decode(body: bytes, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise TransientError(_NOT_FHIR) from None


def reference_in(location: str) -> str | None:
    """`Type/id`, from a Location in any of its forms. Its host is never called."""
    found = _LOCATION.fullmatch(location)
    return found[1] if found else None


def failure(answer: HttpAnswer, call: str, now: datetime) -> EhrError:
    status, text = answer.status, answer.body[: 2**16].decode(errors="replace")
    codes = sorted(set(re.findall(r'"code"\s*:\s*"([a-z-]+)"', text)) & set(_ISSUE_CODES.split()))
    reason = f"{call} was answered with {status}" + (f" ({', '.join(codes)})" if codes else "")
    if status == 413 or (status in (400, 422) and ("too-costly" in codes or "too many entries" in text)):
        return TooManyEntriesError(reason, status)
    if status in (401, 408, 409, 412, 423, 425, 429) or (status >= 500 and status != 501):
        return TransientError(reason, status, answer.retry_after_s(now))
    return RefusedError(f"{reason}; redirects are not followed" if status < 400 else reason, status)
