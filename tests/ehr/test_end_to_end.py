"""Real processes, set up by settings alone."""

import json

import pytest

from tests.support.bundles import condition
from tests.support.hl7_peers import HOST, medplum_receiver
from tests.support.hospital import key_file, states
from tests.support.servers import until
from tests.support.service import counted_study


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
def test_a_post_reaches_the_ehr_by_every_route_and_a_hanging_one_holds_up_nothing_else(
    deploy, hospital, tmp_path
):
    hospital.put(condition("I10", subject={"reference": "Patient/p1"}))
    hospital.fault = lambda call: hospital.hang(call) if call.path == "" else None
    with medplum_receiver() as (port, next_message):
        deployment = deploy(
            SLEEPBOUNDS_EHR_ROUTES="fhir,document,hl7",
            SLEEPBOUNDS_EHR_MLLP_URL=f"mllp://{HOST}:{port}",
            SLEEPBOUNDS_EHR_FETCH="true",
            SLEEPBOUNDS_EHR_CLIENT_ID="lab",
            SLEEPBOUNDS_EHR_KEY_FILE=str(key_file(tmp_path, "ES384")),
            SLEEPBOUNDS_EHR_TIMEOUT_SECONDS="600",
        )
        hospital.jwk_set = json.loads(deployment.run("deliveries", "jwks").stdout)
        deployment.start()
        assert deployment.post(counted_study(60)).status_code == 200
        until(lambda: any(call.path == "" for call in hospital.calls), "the transaction to hang")
        assert deployment.post(counted_study(66)).status_code == 200
        until(lambda: states(deployment.service) == ["pending", "sent", "sent"] * 2, "the other routes")
        assert next_message()[1][3].startswith("1001")

    hospital.fault = lambda call: None
    hospital.closing.set()
    until(lambda: states(deployment.service) == ["sent"] * 6, "the transactions")
    (report,), (note,) = hospital.held("DiagnosticReport"), hospital.held("DocumentReference")
    assert report["status"] == note["docStatus"] == "amended"
    assert "hypertension" in json.dumps(hospital.held("Observation")).lower()
    log = deployment.log_path.read_text()
    assert "delivery postponed" in log
    assert not any(secret in log for secret in ("Patient/p1", "urn:example:mrn", *hospital.tokens))
