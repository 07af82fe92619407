"""Taking the outbox's rows to the EHR: at least once, and in order for each study and route.

Any number of couriers may run. They read the rows themselves, so no broker is involved.
"""

import uuid
from datetime import timedelta
from functools import partial

import msgspec
import structlog
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.jobs.leases import Leases
from sleepbounds.app.operations.logs import describe
from sleepbounds.app.patients.ehr_check import addressee_as_sent, addressee_of
from sleepbounds.app.results.record_reader import RefusedRecordError
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.service import Service
from sleepbounds.ehr.client import FhirClient
from sleepbounds.ehr.dispatch import Addressee, Dispatch, EarlierDelivery, SealedRevision
from sleepbounds.ehr.document import DocumentRoute
from sleepbounds.ehr.failures import EhrError, RefusedError, TransientError
from sleepbounds.ehr.oru import OruRoute
from sleepbounds.ehr.settings import EhrSettings, Route
from sleepbounds.ehr.transaction import TransactionRoute
from sleepbounds.ehr.waits import Wait
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.record.access import Interaction
from sleepbounds.store import Lock, UnavailableError
from sleepbounds.store.access import access_log
from sleepbounds.store.work import deliveries
from sleepbounds.store.work.deadlines import DELIVERY_LEASE
from sleepbounds.store.work.deliveries import Delivery, DeliveryState

WRITE_BACK = "sleepbounds:write-back"
"""The caller in the access log. No token's name has a colon."""
FIRST_WAIT_S = 1
LONGEST_WAIT_S = 600
MAX_ATTEMPTS = 500
"""About three and a half days, so that a long weekend's outage needs nobody."""

log = structlog.get_logger()


def back_off_s(attempts: int) -> float:
    return float(min(FIRST_WAIT_S * 2 ** (attempts - 1), LONGEST_WAIT_S))


class Courier:
    """Serves one route, so that a dead receiver holds up no other."""

    def __init__(self, service: Service, route: Route) -> None:
        self._service, self._route = service, route
        self._sender = _sender_for(route, service.settings, service.ehr)
        self._leases = Leases(service.database)
        self._pause = Wait()

    def deliver_next(self) -> bool:
        """Make one attempt, and say whether there was one to make."""
        delivery = self.claim()
        if delivery is not None:
            with structlog.contextvars.bound_contextvars(
                delivery=delivery.id, job_id=delivery.report_id, route=self._route, attempt=delivery.attempts
            ):
                self.attempt(delivery)
        return delivery is not None

    def claim(self) -> Delivery | None:
        database, now = self._service.database, self._service.now()
        if self._pause.lasts(now):
            return None
        with database.reading() as connection:
            if deliveries.next_ready(connection, self._route, now) is None:
                return None
        with database.writing(Lock.OUTBOX) as connection:
            return deliveries.claim(connection, self._route, uuid.uuid4().hex, now, now + DELIVERY_LEASE)

    def attempt(self, delivery: Delivery) -> None:
        try:
            with self._leases.renewing(partial(self._renew, delivery)):
                receipt = self._sender.deliver(self._dispatch(delivery))
        except UnavailableError:
            raise  # the delivery is tried again when its lease expires
        except EhrError as error:
            self._fail(delivery, error)
        except RefusedRecordError as error:
            self._fail(delivery, RefusedError(str(error)))
        except Exception as error:
            log.exception("delivery attempt failed")
            self._fail(delivery, TransientError(describe(error)))
        else:
            with self._service.database.writing() as connection:
                deliveries.finish(connection, delivery, self._service.now(), receipt)
            log.info("delivered")

    def _fail(self, delivery: Delivery, error: EhrError) -> None:
        now, retry_at = self._service.now(), None
        if isinstance(error, TransientError) and delivery.attempts < MAX_ATTEMPTS:
            retry_at = now + timedelta(seconds=max(error.wait_s, back_off_s(delivery.attempts)))
            self._pause = Wait(now, error.wait_s)  # Retry-After covers the route
        with self._service.database.writing() as connection:
            deliveries.fail(connection, delivery, str(error), now, retry_at)
        if retry_at:
            log.warning("delivery postponed", reason=str(error))
        else:
            log.error("delivery parked", reason=str(error))

    def _renew(self, delivery: Delivery, connection: Connection) -> None:
        deliveries.renew(connection, delivery, self._service.now() + DELIVERY_LEASE)

    def _before_writing(self, delivery: Delivery, addressee: Addressee, access: Access) -> None:
        with self._service.database.writing() as connection:
            if not deliveries.mark_written(connection, delivery, msgspec.json.encode(addressee).decode()):
                raise TransientError("it was called off, or taken over, before anything was written")
            # Logged before anything leaves, so that not even a crash hides a disclosure.
            if not access.is_logged:
                access_log.add(connection, access.entries(self._service.now()))
        access.is_logged = True

    def _dispatch(self, delivery: Delivery) -> Dispatch:
        with self._service.database.reading() as connection:
            rows = deliveries.of_study(connection, delivery.study_id)
        before = [
            each for each in rows if each.route == delivery.route and each.id < delivery.id and each.written
        ]
        earlier = [
            EarlierDelivery(
                _revision(self._report(each)),
                each.state is DeliveryState.SENT,
                each.receipt,
                each.attempts > 1,
            )
            for each in before
        ]
        report = self._report(delivery)
        if delivery.is_withdrawal:
            addressee = addressee_as_sent(self._service, report, delivery.addressee)
        else:
            addressee = addressee_of(self._service, report)
        call = f"write-back of a {'withdrawal' if delivery.is_withdrawal else 'result'} by {self._route}"
        access = Access(
            WRITE_BACK, call, Interaction.UPDATE if delivery.is_withdrawal else Interaction.CREATE
        )
        access.note_patient(addressee.patient.key, f"DiagnosticReport/{report.entry.id}")
        return Dispatch(
            study_id=delivery.study_id,
            revision=_revision(report),
            heading=replace(report.heading, patient=addressee.patient),
            site=hl7_site(report.basis),
            is_withdrawal=delivery.is_withdrawal,
            created_at=delivery.created_at,
            earlier=earlier,
            is_repeat=delivery.written,
            before_writing=partial(self._before_writing, delivery, addressee, access),
            addressee=addressee,
            times_withdrawn=sum(each.is_withdrawal for each in before),
        )

    def _report(self, delivery: Delivery) -> StoredReport:
        report = stored_report(self._service, delivery.report_id)
        assert report, "the row was written with the record"
        return report


def _revision(report: StoredReport) -> SealedRevision:
    return SealedRevision(msgspec.json.decode(report.entry.bundle), report.result)


def _sender_for(
    route: Route, settings: EhrSettings, client: FhirClient | None
) -> OruRoute | TransactionRoute | DocumentRoute:
    """A sender's `deliver` returns any receipt once the destination has the result, or raises EhrError."""
    if route is Route.HL7:
        return OruRoute(settings)
    assert client, "the settings were checked"
    return TransactionRoute(client) if route is Route.FHIR else DocumentRoute(client)
