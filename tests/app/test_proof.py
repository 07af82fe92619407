"""What shows that the access log, an export or a served record is not as it was sealed."""

import base64
import hashlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

from sleepbounds.app.access import batches
from sleepbounds.app.access.access_log import Access, log_access
from sleepbounds.app.auditing import background
from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.keys import create_key
from sleepbounds.auth import Scope
from sleepbounds.record.access import Interaction
from sleepbounds.record.seal import Signer
from sleepbounds.store import records
from sleepbounds.store.access import access_log
from sleepbounds.web import create_app
from sleepbounds.worker import threads
from tests.support.jwts import bearer, claims, key_file, signed, trust_hospital
from tests.support.servers import until
from tests.support.service import counted_study, headers_for, issue_of, run_command, send
from tests.support.tampering import drop_guards, edit_record, erase, sql

VERDICT = ('"standard":"eligible"', '"standard":"not-eligible"')
HOOK = "/cds-services/borderline-sleep-study"
CALL = {"hook": "patient-view", "context": {"patientId": "p1", "userId": "Practitioner/hook"}}


@pytest.fixture
def signer(service):
    return create_key(service.settings.key_path)


@pytest.fixture
def runner(service, signer):
    return Runner(service, signer)


@pytest.fixture
def file(service, runner):
    def file(identifier, patient="p1"):
        job = send(service, counted_study(200, patient=patient, identifier=identifier))
        runner.run(job.id)
        return job

    return file


@pytest.fixture
def run(settings):
    def run(*arguments, status=0):
        done = run_command(settings, *map(str, arguments))
        assert done.exit_code == status, done.output
        return done.stdout

    return run


@pytest.fixture
def get(service):
    client, headers = create_app(service).test_client(), headers_for(service, scopes=Scope)
    return lambda path, **more: client.open(path, headers=headers, **more)


def event():
    return Access("nurse", "GET /fhir/Task", Interaction.READ)


def metric(get, name):
    (line,) = (each for each in get("/metrics").text.splitlines() if each.startswith(f"sleepbounds_{name} "))
    return float(line.split()[1])


def test_verify_names_each_event_that_was_changed_removed_or_slipped_in(service, runner, run, monkeypatch):
    monkeypatch.setattr(batches, "MAX_EVENTS", 3)
    for _ in range(7):
        log_access(service, event())
    drop_guards(service)
    sql(service, "DELETE FROM accesses WHERE number = 4")  # a gap, as a rollback leaves
    runner.seal_accesses()
    runner.seal_accesses()
    assert run("audit", "verify") == "2 records checked: all holds.\n"
    columns = "at, interaction, call, outcome"
    sql(
        service,
        "UPDATE accesses SET fhir_user = 'another' WHERE number = 2",
        "UPDATE accesses SET at = '2020-01-01 00:00:00.000000' WHERE number = 5",
        "DELETE FROM accesses WHERE number = 7",
        f"INSERT INTO accesses (number, {columns}) SELECT 4, {columns} FROM accesses WHERE number = 1",
    )
    assert run("audit", "verify", status=1).splitlines()[:-1] == [
        "record 1: access event 2 was changed",
        "record 2: access event 4 was slipped in",
        "record 2: access event 5 was changed",
        "record 2: access event 7 was removed",
    ]


@pytest.mark.parametrize("setup", ["cluster"])
def test_an_event_that_commits_after_a_later_one_is_sealed_too(service, runner):
    with ThreadPoolExecutor(1) as pool:
        with service.database.writing() as slow:
            access_log.add(slow, event().entries(service.now()))
            log_access(service, event())
            sealing = pool.submit(runner.seal_accesses)
            wait([sealing], timeout=0.5)
        sealing.result()
    assert list(Verification(service)) == []
    assert list(service.reader.record(1).entry.events) == [1, 2]


def test_a_worker_seals_the_log_when_it_starts_and_stops_and_verifies_by_itself(deploy):
    site = deploy()
    log_access(site.service, event())
    site.start()
    until(lambda: sql(site.service, "SELECT max(last_event) FROM access_batches") == 1, "the first batch")
    until(lambda: "sleepbounds_verify_timestamp" in site.client.get("/metrics").text, "the first check")
    assert site.client.get("/fhir/Task").status_code == 200
    worker = site.worker if site.is_cluster else site.web
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    assert sql(site.service, "SELECT max(last_event) FROM access_batches") == 2


def test_the_log_names_the_people_behind_a_client(service, monkeypatch, tmp_path):
    trust_hospital(monkeypatch, key_file(tmp_path))
    client, auditor = create_app(service).test_client(), headers_for(service, scopes=Scope)
    token = signed(claims(sub="jdoe", fhirUser="https://ehr.example/Practitioner/7"))
    assert client.post(HOOK, json=CALL, headers=bearer(token)).status_code == 200
    people = ["jdoe", "https://ehr.example/Practitioner/7", "Practitioner/hook"]
    for name in people:
        (found,) = client.get("/fhir/AuditEvent", query_string={"agent": name}, headers=auditor).json["entry"]
        assert [each["who"]["identifier"]["value"] for each in found["resource"]["agent"][2:]] == people


def test_backup_and_replay_are_logged(service, file, run, tmp_path):
    job = file("a")
    run("backup", tmp_path / "backup")
    run("audit", "replay", job.id)
    assert sql(service, "SELECT caller FROM accesses WHERE call = 'backup'").startswith("cli:")
    assert sql(service, "SELECT patient FROM accesses WHERE call LIKE 'audit replay%'") == "Patient/p1"


def forged(evidence, signer, *, mend_trail=True, **fields):
    """The first record with another verdict, and a true signature by this key."""
    record, trail = evidence["records"][0], evidence["trail"]
    assert VERDICT[0] in record["body"]
    body = json.dumps(json.loads(record["body"].replace(*VERDICT)) | {"key_id": signer.key_id} | fields)
    digest, number = hashlib.sha256(body.encode()).hexdigest(), fields.get("number", record["number"])
    signature = base64.b64encode(signer.sign(f"sleepbounds record {digest}".encode())).decode()
    digests = list(trail["digests"])
    if mend_trail:
        digests[number - trail["after"] - 1] = digest
    changed = {"number": number, "body": body, "digest": digest, "signature": signature}
    return evidence | {"records": [changed], "trail": trail | {"digests": digests}}


@pytest.fixture
def check(service, run, tmp_path):
    def check(evidence, *arguments, status):
        (path := tmp_path / "evidence.json").write_text(json.dumps(evidence))
        keys = service.settings.key_path.with_name("public-keys.pem")
        return run("audit", "check", path, "--public-key", keys, *arguments, status=status)

    return check


def test_a_retired_key_forges_nothing_inside_its_range_or_outside(signer, runner, file, run, check):
    file("a", "bob"), file("b"), file("c", "bob")
    run("keys", "rotate")
    runner.follow_rotation()
    file("d", "bob")
    run("audit", "verify")
    evidence = json.loads(run("audit", "export", "Patient/p1"))
    assert "No checkpoint covers" not in check(evidence, status=0)
    assert "not the record that" in check(forged(evidence, signer, mend_trail=False), status=1)
    changed = forged(evidence, signer)
    assert "not what the checkpoint saw" in check(changed, status=1)
    assert "was retired at record 3" in check(forged(evidence, signer, number=4), status=1)


@pytest.mark.parametrize("since", ["rotation", "checkpoint"])
@pytest.mark.parametrize("has_trail", [True, False])
def test_a_later_trail_tells_an_old_export_from_a_forged_one(
    signer, file, run, check, tmp_path, since, has_trail
):
    file("a", "bob"), file("b")
    honest = json.loads(run("audit", "export", "Patient/p1"))
    false = forged(honest, signer)
    if not has_trail:
        honest, false = (
            each | {"format": "sleepbounds-evidence-1", "trail": None} for each in (honest, false)
        )
    run("audit", "trail", "-o", early := tmp_path / "early.json")
    file("c", "bob")
    held = ["--checkpoint", run("audit", "checkpoint")] if since == "checkpoint" else []
    if since == "rotation":
        run("keys", "rotate")
    for evidence, more in [(honest, []), (false, []), (honest, ["--trail", early])]:
        said = check(evidence, *held, *more, status=1)
        assert "--trail trail.json" in said
        assert said.endswith("no fault found, but not proved yet.\n")

    run("audit", "trail", "-o", trail := tmp_path / "trail.json")
    assert "No checkpoint covers" not in check(honest, *held, "--trail", trail, status=0)
    assert "not the record that the trail has" in check(false, *held, "--trail", trail, status=1)
    trail.write_text(trail.read_text().replace(*(each["records"][0]["digest"] for each in (honest, false))))
    assert "not what the checkpoint saw" in check(false, *held, "--trail", trail, status=1)
    trail.write_text(json.dumps({"after": 2, "start": "0" * 64, "digests": []}))
    assert "not the record that the trail has" in check(false, *held, "--trail", trail, status=1)
    trail.write_text("{}")
    check(honest, "--trail", trail, status=2)


def test_verify_warns_of_an_old_key_that_is_not_retired(service, settings, file):
    file("a")
    assert "not retired" not in run_command(settings, "audit", "verify").stderr
    create_key(service.settings.key_path.with_name("another.pem"))
    assert "2 keys are not retired" in run_command(settings, "audit", "verify").stderr


def test_a_key_that_no_submission_gave_cannot_join_two_patients(service, file, run):
    job = file("a")
    rows = ", ".join(f"('none', 'Patient/{name}', '{job.study_id}')" for name in ("p1", "bob"))
    sql(service, f"INSERT INTO patient_keys (job_id, key, study_id) VALUES {rows}")
    assert "keys that none of its jobs gave" in run("audit", "verify", status=1)


def test_events_that_a_worker_was_made_to_skip_are_named(service, runner, run):
    for _ in range(3):
        log_access(service, event())
    drop_guards(service)
    sql(service, "INSERT INTO access_batches (record_number, last_event) VALUES (0, 2)")
    runner.seal_accesses()
    sql(
        service, "DELETE FROM access_batches WHERE record_number = 0", "DELETE FROM accesses WHERE number < 3"
    )
    assert "record 1: no batch holds the access events 1 to 2" in run("audit", "verify", status=1)


def test_a_retired_key_seals_nothing_and_verify_refuses_what_it_does(service, file, run, get, monkeypatch):
    file("a")
    new_id = run("keys", "rotate").strip()
    assert run("keys", "retire") in service.settings.key_path.with_name("public-keys.pem").read_text()
    file("b")
    assert sql(service, "SELECT count(*) FROM records") == 1
    monkeypatch.setattr(records, "is_retired", lambda *_: False)
    job = file("c")
    faults = run("audit", "verify", status=1)
    assert ("was retired at record 1" in faults, new_id in faults) == (True, False)
    assert "retired" in issue_of(get(f"/fhir/DiagnosticReport/{job.id}"), 500)["diagnostics"]


def test_a_checkpoint_ties_an_export_even_against_the_current_key(signer, file, run, check):
    file("a", "bob")
    early = run("audit", "checkpoint")
    file("b"), file("SECRET", "bob")
    held = run("audit", "checkpoint")
    file("d")
    evidence = json.loads(text := run("audit", "export", "Patient/p1"))
    assert not any(word in text for word in ("Patient/bob", "SECRET"))
    assert "No checkpoint covers 2 records" in check(evidence, status=0)
    assert "No checkpoint covers 1 record (4)" in check(evidence, "--checkpoint", held, status=0)
    assert "No checkpoint covers any" in check(evidence, "--checkpoint", early, status=1)
    assert "checkpoint saw" in check(forged(evidence, signer), "--checkpoint", held, status=1)
    assert "not known" in check(forged(evidence, Signer.generate()), status=1)


@pytest.mark.parametrize("rehash", [False, True])
def test_a_changed_record_is_refused_at_every_door(service, file, get, rehash):
    job = file("a")
    report = f"/fhir/DiagnosticReport/{job.id}"
    assert (get(report).status_code, metric(get, "refused_records")) == (200, 0)
    drop_guards(service)
    edit_record(service, 1, b'"events":200', b'"events":100', rehash)
    paths = [report, f"{report}/$report", f"{report}/$report?_format=pdf", f"/fhir/Observation/{job.id}-ahi"]
    paths += ["/fhir/Observation?patient=p1", f"/fhir/jobs/{job.id}/result", "/audit/evidence?patient=p1"]
    answers = [*map(get, [*paths, f"/app/analyses/{job.id}"])]
    for answer in (*answers, get(HOOK, method="POST", json=CALL)):
        assert (answer.status_code, "1 fails its check" in answer.text) == (500, True), answer.request
    worklist = get("/app/analyses").text
    assert ("1 fails its check" in worklist, "AHI" in worklist) == (True, False)
    assert metric(get, "refused_records") == 1


def test_a_search_row_cannot_serve_another_report(service, file, get):
    first, _ = file("a"), file("b", "bob")
    drop_guards(service)
    sql(service, "DELETE FROM analyses WHERE record_number = 2", "UPDATE analyses SET record_number = 2")
    assert issue_of(get(f"/fhir/DiagnosticReport/{first.id}/$report"), 500)


def test_the_background_check_goes_on_comes_round_and_shows_its_state(service, file, get, monkeypatch):
    monkeypatch.setattr(background, "NEW_RECORDS", 2)
    monkeypatch.setattr(background, "OLD_RECORDS", 2)

    def after(steps):
        for _ in range(steps):
            service.now.advance(background.VERIFY_EVERY_S)
            background.verify_some(service)
        return metric(get, "verified_records"), metric(get, "verify_faults")

    *_, last = (file(name) for name in "abcde")
    assert [after(1), after(1), after(1)] == [(2, 0), (4, 0), (5, 0)]
    assert "verified up to record 5" in get("/app/analyses").text
    drop_guards(service)
    sql(service, "UPDATE jobs SET caller = 'x' WHERE id = (SELECT id FROM analyses WHERE record_number = 2)")
    assert after(3) == (5, 1)
    assert "The audit record has faults" in get("/app/analyses").text
    sql(service, "UPDATE jobs SET caller = 'test'")
    assert after(3) == (5, 0)
    erase(service, last, 5)
    assert after(1) == (5, 1)
    file("f"), file("g")
    assert after(4)[1] == 1


def test_a_running_worker_goes_on_sealing_within_the_minute(service, runner, monkeypatch):
    assert threads.SEAL_EVERY_S + threads.RETRY_S < 60
    monkeypatch.setattr(threads, "SEAL_EVERY_S", 0.05)
    with threads.working(runner, Event()):
        for count in (1, 2):
            log_access(service, event())
            until(lambda n=count: sql(service, "SELECT count(*) FROM access_batches") == n, "a batch")
