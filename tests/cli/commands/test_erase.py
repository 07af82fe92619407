import json
import re
import subprocess
import zlib
from contextlib import suppress
from datetime import date, timedelta

import pytest
from sqlalchemy import insert, make_url, select
from sqlalchemy.exc import IntegrityError

from sleepbounds.app.intake.hl7_messages import receive
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.keys import create_key
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.auth import Scope
from sleepbounds.migrations import upgrade
from sleepbounds.record.entries import Hold
from sleepbounds.store import acts, erasure, metadata, schema
from sleepbounds.store.work import deliveries, jobs
from sleepbounds.web import create_app
from tests.support.hl7_messages import figures, obx, oru
from tests.support.service import counted_study, headers_for, issue_of, run_command, send, stored
from tests.support.tampering import drop_guards, edit_record, sql

CONFIRMED = ("--confirm", "--reason", "ticket 12")
MARKERS = (b"ACC-GONE", b"Mistaken", b"reason-marker")


@pytest.fixture
def runner(service):
    return Runner(service, create_key(service.settings.key_path))


@pytest.fixture
def run(settings):
    def run(*arguments, status=0, **changed):
        done = run_command(settings | changed, *map(str, arguments))
        assert done.exit_code == status, done.output
        return done.output

    return run


@pytest.fixture
def file(service, runner):
    def file(study):
        if isinstance(study, bytes):
            answer = receive(service, study, "mllp:test")
            with service.database.reading() as connection:
                job = jobs.find(connection, answer.text.removeprefix("stored as Task/"))
        else:
            job = send(service, study)
        if job:
            runner.run(job.id)
        return job

    return file


@pytest.fixture
def misfiled(service, runner, file):
    """Record 1 is held and withdrawn by 3 and 4, and 2 is the same patient's. Each has a rejected message."""
    gone = {"pid": {5: "Mistaken^Jane"}, "obr": {3: "ACC-GONE^LAB"}}
    job = file(oru(**gone))
    file(oru(msh={10: "M2"}))
    assert not file(oru(obx("A1^Unknown", 1), msh={10: "M3"}, **gone))
    assert not file(oru(obx("A1^Unknown", 1), msh={10: "M4"}))
    with service.database.writing() as connection:
        deliveries.add_current(connection, job.study_id, ["hl7"], service.now())
        hold = {"patient": "Patient/p1", "caller": "test", "reason": "Mistaken", "acted_at": service.now()}
        acts.add(connection, Hold(id="hold", study_id=job.study_id, **hold))
        asked = {"study_id": job.study_id, "job_id": job.id, "since": service.now(), "due_at": service.now()}
        connection.execute(insert(schema.fact_requests), asked)
    withdraw(service, job.id, "reason-marker", "clerk")
    runner.seal_acts()
    runner.seal_accesses()
    return job


def holding(service, markers):
    """The tables with any of these bytes in any column, deflated or not."""
    found = set()
    with service.database.reading() as connection:
        for name, table in metadata.tables.items():
            for value in (value for row in connection.execute(select(table)) for value in row):
                content = value if isinstance(value, bytes) else str(value).encode()
                with suppress(zlib.error):
                    content = zlib.decompress(content)
                found |= {name for marker in markers if marker in content}
    return found


def test_every_table_is_classed_as_erased_or_kept():
    assert sorted(table.name for table in (*erasure.ERASED_FROM, *erasure.KEPT)) == sorted(metadata.tables)
    assert not [table.name for table in erasure.KEPT if "study_id" in table.c]


def test_unless_confirmed_it_only_lists(service, run, misfiled):
    before = stored(service)
    assert "ACC-GONE\nWould erase 1 study" in run("erase", misfiled.id, "--reason", "x")
    for arguments in [(), CONFIRMED, (misfiled.id, "--confirm"), (misfiled.id, "--before", "2001-01-01")]:
        run("erase", *arguments, status=2)
    assert stored(service) == before


def test_a_withdrawn_study_leaves_every_table_and_nothing_else_does(service, run, misfiled):
    markers = (*MARKERS, misfiled.study_id.encode(), misfiled.submission.encode())
    events = sql(service, "SELECT count(*) FROM accesses")
    assert holding(service, markers) >= {
        "contents",
        "deliveries",
        "jobs",
        "records",
        "rejected_messages",
        "withdrawals",
    }
    run("erase", "--patient", "12345", "--study-id", "ACC-GONE", *CONFIRMED)
    assert holding(service, markers) == set()
    assert sql(service, "SELECT count(*) FROM findings WHERE record_number = 1") == 0
    assert holding(service, [b"ACC1"]) >= {"records", "contents", "analyses", "rejected_messages"}
    assert sql(service, "SELECT count(*) FROM accesses") == events + 2
    with pytest.raises(IntegrityError, match="append-only"), service.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM contents")


@pytest.mark.parametrize("setup", ["embedded"])
def test_the_bytes_leave_the_sqlite_files_while_the_service_has_them_open(service, run, misfiled):
    record = sql(service, "SELECT deflated FROM records WHERE number = 1")
    message = sql(service, "SELECT deflated FROM contents WHERE digest = :d", d=misfiled.submission)
    markers = [b"ACC-GONE", b"reason-marker", record[40:72], message[40:72]]

    def in_files():
        # Another process reads them, since closing a database's file would drop this one's locks on it.
        content = subprocess.check_output(["cat", *service.settings.data_dir.glob("sleepbounds.db*")])
        return [marker for marker in markers if marker in content]

    assert in_files() == markers
    run("erase", misfiled.id, *CONFIRMED)
    assert in_files() == []


@pytest.mark.parametrize("setup", ["cluster"])
def test_the_statement_that_is_printed_clears_postgresqls_files(service, run, misfiled):
    def in_files():
        with service.database.reading() as connection:
            connection.exec_driver_sql("CHECKPOINT")
        return sql(
            service,
            "SELECT count(*) FROM pg_class WHERE position('ACC-GONE'::bytea IN "
            "pg_read_binary_file(pg_relation_filepath(oid))) > 0",
        )

    with service.database.reading() as connection:
        connection.exec_driver_sql("ANALYZE")
    said = run("erase", misfiled.id, *CONFIRMED)
    assert in_files()
    with service.database.reading() as connection:
        connection.exec_driver_sql(re.search("VACUUM FULL .*;", said)[0])
    assert not in_files()


def test_all_else_works_afterwards(service, run, file, misfiled, new_settings, setup, tmp_path):
    checkpoint = run("audit", "checkpoint")
    run("erase", misfiled.id, *CONFIRMED)
    listed = "a withdrawn study (records 1, 3, 4), because: ticket 12"
    assert listed in run("audit", "verify", "--checkpoint", checkpoint)
    assert "was erased" in run("erase", misfiled.id, status=2)
    client, headers = create_app(service).test_client(), headers_for(service, scopes=Scope)
    for path in (
        "DiagnosticReport/{}",
        "DiagnosticReport/{}/$report",
        "Observation/{}-ahi",
        "Task/{}",
        "jobs/{}",
    ):
        assert issue_of(client.get(f"/fhir/{path.format(misfiled.id)}", headers=headers), 410)
    assert len(client.get("/fhir/DiagnosticReport", headers=headers).json["entry"]) == 1
    assert "1 analysis replayed: no difference" in run("audit", "replay")
    run("audit", "report")
    run("audit", "export", "12345", "--with-withdrawn", "-o", evidence := tmp_path / "evidence.json")
    assert [each["number"] for each in json.loads(evidence.read_text())["records"]] == [2]
    keys = service.settings.key_path.with_name("public-keys.pem")
    run("audit", "check", evidence, "--public-key", keys, "--checkpoint", checkpoint)
    run("backup", tmp_path / "backup")
    elsewhere = new_settings(setup)
    run("restore", tmp_path / "backup", **elsewhere)
    assert listed in run("audit", "verify", **elsewhere)


def test_a_name_means_the_withdrawn_study_and_not_the_one_filed_after_it(service, run, file, misfiled):
    assert file(oru(*figures(20), msh={10: "M5"}, obr={3: "ACC-GONE^LAB"}))
    run("erase", "--patient", "12345", "--study-id", "ACC-GONE", *CONFIRMED)
    assert (holding(service, [b"Mistaken"]), "analyses" in holding(service, [b"ACC-GONE"])) == (set(), True)


def test_by_date_it_keeps_what_is_under_seven_years_old_unless_told(service, run, file):
    recent = f"{date.today() - timedelta(days=7 * 365 - 3)}T22:00:00Z"
    for name, start in [
        ("OLD-1", "2010-03-01T22:00:00Z"),
        ("OLD-2", "2010-03-02T22:00:00Z"),
        ("NEW", recent),
    ]:
        file(counted_study(identifier=name, start=start))
    file(counted_study(identifier="UNDATED"))
    assert "under 7 years old" in run("erase", "--before", "2100-01-01", *CONFIRMED, status=2)
    assert "Erased 1 study" in run("erase", "--before", "2010-03-02", *CONFIRMED)
    assert (bool(holding(service, [b"OLD-1"])), bool(holding(service, [b"OLD-2"]))) == (False, True)
    assert "Erased 3 studies" in run("erase", "--before", "2100-01-01", "--allow-recent", *CONFIRMED)
    assert run("audit", "verify").count("erasure in record") == 2


def test_bytes_that_another_study_rests_on_stay(service, runner, run, file, misfiled):
    other = send(service, counted_study())
    sql(service, "UPDATE jobs SET fetched = :d WHERE id = :id", d=misfiled.submission, id=other.id)
    run("erase", misfiled.id, *CONFIRMED)
    assert holding(service, [b"Mistaken"]) == {"contents"}


def test_a_live_study_an_untold_withdrawal_and_a_broken_record_are_refused(service, run, file, misfiled):
    assert "not withdrawn" in run("erase", file(counted_study()).id, *CONFIRMED, status=2)
    sql(service, "UPDATE deliveries SET is_withdrawal = true, ended_at = NULL")
    assert "not reached the EHR" in run("erase", misfiled.id, *CONFIRMED, status=2)
    sql(service, "DELETE FROM deliveries")
    drop_guards(service)
    edit_record(service, 1, b"Mistaken", b"Someone")
    assert "record 1 is not erased" in run("erase", misfiled.id, *CONFIRMED, status=1)
    assert "withdrawals" in holding(service, MARKERS)


def test_an_erasure_cannot_hide_a_record_that_it_does_not_name(service, run, misfiled):
    run("erase", misfiled.id, *CONFIRMED)
    drop_guards(service)
    sql(
        service,
        "UPDATE records SET deflated = :nothing WHERE number = 2",
        "INSERT INTO erased_records (number, record_number) VALUES (2, 6)",
        "UPDATE records SET signature = :nothing WHERE number = 1",
        nothing=b"",
    )
    faults = run("audit", "verify", status=1)
    assert "record 2: its content is gone, and no sealed erasure names it" in faults
    assert "record 1: its signature is false" in faults


@pytest.mark.parametrize("setup", ["cluster"])
def test_the_services_own_role_cannot_erase(settings, service, run, misfiled):
    role = f"service_{misfiled.id}"
    sql(service, f"CREATE ROLE {role} LOGIN PASSWORD 'test'")
    upgrade(service.database, role)
    url = make_url(settings["SLEEPBOUNDS_DATABASE_URL"]).set(username=role, password="test")
    as_service = {"SLEEPBOUNDS_DATABASE_URL": url.render_as_string(hide_password=False)}
    assert "only the owner" in run("erase", misfiled.id, *CONFIRMED, status=2, **as_service)
    assert "records" in holding(service, MARKERS)


def test_no_row_hides_under_the_number_of_an_erased_record(service, run, misfiled):
    run("erase", misfiled.id, *CONFIRMED)
    sql(
        service,
        "INSERT INTO acts (kind, id, patient, other, caller, reason, acted_at, record_number) "
        "VALUES ('merge', 'm', 'Patient/p1', 'Patient/p2', 'x', 'x', '2020-01-01 00:00:00.000000', 1)",
    )
    assert "record 1: it has a row of acts that it never sealed" in run("audit", "verify", status=1)
