"""New rules on stored studies: `reevaluate`, a what-if on a day, and the card for an order."""

import csv
from importlib.resources import files

import pytest

from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.ingest.basis import load_basis
from sleepbounds.web import create_app
from tests.released.frozen import Frozen
from tests.support.bundles import bundle, count, epworth, sleep_time, study
from tests.support.service import counted_study, headers_for, run_command, send, stored
from tests.web.routes.test_cds import CPAP, ORDERS, call

RULE = files("sleepbounds.rules").joinpath("shipped/osa-adult.toml").read_text()


@pytest.fixture
def analyse(service, runner):
    def run(apneas, accession, patient="p1", options=None, **header):
        header = {"identifier": accession, "complete": True, "rule": "4-percent"} | header
        facts = (study(**header), sleep_time(6), count("obstructive-apnea", apneas), epworth(4))
        job = send(
            service, bundle(*facts, count("hypopnea", 0), patient=f"Patient/{patient}"), **options or {}
        )
        runner.run(job.id)
        return job

    return run


@pytest.fixture
def stricter(settings, tmp_path):
    """From a day on, an AHI of 40 is needed in place of 15. The studies are of 1 March 2026."""

    def write(day):
        version = f'version = "2"\nin_force_from = {day}\nreplaces = ["1"]'
        text = RULE.replace("at_least = 15", "at_least = 40").replace('version = "1"', version)
        (tmp_path / "osa.toml").write_text(text)
        settings["SLEEPBOUNDS_RULES_DIR"] = str(tmp_path)

    return write


def listed(settings, *arguments, status=0):
    result = run_command(settings, "reevaluate", "--format", "csv", *arguments)
    assert result.exit_code == status, result.output
    return [list(row.values())[:6] for row in csv.DictReader(result.stdout.splitlines())]


def test_changes_are_listed_and_made_only_when_asked(service, settings, runner, analyse, stricter):
    flipped, _ = analyse(150, "=A1"), analyse(500, "A2", "p2")
    stricter("2026-01-01")
    before, flip = (
        stored(service),
        ["Patient/p1", "'=A1", "2026-03-01", "osa-adult", "eligible", "not-eligible"],
    )
    for choice in (
        [],
        ["--patient", "p1"],
        ["--accession", "=A1"],
        ["--rule", "osa-adult"],
        ["--to", "2026-03-01"],
    ):
        assert listed(settings, *choice) == [flip]
    for choice in (["--patient", "p2"], ["--rule", "plmd"], ["--from", "2026-03-02"], ["--waiting"]):
        assert listed(settings, *choice, "--apply") == []
    for wrong in (["--apply"], ["--patient", "p9"], ["--accession", "A9"], ["--rule", "none"]):
        assert run_command(settings, "reevaluate", *wrong).exit_code == 2
    assert stored(service) == before

    made = run_command(settings, "reevaluate", "--all", "--apply").stdout.split()[-1]
    runner.run(made)
    assert stored_report(service, flipped.id).current_id == made
    assert stored_report(service, made).result.decisions["osa-adult"].verdict == "not-eligible"
    assert listed(settings, "--all", "--apply") == []
    assert run_command(settings, "audit", "replay").exit_code == 0


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_study_gains_a_rule_that_it_was_sent_without(settings, analyse):
    analyse(150, "A1", options={"rule": "plmd"})
    (row,) = listed(settings, "--rule", "osa-adult", "--apply")
    assert row[3:] == ["osa-adult", "not analysed", "eligible"]
    assert listed(settings, "--rule", "osa-adult") == []


@pytest.mark.parametrize("setup", ["embedded"])
def test_studies_of_the_first_release_are_reevaluated(new_settings, stricter, settings, setup):
    site = Frozen("format_1", setup).copy_into(new_settings(setup))
    stricter("2000-01-01")
    own = site.settings | {"SLEEPBOUNDS_RULES_DIR": settings["SLEEPBOUNDS_RULES_DIR"]}
    assert run_command(own, "keys", "replace").exit_code == 0
    # The store's HL7 site file is not set here, so its two messages name their patients otherwise.
    expected = listed(own, status=1)
    left = [row for row in expected if row[3] == "not evaluated"]
    assert ["another patient key" in row[5] for row in left] == [True, True]
    assert ["osa-adult", "eligible"] in [row[3:5] for row in expected]
    assert listed(own, "--all", "--apply", status=1) == expected
    assert listed(own, status=1) == left
    assert run_command(own, "audit", "verify").exit_code == 0


@pytest.mark.parametrize("setup", ["embedded"])
def test_a_what_if_applies_the_rule_of_a_day_to_earlier_studies(settings, analyse, stricter):
    analyse(150, "A1")
    stricter("2026-04-01")

    def flips(*arguments):
        return "not-eligible" in run_command(settings, "audit", "replay", *arguments).stdout

    assert [flips("--rule", "osa-adult"), flips("--on", "2026-03-31")] == [False, False]
    assert [flips("--on", "2026-04-01"), flips("--rule", "osa-adult", "--on", "2026-04-01")] == [True, True]


def test_an_order_is_judged_by_the_rule_of_its_day_and_the_last_final_scoring(
    service, settings, analyse, stricter, monkeypatch
):
    analyse(150, "A1")
    analyse(500, "A1", status="preliminary")
    stricter("2026-04-01")
    monkeypatch.setenv("SLEEPBOUNDS_CDS_COVERAGE_RULE", "osa-adult")
    vars(service)["basis"] = load_basis(settings)
    client, headers = create_app(service).test_client(), headers_for(service)

    def cards(**order):
        answer = client.post(ORDERS, json=call(ORDERS, order=CPAP | order), headers=headers)
        return [card["summary"].rpartition("2026-03-01 ")[2] for card in answer.json["cards"]]

    assert cards(authoredOn="2026-03-31T23:00:00-05:00") == []
    assert cards() == cards(authoredOn="2026-04-01") == ["does not meet the criteria"]


def test_a_full_backlog_is_worked_off_or_else_the_lack_of_workers_is_named(
    service, settings, setup, analyse, stricter
):
    analyse(150, "A1")
    send(service, counted_study())
    stricter("2026-01-01")
    settings["SLEEPBOUNDS_MAX_BACKLOG"] = "1"
    [row] = listed(settings, "--accession", "A1", "--apply", status=int(setup == "cluster"))
    assert ("no worker is running" if setup == "cluster" else "not-eligible") in row[5]
