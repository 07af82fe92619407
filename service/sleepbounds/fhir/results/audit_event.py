"""An entry of the access log as an AuditEvent, after IHE's Basic Audit Log Patterns (BALP)."""

import base64

from sleepbounds.fhir import elements
from sleepbounds.fhir.elements import TERMINOLOGY, Json
from sleepbounds.fhir.search.query import DATE, PATIENT_PARAMETERS, TOKEN, Kind, Parameter
from sleepbounds.record.access import AccessEvent, Interaction
from sleepbounds.study.patient_key import link_of
from sleepbounds.study.terms import DICOM

OUTCOMES = "http://hl7.org/fhir/audit-event-outcome"
INTERACTIONS = "http://hl7.org/fhir/restful-interaction"

_CALLER = Parameter(Kind("reference", str), "The name of the caller, or of the person it acted for, exactly")
AUDIT_PARAMETERS = PATIENT_PARAMETERS | {
    "date": Parameter(DATE, "When the request was answered"),
    "outcome": Parameter(TOKEN, "`0` answered, `4` refused, `8` failed"),
    "subtype": Parameter(TOKEN, f"One of {', '.join(f'`{each}`' for each in Interaction)}"),
    "agent": _CALLER,
    "agent:identifier": _CALLER,
    "entity": Parameter(Kind("reference", str), "The resource made or given out, as `Type/id`"),
}
AUDIT_SORTS = ("date", "-date")

_BALP_ENTITY_TYPES = "https://profiles.ihe.net/ITI/BALP/CodeSystem/BasicAuditEntityType"
_SOURCE, _DESTINATION = "110153", "110152"
_ACTIONS = {Interaction.CREATE: "C", Interaction.READ: "R", Interaction.UPDATE: "U"}
_SERVER = {"display": "sleepbounds"}


def audit_event(number: int, access: AccessEvent) -> Json:
    # The source is where the data comes from: in a read, the server.
    is_read = access.interaction == Interaction.READ
    client_role, server_role = (_DESTINATION, _SOURCE) if is_read else (_SOURCE, _DESTINATION)
    caller = {"identifier": {"value": access.caller}} if access.caller else {}
    client = _agent(client_role, caller | {"display": access.caller or "Not identified"}, requestor=True)
    return {
        "resourceType": "AuditEvent",
        "id": str(number),
        "type": {"system": f"{TERMINOLOGY}audit-event-type", "code": "rest"},
        "subtype": [{"system": INTERACTIONS, "code": access.interaction}],
        "action": _ACTIONS.get(access.interaction, "E"),
        "recorded": elements.date_time(access.at),
        "outcome": access.outcome,
        **({"outcomeDesc": access.reason} if access.reason else {}),
        "agent": [
            client | ({"network": {"address": access.address, "type": "2"}} if access.address else {}),
            _agent(server_role, _SERVER, requestor=False),
            *_people(access),
        ],
        "source": {"observer": _SERVER},
        "entity": _entities(access),
    }


def _agent(role: str, who: Json, requestor: bool) -> Json:
    return {"type": {"coding": [{"system": DICOM, "code": role}]}, "who": who, "requestor": requestor}


def _people(access: AccessEvent) -> list[Json]:
    """The people for whom the caller acted. They are not resources here, so are named by identifier."""
    named = {"sub": access.subject, "fhirUser": access.fhir_user, "userId": access.hook_user}
    return [
        {"who": {"identifier": {"type": {"text": claim}, "value": name}, "display": name}, "requestor": False}
        for claim, name in named.items()
        if name and name.strip()
    ]


def _entities(access: AccessEvent) -> list[Json]:
    subject: Json = {"description": access.call}
    if access.interaction == Interaction.SEARCH:
        subject |= _kind("2", "24") | {"query": base64.b64encode(access.call.encode()).decode()}
    else:
        is_job = access.what is not None and access.what.startswith("Task/")
        subject |= _kind("2", "20" if is_job else "4")
        subject |= {"what": {"reference": access.what}} if access.what else {}
    entities = [subject]
    if access.patient:
        entities.append(_kind("1", "1") | {"what": _patient(access.patient)})
    if access.request_id:
        request_id = {"identifier": {"value": access.request_id}}
        entities.append({"type": {"system": _BALP_ENTITY_TYPES, "code": "XrequestId"}, "what": request_id})
    return entities


def _kind(entity_type: str, role: str) -> Json:
    return {
        "type": {"system": f"{TERMINOLOGY}audit-entity-type", "code": entity_type},
        "role": {"system": f"{TERMINOLOGY}object-role", "code": role},
    }


def _patient(key: str) -> Json:
    reference = elements.reference(link_of(key))
    return reference if "reference" in reference else {"type": "Patient"} | reference
