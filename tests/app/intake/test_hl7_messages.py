import json
import socket
from contextlib import closing
from unittest.mock import Mock

import pytest
from sqlalchemy import select

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.intake.hl7_messages import receive
from sleepbounds.errors import UnsoundError
from sleepbounds.store import metadata
from sleepbounds.store.work import jobs
from tests.support.hl7_messages import SLEEP, figures, obx, oru
from tests.support.service import row_counts, run_command, unsealed_chain

LOCAL = (obx("A1^AHI total", 13.5), obx(SLEEP, 6, "h"))
OTHER_PATIENT = {3: "999^^^HOSP^MR"}


def take(service, message):
    service.now.advance(1)
    return receive(service, message, "mllp:test", "127.0.0.1")


def job_of(service, answer):
    assert answer.code == "AA", answer
    with service.database.reading() as connection:
        return jobs.find(connection, answer.text.removeprefix("stored as Task/"))


def rows(service, table):
    with service.database.reading() as connection:
        return connection.execute(select(metadata.tables[table])).all()


@pytest.fixture
def mapped(settings, tmp_path):
    """The settings, once the local code is mapped."""
    (tmp_path / "site.toml").write_text('codes.A1 = "ahi"')
    return settings | {"SLEEPBOUNDS_HL7_SITE": str(tmp_path / "site.toml")}


def test_a_resend_is_the_same_job_and_a_correction_is_the_next_revision(service):
    early = job_of(service, take(service, oru(obr={25: "P"})))
    first = job_of(service, take(service, oru()))
    again = job_of(service, take(service, oru(msh={7: "20260303000000", 10: "M2"})))
    corrected = job_of(service, take(service, oru(*figures(20, "C"), obr={25: "C"})))
    assert (early.preliminary, first.preliminary, again.id) == (True, False, first.id)
    assert (corrected.revision, corrected.study_id) == (3, first.study_id)
    assert {(row.caller, row.address, row.outcome) for row in rows(service, "accesses")} == {
        ("mllp:test", "127.0.0.1", "0")
    }


@pytest.mark.parametrize("message", [oru(msh={11: "T"}), oru(msh={11: "D"}), oru(*figures(status="X"))])
@pytest.mark.parametrize("setup", ["embedded"])
def test_a_test_message_or_one_with_no_result_is_accepted_and_leaves_no_study(service, message):
    assert take(service, message).code == "AA"
    assert [row_counts(service)[table] for table in ("jobs", "studies", "contents")] == [0, 0, 0]


def test_a_test_message_is_checked_and_cannot_withdraw_a_real_study(service):
    take(service, oru())
    assert take(service, oru(*LOCAL, msh={11: "T"})).code == "AE"
    assert take(service, oru(msh={11: "T"}, obr={25: "X"})).code == "AA"
    assert row_counts(service)["withdrawals"] == 0


def test_a_result_under_the_wrong_patient_is_withdrawn_and_filed_again(service, runner):
    runner.run(job_of(service, take(service, oru())).id)
    right, wrong = oru(pid=OTHER_PATIENT), oru(*figures(status="W"), obr={25: "C"})
    assert take(service, right).fault.value[0] == "205"
    assert take(service, oru(pid=OTHER_PATIENT, obr={25: "X"})).fault.value[0] == "205"
    assert take(service, wrong).text.startswith("withdrawn as")
    assert job_of(service, take(service, right)).revision == 1
    assert take(service, wrong).code == "AA"
    (withdrawal,) = rows(service, "withdrawals")
    assert withdrawal.patient.endswith("HOSP|12345")
    assert [row.patient[-3:] for row in rows(service, "studies") if not row.retired_at] == ["999"]


@pytest.mark.parametrize("accession", ["", "A\\F\\1"])
@pytest.mark.parametrize("setup", ["embedded"])
def test_a_withdrawal_finds_its_study_unless_that_was_issued_later(service, accession):
    take(service, oru(obr={3: accession, 22: "202603021200-0500"}))
    for issued, withdrawn in (("202603021100-0500", 0), ("202603021300-0500", 1)):
        assert take(service, oru(obr={3: accession, 22: issued, 25: "X"})).code == "AA"
        assert row_counts(service)["withdrawals"] == withdrawn


def test_a_rejected_message_is_kept_once_and_analysed_under_the_settings_of_its_retry(
    service, runner, settings, mapped
):
    assert [take(service, oru(*LOCAL)).code for _ in range(2)] == ["AE", "AE"]
    kept = json.loads(run_command(settings, "rejected", "list", "--format", "json").stdout)
    assert (kept["control_id"], kept["caller"]) == ("M1", "mllp:test")
    assert "segment 5, OBX-3: unknown code" in run_command(settings, "rejected", "list").stdout
    assert kept["id"] in run_command(settings, "rejected").stdout
    assert run_command(settings, "rejected", "show", kept["id"]).stdout_bytes == oru(*LOCAL).replace(
        b"\r", b"\n"
    )
    assert run_command(settings, "rejected", "retry", kept["id"]).exit_code == 2

    retried = run_command(mapped, "rejected", "retry", "--all")
    assert (retried.exit_code, row_counts(service)["rejected_messages"]) == (0, 0)
    # This worker has no site file of its own, so the codes come from the job's basis.
    runner.run(retried.stdout.strip().rpartition("/")[2])
    (record,) = unsealed_chain(service)
    assert json.loads(bytes(record.entry.result))["indices"]["ahi"]["events"] == 81


@pytest.mark.parametrize(
    ("later", "revived"), [(oru(obr={25: "X"}), 0), (oru(*figures(20)), 0), (oru(msh={11: "T"}), 1)]
)
@pytest.mark.parametrize("setup", ["embedded"])
def test_a_retry_never_undoes_a_later_correction_or_withdrawal(service, mapped, later, revived):
    take(service, oru(*LOCAL))
    take(service, later)
    before, (kept,) = row_counts(service)["jobs"], rows(service, "rejected_messages")
    assert run_command(mapped, "rejected", "retry", kept.id).exit_code == (0 if revived else 2)
    assert row_counts(service)["jobs"] == before + revived


@pytest.mark.parametrize("setup", ["embedded"])
def test_rejected_messages_are_retried_in_the_order_in_which_they_came(service, mapped):
    for ahi in (13.5, 20, 30):
        take(service, oru(obx("A1^AHI total", ahi), LOCAL[1]))
    ids = [row.id for row in sorted(rows(service, "rejected_messages"), key=lambda row: row.received_at)]
    lines = run_command(mapped, "rejected", "retry", "--all").stdout.splitlines()
    assert [line.partition(":")[0] for line in lines] == ids
    assert sorted(row.revision for row in rows(service, "jobs")) == [1, 2, 3]


def test_any_bytes_are_kept_and_can_be_discarded(service, settings):
    broken = (b"", b"\0\xff", oru(msh={9: "ADT", 10: "a\0b"}), oru(pid={3: "1\0"}), oru(obx("x\0 apnea", 1)))
    assert {take(service, each).code for each in broken} == {"AE"}
    ids = [row.id for row in rows(service, "rejected_messages")]
    assert len(ids) == len(broken)
    assert run_command(settings, "rejected", "discard", *ids).exit_code == 0
    assert "no rejected message has the id" in run_command(settings, "rejected", "show", ids[0]).stderr


@pytest.mark.parametrize("setup", ["embedded"])
def test_with_no_room_the_sender_is_asked_to_try_again(settings, request):
    settings["SLEEPBOUNDS_MAX_BACKLOG"] = "1"
    service = request.getfixturevalue("service")
    messages = (oru(), oru(obr={3: "ACC2"}), oru(), oru(*LOCAL), oru(*LOCAL, obr={3: "ACC2"}))
    assert [take(service, each).code for each in messages] == ["AA", "AR", "AA", "AE", "AR"]


def test_with_the_database_down_the_sender_is_asked_to_try_again():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"postgresql://nobody@127.0.0.1:{unused.getsockname()[1]}/none"
        with closing(Service.open(ServiceSettings(database_url=url))) as service:
            assert [receive(service, each, "mllp:test").code for each in (oru(), oru(*LOCAL))] == ["AR", "AR"]


def test_a_late_resend_undoes_neither_a_correction_nor_a_new_study_under_the_freed_number(service):
    first, recall = oru(), oru(msh={10: "M3"}, obr={25: "X"})
    original = job_of(service, take(service, first))
    take(service, oru(*figures(20, "C"), msh={10: "M2"}, obr={25: "C"}))
    assert job_of(service, take(service, first)).id == original.id
    for message in (recall, oru(*figures(30), msh={10: "M4"}), recall):
        assert take(service, message).code == "AA"
    assert [row_counts(service)[table] for table in ("jobs", "withdrawals")] == [3, 1]


def test_a_withdrawal_is_held_against_the_current_result_and_not_the_last_to_arrive(service):
    take(service, oru(obr={22: "20260310120000-0500"}))
    take(service, oru(*figures(20), obr={22: "20260305120000-0500"}))
    assert "issued later" in take(service, oru(obr={22: "20260307120000-0500", 25: "X"})).text
    assert row_counts(service)["withdrawals"] == 0


def test_a_resend_names_its_task_even_if_a_stricter_reader_would_refuse_it(service, monkeypatch):
    first = job_of(service, take(service, oru()))
    monkeypatch.setattr(
        "sleepbounds.app.intake.hl7_messages.read_report", Mock(side_effect=UnsoundError("new"))
    )
    assert job_of(service, take(service, oru())).id == first.id
