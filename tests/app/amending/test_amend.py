"""Amendments, as a lab makes them: OBX-11 `U` makes a preliminary result final without resending it."""

import json

import msgspec
import pytest

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending.amend import Amendment, amend
from sleepbounds.fhir.submission.supplement import MadeFinal
from sleepbounds.record.access import Interaction
from tests.app.intake.test_hl7_messages import OTHER_PATIENT, job_of, rows, take
from tests.support.hl7_messages import AHI, SLEEP, figures, obx, oru
from tests.support.service import report_of, row_counts, run_command, unsealed_chain

UNCHANGED = (obx(AHI, "", status="U"), obx(SLEEP, "", status="U"))
PRELIMINARY = oru(*figures(status="P"), obr={22: "202603020900-0500", 25: "P"})
MAKE_FINAL = oru(*UNCHANGED, msh={10: "M2"}, obr={22: "202603031000-0500"})


@pytest.fixture
def delivering(settings):
    settings["SLEEPBOUNDS_EHR_MLLP_URL"] = "mllp://127.0.0.1:1"  # no courier runs, so nothing is sent


@pytest.mark.usefixtures("delivering")
def test_a_result_made_final_is_sealed_delivered_and_replayed(service, runner, settings):
    runner.run(job_of(service, take(service, PRELIMINARY)).id)
    assert row_counts(service)["deliveries"] == 0
    task = take(service, MAKE_FINAL).text.removeprefix("made final as ")
    runner.run(task.removeprefix("Task/"))

    first, second = (record.entry for record in unsealed_chain(service))
    reports = [report_of(json.loads(bytes(each.bundle))) for each in (first, second)]
    assert [each["status"] for each in reports] == ["preliminary", "final"]
    assert (second.submission, second.issued.timestamp() - first.issued.timestamp()) == (
        first.submission,
        25 * 3600,
    )
    before, after = (json.loads(bytes(each.result)) for each in (first, second))
    assert after["indices"]["ahi"]["events"] == 81
    assert after["ledger"] == before["ledger"]
    assert row_counts(service)["deliveries"] == 1
    assert [row.what for row in rows(service, "accesses")].count(task) == 1
    for command in ("verify", "replay"):
        assert run_command(settings, "audit", command).exit_code == 0


def test_no_resend_makes_a_further_revision(service):
    take(service, PRELIMINARY)
    task = take(service, MAKE_FINAL).text.rpartition(" ")[2]
    for message in (MAKE_FINAL, PRELIMINARY):
        for resent in (message, message.replace(b"|M", b"|N", 1) + b"ZXX|1\r"):
            assert take(service, resent).text.endswith(task)
    assert row_counts(service)["jobs"] == 2


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_late_resend_does_not_make_a_newer_scoring_final(service):
    for message in (oru(obr={25: "P"}), oru(*UNCHANGED), oru(*figures(20), obr={25: "P"}), oru(*UNCHANGED)):
        assert take(service, message).code == "AA"
    jobs = sorted(rows(service, "jobs"), key=lambda row: row.revision)
    assert [row.preliminary for row in jobs] == [True, False, True]


@pytest.mark.parametrize(
    ("earlier", "message", "code", "words"),
    [
        ([], MAKE_FINAL, "AE", "nothing to make final"),
        ([PRELIMINARY, oru(obr={25: "X"})], MAKE_FINAL, "AE", "nothing to make final"),
        ([PRELIMINARY], oru(*UNCHANGED, pid=OTHER_PATIENT), "AE", "filed under another patient"),
        ([PRELIMINARY, oru(*figures("2,5"), obr={25: "P"})], MAKE_FINAL, "AE", "was rejected"),
        ([PRELIMINARY], oru(*UNCHANGED, obr={22: "202603020800-0500"}), "AA", "issued later"),
        ([PRELIMINARY], oru(*UNCHANGED, obr={25: "P"}), "AA", "still preliminary"),
        ([PRELIMINARY], oru(*UNCHANGED, msh={11: "T"}), "AA", "test message"),
        ([oru()], MAKE_FINAL, "AA", "already final"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("setup", ["embedded"])
def test_the_answer_says_why_nothing_was_made_final(service, earlier, message, code, words):
    for each in earlier:
        take(service, each)
    before, answer = row_counts(service)["jobs"], take(service, message)
    assert (answer.code, row_counts(service)["jobs"]) == (code, before)
    assert words in answer.text


@pytest.mark.parametrize("setup", ["embedded"])
def test_with_its_values_it_is_a_final_result(service):
    assert not job_of(service, take(service, oru(*figures(status="U")))).preliminary


@pytest.mark.parametrize("setup", ["embedded"])
def test_an_amendment_is_made_to_a_revision_that_came_meanwhile(service):
    first, later = job_of(service, take(service, PRELIMINARY)), []

    def change(_, supplement):
        if not later:
            later.append(job_of(service, take(service, oru(*figures(20), obr={25: "P"}))))
        return msgspec.structs.replace(supplement, made_final=MadeFinal())

    job, _ = amend(service, first.study_id, Amendment("r1", change), Access("me", "test", Interaction.UPDATE))
    assert (job.revision, job.submission) == (3, later[0].submission)
