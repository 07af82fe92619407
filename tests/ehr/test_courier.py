"""Which rows are written, and in what order and at what times they go."""

import json
from concurrent.futures import ThreadPoolExecutor
from email.utils import format_datetime

import pytest

from sleepbounds.analysis import parse_options
from sleepbounds.app.delivery.courier import Courier
from sleepbounds.app.delivery.outbox import resend_deliveries
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.ehr.settings import Route
from sleepbounds.store.work import deliveries
from tests.support.bundles import FHIR_JSON, encoded
from tests.support.hospital import Reply, chart, deliver, outbox, states
from tests.support.service import counted_study, row_counts, run_command, send
from tests.support.tampering import drop_guards, edit_record, sql

both_setups = pytest.mark.parametrize("setup", ["embedded", "cluster"])


def reported(hospital):
    return [(each["status"], each["conclusion"]) for each in hospital.held("DiagnosticReport")]


@both_setups
def test_only_final_results_that_become_current_are_queued(service, runner, analyse):
    analyse(counted_study(10, status="preliminary"))
    final = analyse(counted_study(20, issued="2026-03-05T10:00:00Z"))
    analyse(counted_study(20, issued="2026-03-05T10:00:00Z"))
    analyse(counted_study(30, issued="2026-03-04T10:00:00Z"))
    options = parse_options({}, service.basis)
    imported = Submission(
        encoded(counted_study(identifier="old")), FHIR_JSON, "import", options, deliver=False
    )
    runner.run(submit(service, imported).id)
    assert [row.report_id for row in outbox(service)] == [final.id]


@pytest.mark.parametrize("site", [{"SLEEPBOUNDS_EHR_URL": ""}, {"SLEEPBOUNDS_EHR_ROUTES": "none"}])
def test_with_no_route_nothing_is_queued(service, analyse, take_back):
    take_back(analyse(counted_study()))
    assert outbox(service) == []


def test_a_result_is_never_sealed_without_its_row(service, runner, monkeypatch):
    monkeypatch.setattr(deliveries, "add_current", lambda *_: 1 / 0)
    runner.run(send(service, counted_study()).id)
    assert row_counts(service)["records"] == 0


def test_the_wait_doubles_up_to_ten_minutes_and_ends_in_parking(service, hospital, analyse, monkeypatch):
    monkeypatch.setattr("sleepbounds.app.delivery.courier.MAX_ATTEMPTS", 13)
    hospital.fault = lambda call: Reply(500)
    analyse(counted_study())
    courier = Courier(service, Route.FHIR)
    assert courier.deliver_next()
    for wait_s in (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600):
        service.now.advance(wait_s - 0.5)
        assert not courier.deliver_next()
        service.now.advance(0.5)
        assert courier.deliver_next()
    assert states(service) == ["parked"]


@pytest.mark.parametrize(
    ("header", "wait_s"),
    [
        ("120", 120),
        ("date", 90),
        ("9" * 400, 3600),
        ("soon", 1),
        ("-5", 1),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 1),
    ],
    ids=range(6),
)
def test_retry_after_is_heeded_up_to_an_hour(service, hospital, analyse, header, wait_s):
    analyse(counted_study())
    if header == "date":
        header = format_datetime(service.now().replace(minute=1, second=30), usegmt=True)
    hospital.fault = lambda call: Reply(429, headers={"Retry-After": header})
    deliver(service)
    assert (outbox(service)[0].due_at - service.now()).total_seconds() == wait_s


@both_setups
def test_no_wait_grows_when_the_clock_steps_back(service, hospital, analyse):
    for name in ("leased", "postponed", "new"):
        analyse(counted_study(identifier=name))
    courier = Courier(service, Route.FHIR)
    courier.claim()
    hospital.fail(1, Reply(429, headers={"Retry-After": "60"}), when=lambda call: True)
    courier.deliver_next()

    def after(seconds):
        service.now.advance(seconds)
        sweep(service)
        while courier.deliver_next():
            pass
        return states(service).count("sent")

    assert [after(seconds) for seconds in (-3600, 11, 48, 2)] == [1, 2, 2, 3]


def test_retry_after_also_holds_back_other_studies(service, hospital, analyse):
    analyse(counted_study())
    analyse(counted_study(identifier="s2"))
    hospital.fail(1, Reply(429, headers={"Retry-After": "60"}), when=lambda call: True)
    deliver(service)
    assert len(hospital.calls) == 1


@both_setups
def test_a_parked_delivery_holds_up_its_own_study_until_it_is_resent(service, settings, hospital, analyse):
    analyse(counted_study(30, patient="late"))
    analyse(counted_study(120, patient="late"))
    analyse(counted_study(identifier="s2"))
    deliver(service)
    assert states(service) == ["parked", "pending", "sent"]
    with service.database.reading() as connection:
        assert deliveries.counts(connection) == {"fhir": (1, 1, service.now())}
    listed = run_command(settings, "deliveries").stdout
    assert "no patient with the submitted id" in listed and "waits for 1" in listed and "late" not in listed

    hospital.put(chart("late", "1002"))
    assert run_command(settings, "deliveries", "resend", "1", "3").exit_code == 2
    assert states(service)[0] == "parked"
    assert run_command(settings, "deliveries", "resend", "--all").exit_code == 0
    service.now.advance(10**9)  # the command has the real clock
    deliver(service)
    lines = run_command(settings, "deliveries", "list", "--last", "5", "--format", "json").stdout.splitlines()
    assert [json.loads(line)["state"] for line in lines] == ["sent"] * 3
    assert [status for status, _ in reported(hospital)] == ["final", "amended"]


def test_cancelling_a_parked_delivery_lets_its_correction_go(service, settings, hospital, analyse):
    hospital.fail(1, Reply(422))
    analyse(counted_study(30))
    analyse(counted_study(120))
    deliver(service)
    assert run_command(settings, "deliveries", "cancel", "1").exit_code == 0
    deliver(service)
    assert states(service) == ["cancelled", "sent"]
    assert [status for status, _ in reported(hospital)] == ["amended"]


@both_setups
def test_eight_couriers_at_once_keep_the_order_and_make_no_doubles(service, hospital, analyse):
    for events in (30, 60, 120):
        for identifier in "ab":
            analyse(counted_study(events, identifier=identifier))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(deliver, [service] * 8))
    assert [(row.state, row.attempts) for row in outbox(service)] == [("sent", 1)] * 6
    ahi = [each for each in hospital.held("Observation") if each["code"]["coding"][0]["code"] == "ahi"]
    assert [each["valueQuantity"]["value"] for each in ahi] == [20, 20]


@both_setups
def test_a_dead_couriers_delivery_is_taken_over_and_it_may_write_no_more(service, hospital, analyse):
    analyse(counted_study())
    frozen = Courier(service, Route.FHIR)
    held = frozen.claim()
    deliver(service)
    assert hospital.calls == []
    deliver(service, rounds=2)
    hospital.calls.clear()
    frozen.attempt(held)
    assert (states(service), hospital.writes) == (["sent"], [])


@both_setups
def test_a_study_withdrawn_before_anything_was_written_never_goes(service, hospital, analyse, take_back):
    job = analyse(counted_study())
    courier = Courier(service, Route.FHIR)
    held = courier.claim()
    take_back(job)
    courier.attempt(held)
    deliver(service, rounds=2)
    assert (states(service), hospital.writes) == (["cancelled"], [])


@both_setups
def test_a_withdrawal_waits_for_the_write_in_flight_and_then_recalls_it(
    service, hospital, analyse, take_back
):
    job = analyse(counted_study())

    def withdrawn_meanwhile(call):
        take_back(job)
        assert Courier(service, Route.FHIR).claim() is None

    hospital.fail(1, withdrawn_meanwhile)
    deliver(service)
    assert [(row.state, row.attempts) for row in outbox(service)] == [("sent", 1)] * 2
    assert [status for status, _ in reported(hospital)] == ["entered-in-error"]


@both_setups
def test_a_withdrawal_goes_only_once_it_is_sealed(service, runner, hospital, analyse):
    job = analyse(counted_study())
    deliver(service)
    withdraw(service, job.id, "wrong patient", "test")
    for ids in ([], [outbox(service)[1].id]):
        resend_deliveries(service, ids)
    deliver(service)
    assert states(service) == ["sent", "pending"]
    runner.seal_acts()
    deliver(service)
    assert states(service) == ["sent", "sent"]


@both_setups
def test_a_write_back_is_logged_and_a_changed_record_is_parked_unsent(service, hospital, analyse):
    job = analyse(counted_study())
    deliver(service)
    logged = "SELECT what FROM accesses WHERE caller = 'sleepbounds:write-back' AND patient = 'Patient/p1'"
    assert sql(service, logged) == f"DiagnosticReport/{job.id}"
    analyse(counted_study(identifier="s2"))
    drop_guards(service)
    edit_record(service, 2, b'"events":81', b'"events":91', rehash=True)
    deliver(service)
    assert (states(service), len(reported(hospital))) == (["sent", "parked"], 1)
    assert "signature is false" in outbox(service)[1].reason
