"""Asking the EHR for what the rules need to know of a patient. A failure is noted in the answer."""

from collections.abc import Iterable

import msgspec
import structlog
from msgspec import Raw

from sleepbounds.ehr.client import FhirClient, Matches, token
from sleepbounds.ehr.failures import EhrError, RefusedError, TransientError, UnreachableError
from sleepbounds.ehr.patients import Chart, DoubtError, find_chart
from sleepbounds.ehr.waits import Wait
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.result import Heading
from sleepbounds.study import Identifier

PAUSE_S = 10.0
"""How long to stop calling an EHR that gave no answer, so that only one post waits for the timeout."""
PAGE_SIZE = "100"

log = structlog.get_logger()


def _chart_of(client: FhirClient, heading: Heading, confirmed: str | None) -> Chart:
    try:
        return find_chart(client, heading)
    except DoubtError as doubt:
        if doubt.chart and doubt.chart.recipient.patient == confirmed:
            return doubt.chart
        raise


class Fetcher:
    def __init__(self, client: FhirClient, within_s: float) -> None:
        self._client, self._within_s = client, within_s
        self._pause = Wait()
        self._paused_by = ""

    def fetch(
        self, heading: Heading, score_codes: Iterable[tuple[str, str]], confirmed: str | None = None
    ) -> Supplement:
        """`confirmed` is the `Patient/<id>` that the study is known to belong to, in spite of any doubt."""
        if self._pause.lasts(self._client.now()):
            return Supplement(failure=self._paused_by)
        client = self._client.within(self._within_s)
        try:
            chart = _chart_of(client, heading, confirmed)
        except EhrError as error:
            self._note("Patient", error)
            # "No such patient" is an answer and no failure, so the result does not wait for another try.
            return Supplement(
                failure=str(error) if error.status or isinstance(error, TransientError) else None
            )
        failures = [chart.unread] if chart.unread else []
        patient = chart.recipient.patient
        codes = ",".join(token(Identifier(*code)) for code in score_codes)
        conditions = self._all(client, "Condition", patient, failures)
        scores = self._all(client, "Observation", patient, failures, code=codes)
        return Supplement(
            patient=patient,
            birth_date=chart.birth_date,
            conditions=conditions,
            scores=scores,
            conditions_partial=conditions is not None and conditions.is_partial,
            scores_partial=scores is not None and scores.is_partial,
            failure=next(iter(failures), None),
        )

    def _all(
        self, client: FhirClient, kind: str, patient: str, failures: list[str], **parameters: str
    ) -> Matches[Raw] | None:
        """None unless every page was read, since a missing page may hold the latest score."""
        try:
            found = client.search(kind, patient=patient, **parameters, _count=PAGE_SIZE)
            if any(client.subject_of(each) != patient for each in found):
                raise RefusedError(f"the search for {kind} gave one that is not this patient's")
        except EhrError as error:
            self._note(kind, error)
            failures.append(str(error))
            return None
        return found.map(lambda each: Raw(msgspec.json.encode(each)))

    def _note(self, kind: str, error: EhrError) -> None:
        log.warning("facts not fetched", resource=kind, reason=str(error))
        if isinstance(error, TransientError):
            pause_s = PAUSE_S if isinstance(error, UnreachableError) else error.wait_s
            self._pause = Wait(self._client.now(), pause_s)
            self._paused_by = str(error)
