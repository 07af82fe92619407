"""What a route is given to deliver, and the check of a FHIR resource before it is sent."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import msgspec

from sleepbounds.ehr.failures import RefusedError
from sleepbounds.ehr.patients import Chart
from sleepbounds.fhir.elements import Json
from sleepbounds.hl7 import Site
from sleepbounds.result import Heading, Result
from sleepbounds.study import Patient


class SealedRevision(NamedTuple):
    bundle: Json
    result: Result


class EarlierDelivery(NamedTuple):
    """A revision that went, or may have gone, by the same route."""

    revision: SealedRevision
    arrived: bool
    receipt: str | None
    was_repeated: bool = False
    """An attempt whose answer was lost may have left a copy that no receipt names."""


class Addressee(msgspec.Struct, frozen=True):
    """Whom a result goes to. It is stored with the delivery, so that a withdrawal goes the same way."""

    patient: Patient
    chart: Chart | None = None
    why_no_chart: str = ""

    @classmethod
    def parse(cls, stored: str) -> "Addressee":
        return msgspec.json.decode(stored, type=cls)


class Dispatch(NamedTuple):
    study_id: str
    revision: SealedRevision
    """For a withdrawal, the last one that may have been sent."""
    heading: Heading
    site: Site
    is_withdrawal: bool
    created_at: datetime
    earlier: list[EarlierDelivery]
    is_repeat: bool
    """Whether an earlier attempt may already have written to the destination."""
    before_writing: Callable[[], None]
    """Records that the destination may change. It raises if the delivery has been called off."""
    addressee: Addressee
    times_withdrawn: int = 0
    """How many withdrawals of the study went before this by the same route."""

    @property
    def chart(self) -> Chart:
        if self.addressee.chart is None:
            raise RefusedError(self.addressee.why_no_chart)
        return self.addressee.chart


def checked(resource: Json) -> Json:
    """The resource, if fhir.resources accepts it. That library's messages quote values, so are dropped."""
    from fhir.resources.R4B import get_fhir_model_class  # slow to import

    kind = resource["resourceType"]
    try:
        get_fhir_model_class(kind).model_validate_json(msgspec.json.encode(resource))
    except (ValueError, KeyError):
        raise RefusedError(f"the {kind} is not valid FHIR, so it was not sent") from None
    return resource
