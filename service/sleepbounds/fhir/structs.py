"""The few parts of FHIR R4 that a submission is read from, as slim typed structs.

A night has thousands of entries that repeat a handful of codes, so those stay raw bytes here and each
distinct value is decoded once.
"""

from typing import TYPE_CHECKING, Generic, Literal, TypeVar, Union

from msgspec import Raw, Struct, defstruct

from sleepbounds.fhir.resource_types import RESOURCE_TYPES

ABSENT = Raw()

ObservationStatus = Literal[
    "registered", "preliminary", "final", "amended", "corrected", "cancelled", "entered-in-error", "unknown"
]
BundleType = Literal[
    "collection",
    "transaction",
    "batch",
    "searchset",
    "document",
    "message",
    "history",
    "transaction-response",
    "batch-response",
]


class Element(Struct, rename="camel", gc=False):
    pass


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Element):
    coding: list[Coding] = []
    text: str = ""


class Identifier(Element):
    system: str = ""
    value: str = ""
    use: str = ""
    type: Concept | None = None


class Reference(Element):
    reference: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class Period(Element):
    start: str | None = None
    end: str | None = None


class Quantity(Element):
    value: float | None = None
    comparator: str | None = None
    unit: str = ""
    code: str = ""


class Valued(Element, kw_only=True):
    """What an Observation and its components have in common."""

    code: Raw
    value_quantity: Quantity | None = None
    value_codeable_concept: Raw = ABSENT
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_string: str | None = None
    value_date_time: str | None = None
    value_sampled_data: Raw = ABSENT
    data_absent_reason: Concept | None = None
    modifier_extension: Raw = ABSENT


# Every other element of an R4 Observation is named, so that a misspelt one is refused and not lost.
_UNREAD = """meta implicitRules language text contained extension partOf category focus effectiveTiming
    valueRange valueRatio valueTime valuePeriod interpretation note bodySite method specimen
    referenceRange hasMember derivedFrom _id _implicitRules _language _status _effectiveDateTime
    _effectiveInstant _issued _valueString _valueBoolean _valueInteger _valueTime _valueDateTime"""

if TYPE_CHECKING:
    _WholeObservation = Valued
else:
    _names = {f"unread_{name}": name for name in _UNREAD.split()}
    _fields = [(name, Raw, ABSENT) for name in _names]
    _WholeObservation = defstruct("Observation", _fields, bases=(Valued,), rename=_names, kw_only=True)


class Observation(
    _WholeObservation,
    tag_field="resourceType",
    tag=True,
    rename="camel",
    forbid_unknown_fields=True,
):
    # These are not keyword-only, so they come before the unread fields and the decoder finds them sooner.
    status: ObservationStatus
    subject: Raw = ABSENT
    effective_period: Period | None = None
    component: Raw = ABSENT
    id: str | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    performer: Raw = ABSENT
    device: Raw = ABSENT
    issued: str | None = None
    identifier: tuple[Identifier, ...] = ()
    based_on: tuple[Reference, ...] = ()
    encounter: Reference | None = None


class Resource(Element, tag_field="resourceType", tag=True, kw_only=True):
    id: str | None = None


class Identified(Resource):
    """A resource that others point to, and that may be known only by its identifier."""

    identifier: list[Identifier] = []


class HumanName(Element):
    use: str = ""
    family: str | None = None
    given: list[str | None] = []


class PatientLink(Element):
    type: str = ""
    other: Reference | None = None


class Patient(Identified):
    link: list[PatientLink] = []
    birth_date: str | None = None
    name: list[HumanName] = []
    modifier_extension: Raw = ABSENT


class Condition(Resource, kw_only=True):
    subject: Reference
    code: Concept | None = None
    clinical_status: Concept | None = None
    verification_status: Concept | None = None
    onset_date_time: str | None = None
    onset_period: Period | None = None
    recorded_date: str | None = None
    abatement_date_time: str | None = None
    modifier_extension: Raw = ABSENT


class DiagnosticReport(Identified, kw_only=True):
    status: ObservationStatus | Literal["partial", "appended"]
    code: Concept
    subject: Reference | None = None
    based_on: list[Reference] = []
    encounter: Reference | None = None


if TYPE_CHECKING:
    AnyResource = Observation | Resource
else:
    _read = (Observation, Patient, Condition, DiagnosticReport)
    _pointed_to = {"Encounter", "ServiceRequest", "Practitioner", "PractitionerRole"}
    _others = [
        defstruct(name, [], bases=(Identified if name in _pointed_to else Resource,))
        for name in RESOURCE_TYPES - {struct.__name__ for struct in _read}
    ]
    AnyResource = Union[*_read, *_others]


class Entry(Element):
    full_url: str | None = None
    resource: AnyResource | None = None
    modifier_extension: Raw = ABSENT


class BundleLink(Element):
    relation: str


class Bundle(Element):
    resource_type: Literal["Bundle"]
    type: BundleType
    link: list[BundleLink] = []
    entry: list[Entry] = []


class OperationParameter(Element):
    """Each operation's subclass adds the other kinds of value that it reads."""

    name: str
    value_string: str | None = None


_Parameter = TypeVar("_Parameter", bound=OperationParameter)


class Parameters(Element, Generic[_Parameter], tag_field="resourceType", tag=True):
    parameter: list[_Parameter] = []
