import base64
import json

import pytest

from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.keys import create_key
from sleepbounds.app.results.withdrawal import withdraw
from tests.support.service import counted_study, run_command, send


@pytest.fixture
def export(settings, service):
    runner = Runner(service, create_key(service.settings.key_path))
    for events, patient, identifier in [
        (80, "ann", "a"),
        (70, "bob", "b"),
        (90, "ann", "a"),
        (7, "ann", "misfiled"),
    ]:
        job = send(service, counted_study(events, patient=patient, identifier=identifier))
        runner.run(job.id)
    withdraw(service, job.id, "this is Patient/bob's", "clerk")
    runner.seal_acts()
    return lambda *arguments: json.loads(run_command(settings, "audit", "export", *arguments).stdout)


@pytest.fixture
def check(service, tmp_path):
    """On a machine that has the file and the public key, and nothing else."""

    def run(evidence, keys=None):
        (tmp_path / "evidence.json").write_text(json.dumps(evidence, indent=2))
        keys = keys or service.settings.key_path.with_name("public-keys.pem")
        elsewhere = {"SLEEPBOUNDS_DATA_DIR": str(tmp_path / "never")}
        result = run_command(
            elsewhere, "audit", "check", str(tmp_path / "evidence.json"), "--public-key", str(keys)
        )
        assert not (tmp_path / "never").exists()
        return result

    return run


def test_the_evidence_holds_every_revision_and_nothing_of_anyone_else(export, check):
    evidence = export("Patient/ann")
    assert ([record["number"] for record in evidence["records"]], evidence["withheld"]) == ([1, 3], 1)
    texts = [json.dumps(evidence["records"]).encode(), *map(base64.b64decode, evidence["contents"].values())]
    assert not any(word in text for text in texts for word in (b"Patient/bob", b"misfiled"))
    assert check(evidence).stdout.endswith("2 records opened: all holds.\n")
    whole = check(export("Patient/ann", "--with-withdrawn"))
    assert (whole.exit_code, "withdrawal of" in whole.stdout) == (0, True)
    assert max(map(len, whole.stdout.splitlines())) <= 120
    assert "\n    osa-adult: " in whole.stdout


@pytest.mark.parametrize("setup", ["embedded"])
def test_any_change_to_the_evidence_or_another_key_fails_the_check(export, check, tmp_path):
    evidence = export("Patient/ann")
    first, second = evidence["records"]
    contents, digest = evidence["contents"], json.loads(first["body"])["entry"]["submission"]
    changes = {
        "record 1: its bytes": {"records": [first | {"body": first["body"].replace(":80,", ":99,")}, second]},
        "record 1: its submission": {"contents": contents | {digest: "e30="}},
        "record 3: it names report": {"records": [second]},
        "another patient's": {"patient": "Patient/bob"},
        "no record names": {"contents": contents | {"0": ""}},
        "holds no record": {"records": []},
    }
    for words, change in changes.items():
        result = check(evidence | change)
        assert (result.exit_code, words in result.stdout) == (1, True), words
    create_key(tmp_path / "other/key.pem")
    assert check(evidence, tmp_path / "other/public-keys.pem").exit_code == 1
    assert check({"records": 1}).exit_code == 2
