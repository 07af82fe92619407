"""The `hl7` route: an ORU^R01 over MLLP, at least once. A repeat has the same control id."""

import hashlib

from msgspec.structs import replace

from sleepbounds.ehr import mllp
from sleepbounds.ehr.dispatch import Dispatch
from sleepbounds.ehr.failures import RefusedError
from sleepbounds.ehr.settings import EhrSettings, address, tls_context
from sleepbounds.fhir import structs
from sleepbounds.hl7 import Header, ResultStatus, UnknownPatientError, result_message
from sleepbounds.hl7.authorities import Authority, system_of
from sleepbounds.hl7.outbound.oru import MAX_CONTROL_ID
from sleepbounds.result import Result
from sleepbounds.study import Identifier


class OruRoute:
    def __init__(self, settings: EhrSettings) -> None:
        self._settings = settings
        self._url = address(settings, "ehr_mllp_url")
        self._tls = tls_context(settings) if self._url.scheme == "mllps" else None

    def deliver(self, dispatch: Dispatch) -> None:
        try:
            message = self._message(dispatch, None)
        except UnknownPatientError:
            message = self._message(dispatch, self._record_number(dispatch))
        dispatch.before_writing()
        timeout_s = self._settings.ehr_timeout_seconds
        mllp.send(message, self._url.host, self._url.port or 0, tls=self._tls, timeout_s=timeout_s)

    def _message(self, dispatch: Dispatch, patient: Identifier | None) -> bytes:
        bundle, result = dispatch.revision
        replaced = _all_sent(dispatch) if dispatch.earlier else None
        status = ResultStatus.CORRECTED if replaced else ResultStatus.FINAL
        if dispatch.is_withdrawal:
            status, result = ResultStatus.WITHDRAWN, replaced or result
        # A receiver drops a control id that it has seen, and a reinstated result must get through.
        again = "+" * dispatch.times_withdrawn
        header = Header(
            hashlib.sha256(f"{bundle['id']} {status}{again}".encode()).hexdigest()[:MAX_CONTROL_ID],
            dispatch.created_at,
            status,
            sending_facility=self._settings.ehr_sending_facility,
            receiving_application=self._settings.ehr_receiving_application,
            receiving_facility=self._settings.ehr_receiving_facility,
        )
        result = replace(result, heading=dispatch.heading)
        return result_message(result, header, site=dispatch.site, patient=patient, replaced=replaced)

    def _record_number(self, dispatch: Dispatch) -> Identifier:
        known = dispatch.chart.identifiers if self._settings.ehr_url else ()
        authority = dispatch.site.patient_authority
        system = system_of(Authority(authority), dispatch.site) if authority else None
        numbers = {
            Identifier(each.system, each.value)
            for each in known
            if each.value
            and each.use != "old"
            and (each.system == system if system else _is_record_number(each))
        }
        if len(numbers) != 1:
            raise RefusedError(f"the patient has {len(numbers)} known record numbers, and PID-3 needs one")
        return numbers.pop()


def _is_record_number(identifier: structs.Identifier) -> bool:
    return bool(identifier.system and identifier.type and any(c.code == "MR" for c in identifier.type.coding))


def _all_sent(dispatch: Dispatch) -> Result:
    """Every row that the receiver may hold: those of the last result known to have arrived, and later."""
    merged = dispatch.earlier[0].revision.result
    for each in dispatch.earlier:
        result = each.revision.result
        merged = result if each.arrived else _with_rows_of(merged, result)
    return merged


def _with_rows_of(earlier: Result, result: Result) -> Result:
    sleep = result.sleep or earlier.sleep
    if earlier.sleep and sleep:
        sleep = earlier.sleep.having(sleep.figures)
    return replace(
        result,
        indices=earlier.indices | result.indices,
        decisions=earlier.decisions | result.decisions,
        sleep=sleep,
        reported=earlier.reported | result.reported,
        positional=result.positional or earlier.positional,
        rem_related=result.rem_related or earlier.rem_related,
    )
