import json
from importlib.resources import files
from unittest.mock import Mock

import pytest

from sleepbounds.app.auditing import replay as replaying
from sleepbounds.errors import UnsoundError
from sleepbounds.record.differences import differences
from tests.support.bundles import encoded
from tests.support.needs import real_data
from tests.support.real_nights import NIGHT_FILES
from tests.support.service import counted_study, run_command, send, stored
from tests.support.tampering import drop_guards, edit_content, edit_record, sql

pytestmark = pytest.mark.parametrize("setup", ["embedded"])

SITE_RULE = (
    files("sleepbounds.rules").joinpath("shipped/osa-adult.toml").read_text().replace("osa-adult", "payer")
)


@pytest.fixture
def rule_file(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/payer.toml").write_text(SITE_RULE)
    return tmp_path / "rules/payer.toml"


@pytest.fixture
def jobs(service, runner):
    """AHIs of 13.5, which cannot be told from 15, and of 50."""
    sent = [send(service, counted_study(events, identifier=str(events))) for events in (81, 300)]
    for job in sent:
        runner.run(job.id)
    return sent


def replay(settings, *arguments):
    return run_command(settings, "audit", "replay", *arguments)


def test_counts_and_verdicts_must_be_equal_and_other_numbers_close(setup):
    sealed = {"n": 81, "x": [13.5, 2.0], "ok": True, "gone": 1}
    replayed = {"n": 82, "x": [13.5 + 1e-11, 2.0 + 1e-7, 3.0], "ok": 1}
    assert [each.path for each in differences(sealed, replayed, "")] == [
        ".n",
        ".x[1]",
        ".x[2]",
        ".ok",
        ".gone",
    ]


def test_every_difference_in_the_result_and_in_the_bundle_is_listed(settings, service, jobs):
    assert replay(settings).stdout == "2 analyses replayed: no difference.\n"
    drop_guards(service)
    edit_record(service, 1, b'"events":81', b'"events":91')
    edit_record(service, 1, b'"valueInteger":81', b'"valueInteger":92')
    result = replay(settings, "--format", "json")
    (line,) = map(json.loads, result.stdout.splitlines())
    found = {(each["path"].split(".")[1], each["stored"], each["replayed"]) for each in line["changes"]}
    assert (result.exit_code, line["report"]) == (1, jobs[0].id)
    assert {("indices", 91, 81), ("Observation-ahi", 92, 81)} <= found
    assert replay(settings, jobs[1].id).exit_code == 0
    assert replay(settings, "0" * 32).exit_code == 2


def test_a_newer_method_version_explains_a_difference_and_an_older_one_does_not(
    settings, service, jobs, monkeypatch
):
    drop_guards(service)
    edit_record(service, 1, b'"events":81', b'"events":91')
    monkeypatch.setattr(replaying, "METHOD_VERSION", "10")
    result = replay(settings)
    assert (result.exit_code, "91 -> 81, explained by method version 10" in result.stdout) == (0, True)
    monkeypatch.setattr(replaying, "METHOD_VERSION", "0")
    assert replay(settings).exit_code == 1


def test_another_release_explains_wording_and_nothing_else(settings, service, jobs, monkeypatch):
    monkeypatch.setattr(replaying, "software_version", lambda: "99")
    drop_guards(service)
    edit_record(service, 1, b'"conclusion":"', b'"conclusion":"Once, ')
    assert "explained by the wording of release 99" in replay(settings).stdout
    edit_record(service, 1, b'"inclusive":"eligible"', b'"inclusive":"not-eligible"')
    assert replay(settings).exit_code == 1


def test_damage_is_reported_and_the_rest_is_still_replayed(settings, service, jobs):
    drop_guards(service)
    edit_content(service, jobs[0].submission, b"81", b"91")
    sql(service, "UPDATE records SET deflated = 'text' WHERE number = 2")
    result = replay(settings)
    assert (result.exit_code, result.stdout.count("cannot be made again")) == (1, 2)


def test_a_what_if_lists_the_verdicts_that_would_change_and_writes_nothing(settings, service, jobs):
    before = stored(service)
    result = replay(settings, "--policy", "inclusive", "--rule", "osa-adult")
    assert result.exit_code == 0
    assert f'{jobs[0].id}: osa-adult: "needs-information" -> "eligible"' in result.stdout
    assert result.stdout.endswith("2 analyses replayed: 1 would get another verdict.\n")
    assert stored(service) == before


def test_what_an_interrupted_replay_printed_is_in_the_access_log(settings, service, jobs, monkeypatch):
    monkeypatch.setattr(
        "sleepbounds.cli.render.progress.Progress.advance", Mock(side_effect=KeyboardInterrupt)
    )
    assert jobs[0].id in replay(settings, "--policy", "inclusive", "--rule", "osa-adult").stdout
    assert (
        sql(service, "SELECT what FROM accesses WHERE call = 'audit replay'")
        == f"DiagnosticReport/{jobs[0].id}"
    )


def test_an_edited_rule_file_changes_a_what_if_and_no_replay(settings, rule_file, tmp_path):
    settings |= {"SLEEPBOUNDS_RULES_DIR": str(rule_file.parent)}
    (tmp_path / "a.json").write_bytes(encoded(counted_study(300)))
    run_command(settings, "import", str(tmp_path / "a.json"))
    rule_file.write_text(SITE_RULE.replace("at_least = 15", "at_least = 100"))
    assert replay(settings).stdout == "1 analysis replayed: no difference.\n"
    assert 'payer: "eligible" -> "needs-information"' in replay(settings, "--rule", "payer").stdout


@real_data
def test_real_nights_replay_with_no_difference_after_a_rule_file_is_edited(settings, rule_file, tmp_path):
    settings |= {"SLEEPBOUNDS_RULES_DIR": str(rule_file.parent)}
    nights = [line for path in NIGHT_FILES for line in path.read_text().splitlines()][::12]
    (tmp_path / "nights.jsonl").write_text("\n".join(nights))
    assert run_command(settings, "import", str(tmp_path / "nights.jsonl")).exit_code == 0
    rule_file.write_text(SITE_RULE.replace("at_least = 15", "at_least = 100"))
    assert replay(settings).stdout == f"{len(nights)} analyses replayed: no difference.\n"


def test_changed_counts_and_verdicts_are_listed_apart_from_other_differences(
    settings, service, jobs, monkeypatch
):
    drop_guards(service)
    edit_record(service, 1, b'"events":81', b'"events":91')
    edit_record(service, 2, b'"conclusion":"', b'"conclusion":"Once, ')
    monkeypatch.setattr(replaying, "METHOD_VERSION", "10")
    result = replay(settings)
    _, apart = result.stdout.split("Counts and verdicts that changed, in 1 analysis:")
    assert (result.exit_code, "result.indices.ahi.events: 91 -> 81" in apart, "Once" in apart) == (
        0,
        True,
        False,
    )
    lines = map(json.loads, replay(settings, "--format", "json").stdout.splitlines())
    assert [any(each["decisive"] for each in line["changes"]) for line in lines] == [True, False]


def test_a_submission_that_only_a_later_method_refuses_is_explained(settings, jobs, monkeypatch):
    monkeypatch.setattr("sleepbounds.ingest.reading.assemble", Mock(side_effect=UnsoundError("stricter")))
    assert replay(settings).exit_code == 1
    monkeypatch.setattr(replaying, "METHOD_VERSION", "10")
    result = replay(settings)
    assert (result.exit_code, "now refused: stricter" in result.stdout) == (0, True)
