"""Filling a store with the synthetic lab's month, by the same use cases that serve a real lab."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import msgspec

from sleepbounds.analysis import parse_options
from sleepbounds.app import Service
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.results.sign_off import review
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.cli.demo.bookings import BOOKINGS, Booking, Sequel
from sleepbounds.ehr.settings import Route
from sleepbounds.fhir import submission_bundle
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.store import Lock
from sleepbounds.store.work import deliveries
from sleepbounds.store.work.jobs import Job

PHYSICIAN = "dr-example"
_LAB = "synthetic-lab"
_RESCORED_RATE = 1.4


def live_month(service: Service, today: date) -> None:
    """The clock is set back, so that each study is on record from the morning after its night."""
    began = service.now()

    def morning_after(booking: Booking) -> datetime:
        morning = datetime.combine(booking.night(today) + timedelta(days=1), time(9))
        return min(morning.astimezone(UTC), began)

    now = morning_after(BOOKINGS[0])
    then = replace(service, now=lambda: now)
    runner, options = Runner(then), parse_options({}, then.basis)

    def send(booking: Booking) -> Job:
        body = msgspec.json.encode(submission_bundle(booking.study(today, now)))
        deliver = booking.sequel is Sequel.NOT_DELIVERED
        job = submit(then, Submission(body, FHIR_JSON, _LAB, options, deliver, is_past=True))
        runner.run(job.id)
        return job

    for booking in BOOKINGS:
        now = morning_after(booking)
        job = send(booking)
        now = min(now + timedelta(hours=5), began)
        match booking.sequel:
            case Sequel.REVIEWED:
                report = stored_report(then, job.id)
                assert report, "its job has run"
                review(then, report, PHYSICIAN)
            case Sequel.RESCORED:
                send(booking._replace(rate=booking.rate * _RESCORED_RATE))
            case Sequel.WITHDRAWN:
                withdraw(then, job.id, "Another patient's recording was exported.", PHYSICIAN)
            case Sequel.NOT_DELIVERED:
                _park_delivery(then, job)
        runner.seal_acts()
    runner.seal_accesses()


def _park_delivery(service: Service, job: Job) -> None:
    """Leave the outbox as an EHR's refusal would. No route is set, so nothing is ever sent."""
    now = service.now()
    with service.database.writing(Lock.CHAIN, Lock.OUTBOX) as connection:
        deliveries.add_current(connection, job.study_id, [Route.FHIR], now)
        delivery = deliveries.claim(connection, Route.FHIR, job.id, now, now)
        assert delivery, "it was queued just now"
        deliveries.fail(connection, delivery, "the demonstration has no EHR to send it to", now, None)
