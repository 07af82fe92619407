"""The EHR's FHIR server. Every call goes to the configured origin, whatever an answer points to."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from sleepbounds.ehr import answers
from sleepbounds.ehr.answers import ServerResource
from sleepbounds.ehr.client_keys import load_key
from sleepbounds.ehr.failures import RefusedError, TransientError
from sleepbounds.ehr.settings import EhrSettings, address
from sleepbounds.ehr.smart import TokenCache
from sleepbounds.ehr.transport import HttpAnswer, HttpTransport
from sleepbounds.fhir.elements import FHIR_JSON, Json
from sleepbounds.study import Identifier

MAX_PAGES = 50
MAX_SEARCH_BYTES = 32 * 2**20

_REFERENCE = re.compile(rf"(?:(https?://.+)/)?([A-Z][A-Za-z]+/{answers.ID})(?:/_history/[^/]+)?")
_Match = TypeVar("_Match")
_Other = TypeVar("_Other")


class Matches(list[_Match], Generic[_Match]):
    is_partial = False
    """The server said that it may have withheld matches, as Epic does. So a missing one proves nothing."""

    def map(self, convert: Callable[[_Match], _Other]) -> "Matches[_Other]":
        converted = Matches(convert(each) for each in self)
        converted.is_partial = self.is_partial
        return converted


def token(identifier: Identifier) -> str:
    """An identifier escaped for a search, in which a bare comma would mean "or"."""
    return "|".join(re.sub(r"([\\|,$])", r"\\\1", part) for part in (identifier.system, identifier.value))


def query(parameters: Mapping[str, str]) -> str:
    """A query string. `|` is encoded too, because Tomcat, which HAPI runs on, answers 400 to a raw one."""
    return urlencode(parameters, safe=":/", quote_via=quote)


@dataclass(frozen=True)
class FhirClient:
    base: httpx.URL
    transport: HttpTransport
    tokens: TokenCache | None
    timeout_s: float
    now: Callable[[], datetime]
    deadline: float = math.inf

    @classmethod
    def open(cls, settings: EhrSettings, now: Callable[[], datetime]) -> Self:
        base = httpx.URL(str(address(settings, "ehr_url")).rstrip("/"))
        tokens = TokenCache(settings, load_key(settings.ehr_key_file), now) if settings.ehr_key_file else None
        return cls(base, HttpTransport(settings), tokens, settings.ehr_timeout_seconds, now)

    def within(self, seconds: float) -> Self:
        """A copy of the client whose calls must all end within this time."""
        return replace(self, deadline=time.monotonic() + seconds)

    def local(self, reference: str | None) -> str | None:
        """`Type/id`, if the reference is relative or names this server."""
        found = _REFERENCE.fullmatch(reference or "")
        try:
            return found[2] if found and (not found[1] or httpx.URL(found[1]) == self.base) else None
        except httpx.InvalidURL:
            return None

    def subject_of(self, resource: Json) -> str | None:
        subject = resource.get("subject")
        reference = subject.get("reference") if isinstance(subject, dict) else None
        return self.local(reference) if isinstance(reference, str) else None

    def read(self, reference: str) -> ServerResource | None:
        """None if the server has no such resource."""
        kind = reference.partition("/")[0]
        try:
            answer = self._call(f"reading the {kind}", "GET", f"{self.base}/{reference}")
        except RefusedError as error:
            if error.status in (404, 410):
                return None
            raise
        found = ServerResource.of(answers.decode(answer.body, Json))
        if found.reference != reference:
            raise RefusedError(f"reading the {kind} gave another resource")
        return found

    def search(self, kind: str, **parameters: str) -> Matches[Json]:
        """Every page's resources of this kind. A server may ignore parameters, so the caller checks each."""
        url: str | None = f"{self.base}/{kind}?{query(parameters)}"
        call, pages, size = f"the search for {kind}", 0, 0
        found = Matches[Json]()
        while url:
            if pages == MAX_PAGES or size > MAX_SEARCH_BYTES:
                raise RefusedError(f"{call} gives too many results")
            body = self._call(call, "GET", url, headers={"Prefer": "handling=strict"}).body
            page = answers.decode(body, answers.AnswerBundle)
            if (page.resource_type, page.type) != ("Bundle", "searchset"):
                raise TransientError(f"{call} gave no searchset")
            resources = [entry.resource for entry in page.entry if entry.resource]
            issues = [issue for resource in resources for issue in _issues(resource)]
            if any(map(_is_failure, issues)):
                raise RefusedError(f"{call} reported that its results are incomplete")
            found.is_partial |= any(issue.get("code") == "suppressed" for issue in issues)
            found.extend(resource for resource in resources if resource.get("resourceType") == kind)
            url = next((self._next(url, link.url) for link in page.link if link.relation == "next"), None)
            pages, size = pages + 1, size + len(body)
        return found

    def identified(self, kind: str, *any_of: Identifier) -> Matches[ServerResource]:
        """The resources with any of these identifiers, or RefusedError if the server ignored them."""
        found = self.search(kind, identifier=",".join(map(token, any_of))).map(ServerResource.of)
        if any(set(any_of).isdisjoint(each.identifiers) for each in found):
            raise RefusedError(f"the search for {kind} by identifier gave one that does not have it")
        found[:] = {each.reference: each for each in found}.values()  # pages may overlap
        return found

    def create(self, resource: Json) -> str | None:
        """Gives the new resource's `Type/id`, if the server tells it."""
        kind = resource["resourceType"]
        answer = self._call(f"creating the {kind}", "POST", f"{self.base}/{kind}", resource)
        reference = answers.reference_in(answer.headers.get("Location", ""))
        if reference is None and answer.status != 201:  # such as a gateway's login page
            return ServerResource.of(answers.decode(answer.body, Json)).reference
        return reference

    def update(self, old: ServerResource, resource: Json) -> None:
        headers = {"If-Match": old.if_match} if old.if_match else {}
        call = f"updating the {resource['resourceType']}"
        self._call(call, "PUT", f"{self.base}/{old.reference}", resource, headers)

    def transact(self, bundle: Json) -> list[answers.AnswerEntry]:
        """One answer for each entry, all of them successes."""
        call = "the transaction"
        answer = self._call(call, "POST", str(self.base), bundle)
        reply = answers.decode(answer.body, answers.AnswerBundle) if answer.body else None
        if reply is None or (reply.type == "transaction-response" and not reply.entry):
            return [answers.AnswerEntry() for _ in bundle["entry"]]  # accepted, with no details
        responses = [entry.response or answers.EntryResponse() for entry in reply.entry]
        if len(responses) != len(bundle["entry"]):
            raise TransientError(f"{call} was not answered entry by entry")
        for response in responses:
            if not (status := response.status[:3]).isdecimal():
                raise TransientError(f"{call} was not answered entry by entry")
            if not status.startswith("2"):
                outcome = msgspec.json.encode(response.outcome)
                raise answers.failure(HttpAnswer(int(status), answer.headers, outcome), call, self.now())
        return reply.entry

    def close(self) -> None:
        self.transport.close()

    def _next(self, page: str, link: str) -> str:
        try:
            url = httpx.URL(page).join(quote(link, safe="%:/?#[]@!$&'()*+,;="))
        except (httpx.InvalidURL, ValueError):
            raise RefusedError("a search's next page has no usable address") from None
        if (url.scheme, url.netloc, url.userinfo) != (self.base.scheme, self.base.netloc, b""):
            raise RefusedError("a search's next page is on another server")
        return str(url)

    def _call(
        self, call: str, method: str, url: str, body: Json | None = None, headers: Mapping[str, str] = {}
    ) -> HttpAnswer:
        sent = {"Accept": FHIR_JSON, "Cache-Control": "no-cache", **headers}
        if body is not None:
            sent["Content-Type"] = f"{FHIR_JSON}; charset=utf-8"
        content = None if body is None else msgspec.json.encode(body)

        def attempt() -> HttpAnswer:
            bearer = {"Authorization": f"Bearer {self.tokens.get(self._send)}"} if self.tokens else {}
            return self._send(httpx.Request(method, url, headers=sent | bearer, content=content))

        answer = attempt()
        if answer.status == 401 and self.tokens:
            self.tokens.forget()
            answer = attempt()
        if not 200 <= answer.status < 300:
            raise answers.failure(answer, call, self.now())
        return answer

    def _send(self, request: httpx.Request) -> HttpAnswer:
        return self.transport.send(request, min(self.timeout_s, self.deadline - time.monotonic()))


def _issues(resource: Json) -> list[Json]:
    issues = resource.get("issue") if resource.get("resourceType") == "OperationOutcome" else None
    return [issue for issue in issues if isinstance(issue, dict)] if isinstance(issues, list) else []


def _is_failure(issue: Json) -> bool:
    """A warning alone is no failure, since some servers put one in every empty searchset."""
    is_cut_short = issue.get("code") in ("incomplete", "too-costly", "timeout")
    return is_cut_short or issue.get("severity") in ("error", "fatal")
