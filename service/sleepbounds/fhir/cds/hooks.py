"""Reading a CDS Hooks call: whose chart is open, and whether a PAP device is being ordered.

`fhirServer` and `fhirAuthorization` are not read, so a request can never make the service fetch anything.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from sleepbounds.errors import MalformedError, quoted
from sleepbounds.fhir import structs
from sleepbounds.fhir.search.query import PATIENT
from sleepbounds.fhir.submission.references import identifiers_of

PREFETCH = {"patient": "Patient/{{context.patientId}}"}
MAX_IDENTIFIERS = 100

# CPAP, and bi-level without a backup rate. Devices with a backup rate come under other criteria.
PAP_CODES = ("E0601", "E0470")
_HCPCS = re.compile(r"hcpcs|2\.16\.840\.1\.113883\.6\.(14|285)$", re.IGNORECASE)
_PAP = re.compile(
    r"\b((a|b|c|bi|auto)-?pap|auto-?cpap|pap (device|machine|therapy)|positive airway pressure)\b",
    re.IGNORECASE,
)
_NOT_THE_DEVICE = re.compile(
    r"\b(titration|study|polysomnogra\w+|psg|download|education|visit|follow.?up|discontinue|asv|s/?t)\b"
    r"|\bwith back.?up rate"
    r"|mg\b|\bapap levels?\b|\bacetaminophen\b",  # which is also called APAP
    re.IGNORECASE,
)
_SUPPLY = re.compile(
    r"\b(masks?|tubing|filters?|humidifier|headgear|cushions?|(re)?suppl\w+)\b", re.IGNORECASE
)
_EXTRAS = re.compile(r"\b(with|and|plus)\b|\bw/|[+&]", re.IGNORECASE)


class Hook(StrEnum):
    PATIENT_VIEW = "patient-view"
    ORDER_SIGN = "order-sign"


# Unlike those in `fhir.structs`, these accept nulls, so that a null in some other order cannot fail the call.
class _OrderCoding(Struct):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class _OrderCode(Struct):
    coding: list[_OrderCoding] = []
    text: str | None = None


class _OrderedDevice(Struct):
    display: str | None = None


class _Order(Struct, rename="camel"):
    resource_type: str
    status: str | None = None
    authored_on: str | None = None
    do_not_perform: bool = False
    code: _OrderCode | None = None
    code_codeable_concept: _OrderCode | None = None
    code_reference: _OrderedDevice | None = None


class _OrderEntry(Struct):
    resource: _Order | None = None


class _Orders(Struct):
    entry: list[_OrderEntry] = []


class _Context(Struct, rename="camel"):
    patient_id: Annotated[str, Meta(min_length=1, max_length=512, pattern=r"\A[^\x00-\x20]+\Z")]
    user_id: str | None = None
    draft_orders: _Orders | None = None


class _PrefetchedPatient(Struct, rename="camel"):
    resource_type: str
    id: str
    identifier: list[structs.Identifier] = []


class HookCall(Struct, rename="camel"):
    hook: str
    context: _Context
    prefetch: dict[str, Raw] | None = None

    @property
    def patient(self) -> str:
        key: str = PATIENT.parse(self.context.patient_id)
        return key

    @property
    def identifiers(self) -> list[str]:
        """The patient's identifiers, as `system|value`. Empty if the prefetch is absent, null or an error."""
        with suppress(msgspec.DecodeError, UnicodeError):
            found = msgspec.json.decode((self.prefetch or {}).get("patient", b""), type=_PrefetchedPatient)
            if f"{found.resource_type}/{found.id}" == self.patient:
                # A number that is no longer theirs, or that has no system, could be another patient's.
                own = identifiers_of([each for each in found.identifier if each.use != "old" and each.system])
                return [str(each) for each in own[:MAX_IDENTIFIERS] if "\0" not in str(each)]
        return []

    def day_of_pap_order(self, site_codes: Collection[str], today: date) -> date | None:
        """None if no PAP device is ordered. `site_codes` are further codes for one, each `system|code`."""
        entries = self.context.draft_orders.entry if self.context.draft_orders else []
        orders = (entry.resource for entry in entries if entry.resource)
        return max((_day_of(each) or today for each in orders if _is_pap(each, site_codes)), default=None)


def _day_of(order: _Order) -> date | None:
    """The day on which the order was written, in the prescriber's own time zone."""
    try:
        return date.fromisoformat((order.authored_on or "")[:10])
    except ValueError:
        return None


def read_hook_call(body: bytes, hook: Hook) -> HookCall:
    try:
        call = msgspec.json.decode(body, type=HookCall)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedError(f"not a CDS Hooks request: {error}") from None
    if call.hook != hook:
        raise MalformedError(f"this service answers {hook}, not {quoted(call.hook)}", "hook")
    if hook is Hook.ORDER_SIGN and call.context.draft_orders is None:
        raise MalformedError(f"{hook} needs it", "context.draftOrders")
    return call


def _is_pap(order: _Order, site_codes: Collection[str]) -> bool:
    is_wanted = not order.do_not_perform and order.status not in ("revoked", "entered-in-error")
    if order.resource_type not in ("DeviceRequest", "ServiceRequest") or not is_wanted:
        return False
    concept = order.code or order.code_codeable_concept or _OrderCode()
    if any(f"{each.system or ''}|{each.code}" in site_codes for each in concept.coding):
        return True
    codes = {each.code.upper(): each.system for each in concept.coding if each.code}
    if hcpcs := {code for code, system in codes.items() if system and _HCPCS.search(system)}:
        return not hcpcs.isdisjoint(PAP_CODES)
    if any(code in PAP_CODES and not system for code, system in codes.items()):
        return True
    named = order.code_reference.display if order.code_reference else None
    return any(map(_names_pap, filter(None, (concept.text, named, *(c.display for c in concept.coding)))))


def _names_pap(text: str) -> bool:
    """A `CPAP with mask` is the device. A `CPAP mask` is not, nor is a `CPAP titration`."""
    for clause in _EXTRAS.split(text, maxsplit=1)[0].split(","):
        if _SUPPLY.search(clause):
            return False
        if _PAP.search(clause):
            return not _NOT_THE_DEVICE.search(text)
    return False
