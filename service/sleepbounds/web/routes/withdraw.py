"""`$withdraw` and `$reinstate`, on one DiagnosticReport or on a study named by its patient and identifier."""

from datetime import datetime

import msgspec
from flask import Blueprint, Response
from msgspec import Struct
from werkzeug.exceptions import NotFound

from sleepbounds.app.results.withdrawal import StudyName, UnknownStudyError, reinstate, withdraw
from sleepbounds.auth import Scope
from sleepbounds.errors import MalformedError
from sleepbounds.fhir.decoding import decode
from sleepbounds.fhir.elements import date_time
from sleepbounds.fhir.structs import OperationParameter, Parameters
from sleepbounds.ingest.text import fhir_text
from sleepbounds.web.context import current_service, fhir_response
from sleepbounds.web.middleware.bodies import SMALL_BYTES
from sleepbounds.web.middleware.formats import posted_resource
from sleepbounds.web.middleware.gate import current_caller, needs, note_patients

routes = Blueprint("withdraw", __name__, url_prefix="/fhir")


class _IdentifierWithValue(Struct):
    value: str
    system: str = ""


class _PatientReference(Struct):
    reference: str | None = None
    identifier: _IdentifierWithValue | None = None


class _WithdrawalParameter(OperationParameter):
    value_identifier: _IdentifierWithValue | None = None
    value_reference: _PatientReference = msgspec.field(default_factory=_PatientReference)

    @property
    def text(self) -> str:
        identifier = self.value_identifier or self.value_reference.identifier
        named = f"{identifier.system}|{identifier.value}" if identifier else ""
        return self.value_string or self.value_reference.reference or named


@routes.post("/DiagnosticReport/<report_id>/$withdraw")
@needs(Scope.WITHDRAW)
def by_report(report_id: str) -> Response:
    (reason,) = _parameters("reason")
    return _withdraw(report_id, reason)


@routes.post("/DiagnosticReport/$withdraw")
@needs(Scope.WITHDRAW)
def by_name() -> Response:
    patient, identifier, reason = _parameters("patient", "identifier", "reason")
    return _withdraw(StudyName(patient, identifier), reason)


@routes.post("/DiagnosticReport/<report_id>/$reinstate")
@needs(Scope.WITHDRAW)
def reinstate_report(report_id: str) -> Response:
    (reason,) = _parameters("reason")
    try:
        made = reinstate(current_service(), report_id, reason, current_caller().name)
    except UnknownStudyError as error:
        raise NotFound(str(error)) from None
    note_patients(made.patient)
    return _receipt("reinstatement", made.id, "reinstated", made.acted_at)


def _withdraw(study: str | StudyName, reason: str) -> Response:
    try:
        withdrawal = withdraw(current_service(), study, reason, current_caller().name)
    except UnknownStudyError as error:
        raise NotFound(str(error)) from None
    note_patients(withdrawal.patient)
    return _receipt("withdrawal", withdrawal.id, "withdrawn", withdrawal.withdrawn_at)


def _receipt(act: str, act_id: str, done: str, done_at: datetime) -> Response:
    answer = [{"name": act, "valueId": act_id}, {"name": done, "valueInstant": date_time(done_at)}]
    return fhir_response(msgspec.json.encode({"resourceType": "Parameters", "parameter": answer}))


def _parameters(*names: str) -> list[str]:
    with posted_resource(SMALL_BYTES) as posted:
        given = decode(fhir_text(*posted), Parameters[_WithdrawalParameter], "Parameters").parameter
    values = {each.name: each.text for each in given}
    if sorted(each.name for each in given) != sorted(names) or not all(values.values()):
        raise MalformedError(f"give a value for each of these, once: {', '.join(names)}", "Parameters")
    return [values[name] for name in names]
