"""The `fhir` route, against Medplum's server."""

import json

import pytest

from sleepbounds.analysis import Options
from sleepbounds.app.auditing.sealing import seal_acts
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.results.stored_reports import served_bundle
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.ehr.dispatch import checked
from sleepbounds.ehr.failures import RefusedError
from sleepbounds.record.seal import Signer
from tests.support.bundles import FHIR_JSON, bundle, count, encoded, observation, sleep_time, study
from tests.support.hospital import DROP, MRN, Reply, deliver, outbox, outcome, searchset, states
from tests.support.service import counted_study, report_of, resources_of, send
from tests.support.validator import assert_valid_fhir

KINDS = ("DiagnosticReport", "Observation", "Provenance", "Device")


def with_legs(events):
    return bundle(
        study(identifier="s1"), sleep_time(6), count("hypopnea", events), count("arousal", 9), plmi()
    )


def plmi():
    return observation("plmi", valueQuantity={"value": 20, "code": "/h"})


def coded(hospital, code):
    return [each for each in hospital.held("Observation") if each["code"]["coding"][0]["code"] == code]


def assert_held_once(hospital, service, job):
    sealed = json.loads(served_bundle(service, job.id))
    assert states(service) == ["sent"]
    assert [len(hospital.held(kind)) for kind in KINDS] == [len(resources_of(sealed, kind)) for kind in KINDS]


def test_what_arrives_is_what_was_sealed_under_the_receivers_own_ids(service, hospital, analyse, tmp_path):
    order, visit = (
        {"identifier": {"system": "urn:example:order", "value": "O1"}},
        {"reference": "Encounter/e1"},
    )
    job = analyse(bundle(study(basedOn=[order], encounter=visit), sleep_time(6), count("hypopnea", 81)))
    deliver(service)
    assert_held_once(hospital, service, job)
    sealed = json.loads(served_bundle(service, job.id))
    (report,), (provenance,), (device,) = map(hospital.held, ("DiagnosticReport", "Provenance", "Device"))
    results = {f"Observation/{each['id']}": each for each in hospital.held("Observation")}
    for link, ours in zip(report["result"], resources_of(sealed, "Observation"), strict=True):
        theirs = results[link["reference"]]
        assert theirs["device"] == {"reference": f"Device/{device['id']}"}
        assert job.id not in theirs["id"]
        for key in set(ours) - {"id", "device", "meta", "identifier"}:
            assert theirs[key] == ours[key]
        assert theirs["identifier"][1:] == ours["identifier"]
    assert {each["reference"] for each in provenance["target"]} == {
        f"DiagnosticReport/{report['id']}",
        *results,
    }
    assert (report["basedOn"], report["encounter"]) == ([order], visit)
    assert report["presentedForm"] == report_of(sealed)["presentedForm"]
    assert coded(hospital, "ahi")[0]["valueQuantity"]["value"] == 13.5
    assert_valid_fhir([call.body for call in hospital.writes], tmp_path)


def test_a_night_without_events_arrives_as_the_number_zero(service, hospital, analyse):
    analyse(counted_study(0))
    deliver(service)
    (ahi,) = coded(hospital, "ahi")
    assert ahi["valueQuantity"]["value"] == ahi["component"][0]["valueQuantity"]["value"] == 0


def test_a_correction_updates_in_place_and_strikes_out_what_it_no_longer_has(
    service, hospital, analyse, tmp_path
):
    first = analyse(with_legs(81))
    deliver(service)
    before = {kind: {each["id"] for each in hospital.held(kind)} for kind in KINDS[:2]}
    analyse(counted_study(120))
    deliver(service)
    assert before == {kind: {each["id"] for each in hospital.held(kind)} for kind in KINDS[:2]}
    (ahi,), (legs,), (report,) = coded(hospital, "ahi"), coded(hospital, "plmi"), hospital.held(KINDS[0])
    assert (ahi["status"], ahi["valueQuantity"]["value"], report["status"]) == ("amended", 20, "amended")
    assert legs["status"] == "entered-in-error"
    assert {"reference": f"Observation/{legs['id']}"} not in report["result"]
    assert hospital.held("Provenance")[1]["entity"][-1]["what"]["identifier"]["value"] == first.id
    assert_valid_fhir([call.body for call in hospital.writes], tmp_path)

    analyse(with_legs(82))
    deliver(service)
    assert [(each["id"], each["status"]) for each in coded(hospital, "plmi")] == [(legs["id"], "amended")]


def test_a_withdrawal_strikes_out_this_study_and_no_other(service, hospital, analyse, take_back):
    job = analyse(with_legs(81))
    analyse(counted_study(60, identifier="s2"))
    deliver(service)
    take_back(job)
    hospital.fail(1, hospital.take_and_drop)
    deliver(service, rounds=2)
    assert states(service) == ["sent"] * 3
    for each in hospital.held("Observation") + hospital.held("DiagnosticReport"):
        is_withdrawn = each["identifier"][0]["value"].startswith(job.study_id)
        assert each["status"] == ("entered-in-error" if is_withdrawn else "final")


@pytest.mark.parametrize("status", [401, 409, 429, 500])
@pytest.mark.parametrize("at_writing", [False, True])
def test_a_result_arrives_once_after_passing_failures(service, hospital, analyse, status, at_writing):
    job = analyse(counted_study())
    hospital.fail(2, Reply(status), when=lambda call: call.writes == at_writing)
    deliver(service, rounds=3)
    assert_held_once(hospital, service, job)
    assert outbox(service)[0].attempts == 3


def test_a_result_arrives_once_the_receiver_is_up(service, hospital_down, analyse):
    job = analyse(counted_study())
    deliver(service, rounds=2)
    assert states(service) == ["pending"]
    assert "cannot connect" in outbox(service)[0].reason
    hospital_down.start()
    deliver(service, rounds=2)
    assert_held_once(hospital_down, service, job)


@pytest.mark.parametrize("site", [{"SLEEPBOUNDS_EHR_TIMEOUT_SECONDS": "1.5"}])
def test_a_receiver_that_takes_the_write_and_answers_too_late_holds_it_once(service, hospital, analyse):
    job = analyse(counted_study())
    hospital.fail(1, lambda call: hospital.forward(call) and hospital.hang(call), is_small_write)
    deliver(service)
    assert outbox(service)[0].reason == "no answer in time"
    deliver(service, rounds=3)
    assert_held_once(hospital, service, job)


def is_small_write(call):
    return call.writes and len(json.loads(call.body)["entry"]) <= 8


@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize("is_correction", [False, True])
def test_a_receiver_that_takes_a_write_and_drops_the_connection_holds_it_once(
    service, hospital, analyse, part, is_correction
):
    if is_correction:
        analyse(counted_study(30))
        deliver(service)
    job = analyse(with_legs(81))
    parts = iter(range(100))
    hospital.fail(1, hospital.take_and_drop, lambda call: is_small_write(call) and next(parts) == part)
    deliver(service, rounds=2)
    assert (outbox(service)[-1].state, outbox(service)[-1].attempts) == ("sent", 2)
    sealed = json.loads(served_bundle(service, job.id))
    assert len(hospital.held("Observation")) == len(resources_of(sealed, "Observation"))
    assert [len(hospital.held(kind)) for kind in KINDS[2:]] == [1 + is_correction] * 2
    assert [each["valueQuantity"]["value"] for each in coded(hospital, "ahi")] == [13.5]
    assert "urn:uuid" not in json.dumps([hospital.held(kind) for kind in KINDS])


def test_a_server_with_no_limit_gets_one_transaction_even_if_it_answers_no_reads(service, hospital, analyse):
    def write_only(call):
        if not call.writes:
            return Reply(405)
        entries = [{"response": {"status": "201 Created"}} for _ in json.loads(call.body)["entry"]]
        return Reply(200, {"resourceType": "Bundle", "type": "transaction-response", "entry": entries})

    hospital.fault = write_only
    analyse(counted_study())
    deliver(service)
    assert states(service) == ["sent"]
    (write,) = hospital.writes
    assert all(entry["request"]["ifNoneExist"] for entry in json.loads(write.body)["entry"])


def test_doubles_that_a_race_left_at_the_server_are_struck_out(service, hospital, analyse):
    analyse(counted_study())
    hospital.fail(1, hospital.take_and_drop, is_small_write)
    deliver(service)
    hospital.put(coded(hospital, "ahi")[0] | {"id": "z-double"})
    deliver(service, rounds=2)
    assert states(service) == ["sent"]
    assert sorted(each["status"] for each in coded(hospital, "ahi")) == ["entered-in-error", "final"]


@pytest.mark.parametrize("reply", [None, searchset(), Reply(400, outcome()), Reply(500, outcome())])
def test_a_correction_searches_for_many_at_once_where_the_server_can(service, hospital, analyse, reply):
    analyse(counted_study())
    deliver(service)
    sent = {each["id"] for each in hospital.held("Observation")}
    if reply:
        hospital.fail(99, reply, lambda call: "%2C" in call.path)
    hospital.calls.clear()
    analyse(counted_study(120))
    deliver(service, rounds=2)
    searches = [call for call in hospital.calls if call.path.startswith("Observation?")]
    assert len(searches) > len(sent) if reply else len(searches) <= 2
    assert states(service) == ["sent", "sent"]
    assert {each["id"] for each in hospital.held("Observation") if each["status"] == "amended"} == sent


def test_a_search_that_ignores_the_identifier_overwrites_nothing(service, hospital, analyse):
    analyse(counted_study())
    deliver(service)
    theirs = observation("glucose", id="theirs", identifier=[{"system": MRN, "value": "x"}])
    hospital.fail(99, searchset(theirs), lambda call: call.path.startswith("Observation?"))
    hospital.calls.clear()
    analyse(counted_study(120))
    deliver(service)
    assert (states(service), hospital.writes) == (["sent", "parked"], [])


def test_a_conditional_create_that_matches_something_else_is_not_called_delivered(service, hospital, analyse):
    hospital.put(observation("glucose", id="theirs"))

    def matched(call):
        response = {"status": "200 OK", "location": "Observation/theirs/_history/1"}
        entries = [{"response": response} for _ in json.loads(call.body)["entry"]]
        return Reply(200, {"resourceType": "Bundle", "type": "transaction-response", "entry": entries})

    hospital.fail(1, matched)
    analyse(counted_study())
    deliver(service)
    assert states(service) == ["parked"]


def test_a_search_that_lags_does_not_pass_for_a_correction_or_a_withdrawal(
    service, hospital, analyse, take_back
):
    job = analyse(counted_study())
    deliver(service)
    hospital.fail(99, searchset(outcome()), lambda call: "?" in call.path)
    analyse(counted_study(120))
    deliver(service)
    assert states(service) == ["sent", "pending"]
    take_back(job)
    deliver(service)
    assert states(service) == ["sent", "cancelled", "parked"]


@pytest.mark.parametrize("reply", [Reply(200, b"<html>Sign in</html>"), Reply(200, outcome()), DROP])
def test_a_success_that_is_no_transaction_response_is_not_believed(service, hospital, analyse, reply):
    analyse(counted_study())
    hospital.fail(1, reply)
    deliver(service)
    assert states(service) == ["pending"]


def test_a_refusal_parks_with_its_codes_and_none_of_its_words(service, hospital, analyse, capsys):
    analyse(counted_study())
    hospital.fail(1, Reply(422, outcome("error", "business-rule", "Jane Doe has no open encounter")))
    deliver(service, rounds=2)
    (row,) = outbox(service)
    assert (row.state, row.reason) == ("parked", "the transaction was answered with 422 (business-rule)")
    assert "Jane" not in capsys.readouterr().err


def test_a_resource_that_is_not_valid_fhir_does_not_leave():
    with pytest.raises(RefusedError, match="the Observation is not valid FHIR"):
        checked(observation("ahi", effectiveDateTime="2014-09-12T22:00:00"))


@pytest.mark.parametrize("status", [403, 404, 501])
def test_a_receiver_that_only_takes_writes_gets_the_result_its_correction_and_its_withdrawal(
    service, hospital, analyse, status
):
    hospital.fault = lambda call: None if call.writes else Reply(status)
    analyse(with_legs(81))
    deliver(service)
    job = analyse(counted_study(120))
    deliver(service)
    shown = [
        (each["status"], each["valueQuantity"]["value"])
        for code in ("ahi", "plmi")
        for each in coded(hospital, code)
    ]
    assert shown == [("amended", 20), ("entered-in-error", 20)]
    withdraw(service, job.id, "wrong patient", "clerk")
    seal_acts(service, Signer.generate())
    deliver(service)
    assert states(service) == ["sent"] * 3
    assert {each["status"] for kind in KINDS[:2] for each in hospital.held(kind)} == {"entered-in-error"}
    assert len(hospital.held("DiagnosticReport")) == 1


@pytest.mark.parametrize("body", [b"", {"resourceType": "Bundle", "type": "transaction-response"}])
def test_a_transaction_that_is_taken_with_no_more_said_is_not_sent_again(service, hospital, analyse, body):
    hospital.fail(1, Reply(200, body))
    analyse(counted_study())
    deliver(service, rounds=2)
    assert (states(service), len(hospital.writes)) == (["sent"], 1)


def test_someone_else_who_has_the_senders_id_at_the_ehr_gets_nothing(service, hospital, analyse):
    stranger = {
        "resourceType": "Patient",
        "id": "p1",
        "identifier": [{"system": "urn:example:lab", "value": "77"}],
    }
    analyse(bundle(study(), sleep_time(6), count("hypopnea", 81), stranger))
    deliver(service)
    assert (states(service), hospital.writes) == (["parked"], [])


def test_an_imported_study_is_delivered_once_its_sender_posts_it(service, hospital, runner):
    imported = submit(
        service, Submission(encoded(counted_study()), FHIR_JSON, "test", Options(), deliver=False)
    )
    runner.run(imported.id)
    assert (states(service), send(service, counted_study()).id) == ([], imported.id)
    deliver(service)
    assert_held_once(hospital, service, imported)
