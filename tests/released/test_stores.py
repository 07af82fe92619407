"""What each release stored stays usable, on both databases.

This runs in every later release, whatever its method and wording. So what was sealed is held to the byte,
and what is written afresh only to the stored facts. If it fails, mend the code and leave the store alone.
"""

import html
import json
import re
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.auditing.open_cases import open_cases
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.errors import UnsoundError
from sleepbounds.settings import load
from sleepbounds.store import records
from sleepbounds.store.search.verdicts import ReportPeriod
from tests.released.frozen import DATABASES, Frozen, content_of, running_copy
from tests.support.hl7_peers import code_of, exchange
from tests.support.hospital import medplum_server
from tests.support.servers import until
from tests.support.service import ASYNC, report_of, run_command
from tests.support.tampering import sql

REPLACED = ("corrected-first", "two-ways-first")
"""A correction took the place of one, and the same bytes under other options that of the other."""

only_format_2 = pytest.mark.parametrize("frozen", ["format_2"], indirect=True)


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    return request.param


@pytest.fixture(scope="module", params=["format_2", "format_1"])
def frozen(request, database):
    return Frozen(request.param, database)


@pytest.fixture(scope="module")
def idle(frozen, database, new_settings):
    """A migrated copy on which no worker has run."""
    return frozen.copy_into(new_settings(database))


@pytest.fixture(scope="module")
def medplum():
    with medplum_server() as client:
        yield client


@pytest.fixture(scope="module")
def running(frozen, database, new_settings, medplum, tmp_path_factory):
    with running_copy(frozen, new_settings(database), medplum, tmp_path_factory.mktemp("logs")) as copy:
        yield copy


def kept(old, new):
    """`new` without the keys that a later release added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: kept(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [kept(*pair) for pair in zip(old, new, strict=True)]
    is_close = isinstance(old, float) and new == pytest.approx(old, abs=1e-9)
    return old if is_close else new


def words_of(markup):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", markup, flags=re.DOTALL))


def numbers_in(text):
    return set(re.findall(r"\d+(?:\.\d+)?", text))


def main_figures(result):
    """The main index, its bounds and its count of events, as the sealed conclusion rounds them."""
    index, bounds, events = (
        r"([\d.]+)/h",
        r"interval (?:is )?([\d.]+) (?:to (\d+\.\d+)|or more)",
        r"(\d+) events",
    )
    found = (re.search(pattern, result["conclusion"]).groups() for pattern in (index, bounds, events))
    return {figure for groups in found for figure in groups if figure}


def by_our_names(resources):
    """An EHR's resources, with our identifier in the place of each id that it chose, and with no times."""
    names = {}
    for each in resources:
        tag = next(iter(each["meta"].get("tag", ())), {}).get("code", each["id"])
        names[each["id"]] = each["identifier"][0]["value"] if "identifier" in each else tag
    bare = [each | {"meta": each["meta"].get("tag")} for each in resources]
    server_id = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    renamed = json.loads(re.sub(server_id, lambda id: names.get(id[0], id[0]), json.dumps(bare)))
    named = {f"{each['resourceType']}/{each['id']}": each for each in renamed}
    assert len(named) == len(resources), "the EHR holds something twice"
    return named


def job_in(accepted):
    assert accepted.status_code == 202, accepted.text
    return re.search(r"/jobs/(\w+)", accepted.headers["Content-Location"])[1]


def test_it_verifies_against_its_public_keys_and_checkpoint(frozen, idle):
    idle.run("audit", "verify", "--public-key", frozen.public_keys, "--checkpoint", frozen.checkpoint)


def test_its_evidence_export_holds_without_the_database(frozen, tmp_path):
    evidence = tmp_path / "evidence.json"
    evidence.write_bytes(content_of(frozen.folder / "evidence.json.xz"))
    settings = {"SLEEPBOUNDS_DATA_DIR": str(tmp_path / "none")}
    done = run_command(settings, "audit", "check", str(evidence), "--public-key", str(frozen.public_keys))
    assert done.exit_code == 0, done.output


def test_its_evidence_export_is_tied_to_a_checkpoint_of_today(frozen, idle, tmp_path):
    evidence, trail = tmp_path / "evidence.json", tmp_path / "trail.json"
    evidence.write_bytes(content_of(frozen.folder / "evidence.json.xz"))
    held = ("--public-key", frozen.public_keys, "--checkpoint", idle.run("audit", "checkpoint"))
    idle.run("audit", "trail", "-o", trail)
    assert "No checkpoint covers" not in idle.run("audit", "check", evidence, *held, "--trail", trail)


def test_a_new_export_gives_the_same_records(frozen, idle, tmp_path):
    evidence = tmp_path / "evidence.json"
    idle.run("audit", "export", "Patient/corrected", "-o", evidence)
    idle.run("audit", "check", evidence, "--public-key", frozen.public_keys)
    old = json.loads(content_of(frozen.folder / "evidence.json.xz"))["records"]
    assert kept(old, json.loads(evidence.read_text())["records"]) == old


def test_it_replays_with_nothing_unexplained(idle):
    idle.run("audit", "replay")


def test_the_audit_report_counts_the_same(frozen, idle):
    old = frozen.answers["audit_report"]
    new = json.loads(idle.run("audit", "report", "--rule", "osa-adult", "--format", "json"))
    assert kept(old, new) == old


def test_the_outbox_is_as_it_was_left(frozen, idle):
    facts = ("id", "state", "route", "kind", "report", "attempts")
    old = [{name: each[name] for name in facts} for each in frozen.answers["deliveries"]]
    assert kept(old, idle.deliveries("--last", 999)) == old


def test_the_rejected_message_is_kept(frozen, idle):
    (message_id,) = re.findall(r"\b[0-9a-f]{12,}\b", idle.run("rejected", "list"))
    assert idle.run("rejected", "show", message_id).split() == frozen.body("rejected").decode().split()


@only_format_2
def test_it_holds_every_kind_of_entry_under_two_keys(idle):
    with closing(Service.open(load(ServiceSettings, idle.settings))) as service:
        with service.database.reading() as connection:
            keys = records.keyring(connection)
            whole = [each.number for each in records.chain(connection) if each.body]
        kinds = {service.reader.record(number).entry.__struct_config__.tag for number in whole}
    acts = {"merge", "link", "unmerge", "hold", "release", "reinstatement"}
    assert kinds == {"analysis", "withdrawal", "access-batch", "erasure", *acts}
    assert (len(keys.keys), len(keys.retired)) == (2, 1)


@only_format_2
def test_its_patients_and_holds_are_as_they_were_left(frozen, idle):
    for name, old in frozen.answers["patients"].items():
        new = json.loads(idle.run("patients", "show", f"Patient/{name}", "--format", "json"))
        assert kept(old, new) == old, name
    old = json.loads(frozen.answers["holds"])
    assert kept(old, json.loads(idle.run("holds", "list", "--format", "json"))) == old


@only_format_2
def test_the_erased_study_stays_erased(frozen, running):
    assert running.client.get(f"/fhir/DiagnosticReport/{frozen.answers['erased']}").status_code == 410


def test_every_resource_and_bundle_reads_the_same_to_the_byte(frozen, running):
    bundles = {f"/fhir/jobs/{id}": text for id, text in frozen.answers["bundles"].items()}
    for path, text in (frozen.answers["resources"] | bundles).items():
        assert running.get(path).content == text.encode(), path


def test_the_tasks_that_had_ended_say_the_same(frozen, running):
    for id, text in frozen.answers["tasks"].items():
        if id != frozen.answers["jobs"]["queued"]:
            facts = ("status", "for", "identifier", "authoredOn", "output")
            old = {name: value for name, value in json.loads(text).items() if name in facts}
            assert kept(old, running.get(f"/fhir/Task/{id}").json()) == old


def test_searches_find_the_same(frozen, running):
    def found(searchset):
        return [entry["resource"] for entry in searchset.get("entry", ())]

    for query, text in frozen.answers["searches"].items():
        assert found(running.get(f"/fhir/{query}").json()) == found(json.loads(text)), query


def test_each_report_shows_its_patient_and_its_sealed_figures(frozen, running):
    for id, result in frozen.answers["results"].items():
        shown = words_of(running.get(f"/fhir/DiagnosticReport/{id}/$report").text)
        heading = words_of(re.search("<h1>.*</h1>", frozen.answers["reports"][id])[0])
        patient = re.split("[/|]", result["patient"])[-1]
        for part in (*re.findall(r"[\w-]+", heading), patient, result["date"] or ""):
            assert part in shown, result["id"]
        assert main_figures(result) <= numbers_in(shown), result["id"]


def test_each_study_has_a_page_under_another_rule_than_its_own(frozen, running):
    for id, result in frozen.answers["results"].items():
        shown = words_of(running.get(f"/app/analyses/{id}?rule=medicare-cpap").text)
        assert main_figures(result) <= numbers_in(shown), result["id"]


def test_the_audit_page_gives_the_sealed_version_and_the_patients_birth_dates(running):
    token = running.site.run("token", "create", "auditor", "--scope=audit", "--scope=read").strip()
    auditor = {"Authorization": f"Bearer {token}"}
    shown = words_of(running.client.get("/app/cohort", headers=auditor).text)
    assert "Version 1 ·" in shown
    assert re.search(r"born \d{4}", shown)


def test_the_cards_speak_of_the_same_studies(frozen, running):
    def reports_in(cards):
        return [id for id in frozen.answers["results"] if id in json.dumps(cards)]

    for each in frozen.answers["cards"]:
        answer = running.client.post(f"/cds-services/{each['service']}", json=each["call"])
        assert answer.status_code == 200, answer.text
        old, new = each["answer"]["cards"], answer.json()["cards"]
        assert [card["indicator"] for card in new] == [card["indicator"] for card in old], each["call"]
        assert reports_in(new) == reports_in(old)
        if old and each["call"]["hook"] == "patient-view":
            (id,) = reports_in(old)
            assert main_figures(frozen.answers["results"][id]) <= numbers_in(new[0]["detail"])


def test_the_queued_job_is_sealed_and_delivered(frozen, running):
    id = frozen.answers["jobs"]["queued"]
    assert running.ended(id) == "completed"
    report = report_of(running.get(f"/fhir/jobs/{id}").json()["entry"][0]["resource"])
    assert (report["status"], report["subject"]["reference"]) == ("final", "Patient/queued")
    assert running.get(f"/fhir/Observation/{id}-ahi").json()["valueQuantity"]["value"] == 17

    resources, messages = running.delivered()
    ours = [each for each in resources if each.get("subject", {}).get("reference") == "Patient/queued"]
    assert {each["resourceType"] for each in ours} == {"DiagnosticReport", "Observation", "DocumentReference"}
    assert len([each for each in messages if "|queued^^^HOSP^MR|" in each]) == 1


def test_the_pending_deliveries_end_as_the_release_would_have_ended_them(frozen, running):
    resources, messages = running.delivered()
    expected, held = by_our_names(frozen.answers["ehr_after"]), by_our_names(resources)
    for name, resource in expected.items():
        assert held.get(name) == resource, name

    # What the queued and the failed study add is today's work.
    today = ("queued", "failed")
    subjects = {held[name].get("subject", {}).get("reference") for name in held.keys() - expected.keys()}
    assert subjects <= {None, *(f"Patient/{name}" for name in today)}
    old = [each for each in messages if not any(f"|{name}^^^HOSP^MR|" in each for name in today)]
    assert sorted(old) == sorted(frozen.answers["orus_after"])


def test_a_posted_study_sent_again_is_a_duplicate(frozen, running):
    jobs, before = frozen.answers["jobs"], running.count_jobs()
    for name, sent in frozen.inputs.items():
        if sent["door"] == "http" and sent["fate"] in ("sealed", "queued") and name not in REPLACED:
            assert job_in(running.post(name)) == jobs.get(f"{name}-facts", jobs[name]), name
    assert running.count_jobs() == before


def test_a_message_sent_again_is_a_duplicate(frozen, running):
    before = running.count_jobs()
    ack = exchange(running.mllp_port, frozen.body("mllp"))
    assert code_of(ack) == "AA"
    assert frozen.answers["jobs"]["mllp"] in str(ack)
    assert running.count_jobs() == before


def test_a_file_imported_again_adds_nothing(frozen, running, tmp_path):
    before = running.count_jobs()
    for name, sent in frozen.inputs.items():
        if sent["door"] == "import":
            path = tmp_path / Path(sent["file"]).name.removesuffix(".xz")  # its name is part of the study's
            path.write_bytes(frozen.body(name))
            running.site.run("import", path, *sent["options"])
            assert running.count_jobs() == before, name


def test_withdrawn_content_is_still_refused(running):
    before = running.count_jobs()
    assert running.post("withdrawn").status_code == 409
    assert running.count_jobs() == before


def test_the_failed_job_starts_again(running):
    assert running.ended(job_in(running.post("failed"))) == "completed"


def test_a_replaced_revision_sent_again_is_a_retry_and_changes_nothing(frozen, running):
    jobs, before = frozen.answers["jobs"], running.count_jobs()
    for name in jobs.keys() & REPLACED:
        assert job_in(running.post(name)) == jobs[name]
        assert running.count_jobs() == before
        patient = name.removesuffix("-first")
        current = report_of(running.get(f"/fhir/DiagnosticReport?patient={patient}").json())
        assert current["id"] == jobs[f"{patient}-second"]


@only_format_2
def test_facts_that_were_added_are_known_again(frozen, running):
    before, jobs = running.count_jobs(), frozen.answers["jobs"]
    path = f"/fhir/DiagnosticReport/{jobs['late']}/$add-facts"
    assert (
        job_in(running.client.post(path, content=frozen.body("late-facts"), headers=ASYNC))
        == jobs["late-facts"]
    )
    assert running.count_jobs() == before


@only_format_2
def test_the_held_study_is_delivered_once_it_is_released(frozen, running):
    def sent():
        return [each for each in running.delivered()[1] if "|held^^^HOSP^MR|" in each]

    assert not sent()
    running.site.run("holds", "release", frozen.answers["jobs"]["held"], "--reason", "It is theirs")
    assert len(until(sent, "its message")) == 1


def test_the_chain_goes_on_under_a_new_key(frozen, running):
    running.ended(frozen.answers["jobs"]["queued"])
    site, since = running.site, ("--checkpoint", frozen.checkpoint)
    site.run("audit", "verify", "--public-key", site.data / "public-keys.pem", *since)
    old_key_alone = map(str, ("audit", "verify", "--public-key", frozen.public_keys, *since))
    assert run_command(site.settings, *old_key_alone).exit_code == 1


def test_its_access_events_are_sealed_by_the_first_batches(frozen, running):
    with closing(Service.open(load(ServiceSettings, running.site.settings))) as service:
        until(lambda: sql(service, "SELECT count(*) FROM access_batches"), "the first batch")
        batch = service.reader.record(sql(service, "SELECT min(record_number) FROM access_batches")).entry
        assert min(batch.events) == sql(service, "SELECT min(number) FROM accesses")


def test_a_stricter_reader_strands_no_delivery(frozen, idle):
    """The heading, which says whom a result is delivered for, is the same when the study is refused."""
    with closing(Service.open(load(ServiceSettings, idle.settings))) as service:
        with mock.patch("sleepbounds.ingest.reading.assemble", side_effect=UnsoundError("stricter")):
            headings = {id: stored_report(service, id).heading for id in frozen.answers["results"]}
        for id, heading in headings.items():
            study = stored_report(service, id).study
            assert (heading.patient, heading.birth) == (study.patient, study.facts.birth)
            assert (heading.orders, heading.encounter) == (study.orders, study.encounter)


def test_a_stricter_reader_hides_no_open_case(idle):
    with closing(Service.open(load(ServiceSettings, idle.settings))) as service:

        def cases():
            return [each.case for each in open_cases(service, "osa-adult", ReportPeriod(), 0, 100).cases]

        before = cases()
        with mock.patch("sleepbounds.app.results.archive.read_patient", side_effect=UnsoundError("stricter")):
            assert cases() == before != []
