"""In six hours, 3 events are clear of 5, 81 and 96 cannot be told from 15, and 300 are clear of it."""

import csv
import json
from datetime import UTC, datetime
from importlib.resources import files

import pytest

from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.auth import Scope
from sleepbounds.store.search import verdicts
from sleepbounds.web import create_app
from tests.support.service import counted_study, headers_for, issue_of, run_command, send
from tests.support.tampering import sql

embedded_only = pytest.mark.parametrize("setup", ["embedded"])

DAY = 86400
MARCH = "2026-03-01T22:00:00-05:00"


@pytest.fixture
def store(service, runner):
    """Seals a study, at first on 2026-04-01."""

    def seal(events, identifier, start=MARCH, options=None, **details):
        details.setdefault("patient", "p")
        job = send(
            service, counted_study(events, identifier=identifier, start=start, **details), **options or {}
        )
        runner.run(job.id)
        return job

    return seal


def report(settings, *arguments):
    return json.loads(run_command(settings, "audit", "report", "--format", "json", *arguments).stdout)


@pytest.fixture
def judged(settings, tmp_path):
    """Gives each listed row by its line."""

    def judge(*rows, header="study,patient,date,rule,decision", arguments=("--policy", "standard")):
        (tmp_path / "decisions.csv").write_text("\n".join([header, *rows, ""]))
        found = report(settings, "--decisions", str(tmp_path / "decisions.csv"), *arguments)["decisions"]
        assert found["decisions"] == len(rows)
        return {each["line"]: each for each in found["listed"]}

    return judge


def findings(listed):
    return {line: each["findings"] for line, each in listed.items()}


def test_the_table_counts_each_current_study_of_the_period_once(settings, service, store, monkeypatch):
    monkeypatch.setattr(verdicts, "PAGE", 1)
    for events, identifier in [(300, "a"), (81, "a"), (96, "b"), (300, "c"), (3, "d")]:
        store(events, identifier)
    withdraw(service, store(81, "withdrawn").id, "wrong patient", "clerk")
    store(81, "the next day", start="2026-03-02T00:30:00-05:00")
    store(81, "undated", start=None)
    store(81, "preliminary", status="preliminary")
    store(81, "other rule", options={"rule": "hgns"})
    found = report(settings, "--from", "2026-03-01", "--to", "2026-03-01")
    assert {name: row["count"] for name, row in found["table"].items()} == {
        "studies": 4,
        "eligible": 2,
        "uncertain": 2,
        "uncertain_below": 1,
        "uncertain_above": 1,
        "eligible_inclusive": 3,
        "eligible_exclusive": 1,
    }
    assert found["left_out"] == {"undated": 1, "preliminary": 1, "not_analysed": 1, "not_applicable": 0}
    assert [(case["study"], case["value"]) for case in found["cases"]] == [("a", 13.5), ("b", 16)]
    assert len(report(settings)["cases"]) == 4
    assert run_command(settings, "audit", "report", "--rule", "nonsense").exit_code == 2


def test_unsupported_uncertain_and_unmatched_rows_are_listed(store, judged):
    for events, identifier in [(3, "low"), (81, "near"), (300, "high")]:
        store(events, identifier, patient=identifier)
    listed = judged(
        "high,,2026-04-02,osa-adult,approved",
        "low,,2026-04-02,osa-adult,denied",
        "low,,2026-04-02,osa-adult,approved",
        ",high,2026-04-02,OSA-Adult,Denied",
        "near,Patient/near,2026-04-02,,denied",
        "nothing,,2026-04-02,osa-adult,denied",
        "low,high,2026-04-02,osa-adult,denied",
        "high,,2026-02-28,osa-adult,approved",
        "high,,2026-04-02,no-rule,approved",
    )
    unmatched = dict.fromkeys(range(7, 11), ["unmatched"])  # noqa: RUF024
    assert findings(listed) == {4: ["unsupported"], 5: ["unsupported"], 6: ["uncertain-denial"], **unmatched}
    by_own_policy = judged("near,,2026-04-02,osa-adult,denied", arguments=())
    assert findings(by_own_policy) == {2: ["uncertain-denial"]}
    inclusive = judged("near,,2026-04-02,osa-adult,denied", arguments=("--policy", "inclusive"))
    assert findings(inclusive) == {2: ["unsupported", "uncertain-denial"]}


@embedded_only
def test_a_later_correction_study_or_withdrawal_is_no_hindsight(service, store, judged):
    first = store(3, "s", patient="p")
    service.now.advance(10 * DAY)
    store(300, "s", patient="p")
    store(300, "later", start="2026-04-09T22:00:00Z", patient="p")
    service.now.advance(10 * DAY)
    withdraw(service, first.id, "wrong patient", "clerk")
    listed = judged(
        "s,,2026-04-10,,denied",
        ",p,2026-04-05,,denied",
        "s,,2026-04-11,,denied",
        "s,,2026-04-21,,approved",
    )
    assert findings(listed) == {4: ["unsupported"], 5: ["unmatched"]}
    assert (listed[4]["case"]["revision"], listed[4]["notes"]) == (2, ["withdrawn since"])


@embedded_only
@pytest.mark.parametrize(
    ("offset", "zone", "hour", "day"),
    [
        ("-05:00", None, 2, 10),
        ("+09:00", None, 16, 12),
        ("Z", None, 2, 11),
        ("Z", "America/New_York", 2, 10),
        ("-05:00", "America/New_York", 4.5, 11),  # summer time has begun since the study
    ],
)
def test_a_decisions_day_ends_in_the_labs_zone(
    settings, service, store, judged, tmp_path, offset, zone, hour, day
):
    """A correction, a withdrawal and a rescoring come at `hour` UTC on 11 April, the lab's `day`."""
    start = f"2026-03-01T22:00:00{offset}"
    store(3, "corrected", start)
    gone = store(3, "withdrawn", start)
    service.now.advance((datetime(2026, 4, 11, tzinfo=UTC) - service.now()).total_seconds() + hour * 3600)
    store(300, "corrected", start)
    withdraw(service, gone.id, "wrong patient", "clerk")
    issued = service.now().isoformat()
    service.now.advance(10 * DAY)
    store(3, "rescored", start, issued="2026-03-03T09:00:00Z")
    store(300, "rescored", start, issued=issued)
    if zone:
        (tmp_path / "site.toml").write_text(f'time_zone = "{zone}"')
        settings["SLEEPBOUNDS_HL7_SITE"] = str(tmp_path / "site.toml")
    names = ("corrected", "withdrawn", "rescored")
    listed = judged(*(f"{name},,2026-04-{on:02},,denied" for on in (day - 1, day) for name in names))
    assert findings(listed) == {5: ["unsupported"], 6: ["unmatched"], 7: ["unsupported"]}


@embedded_only
def test_a_study_loaded_later_is_judged_by_the_labs_own_dates(store, judged):
    store(3, "s", issued="2026-03-03T09:00:00Z")
    store(300, "s", issued="2026-03-20T09:00:00Z")
    store(3, "unissued")
    store(300, "unissued")
    days = ("s,,2026-03-02", "s,,2026-03-10", "s,,2026-03-25", "unissued,,2026-03-25")
    listed = judged(*(f"{day},,denied" for day in days))
    assert findings(listed) == {2: ["unmatched"], 4: ["unsupported"]}
    assert listed[4]["reconstructed"]


@embedded_only
def test_each_decision_gets_the_rule_of_its_own_date_and_no_edit_of_it(settings, judged, tmp_path):
    rule = (
        files("sleepbounds.rules")
        .joinpath("shipped/osa-adult.toml")
        .read_text()
        .replace("osa-adult", "payer")
    )
    stricter, folder = rule.replace("at_least = 15", "at_least = 100"), tmp_path / "rules"
    folder.mkdir()
    settings["SLEEPBOUNDS_RULES_DIR"] = str(folder)
    (folder / "1.toml").write_text(rule)
    (tmp_path / "s.json").write_text(json.dumps(counted_study(300, identifier="s", start=MARCH)))
    run_command(settings, "import", str(tmp_path / "s.json"))
    (folder / "1.toml").write_text(stricter)
    second = 'version = "2"\nin_force_from = 2026-06-01\nreplaces = ["1"]'
    (folder / "2.toml").write_text(stricter.replace('version = "1"', second))
    listed = judged("s,,2026-05-31,payer,approved", "s,,2026-06-01,payer,approved")
    assert (findings(listed), listed[3]["case"]["rule_version"]) == ({3: ["unsupported"]}, "2")


@embedded_only
def test_a_sheet_as_people_save_it_is_read_and_no_cell_comes_back_as_a_formula(settings, store, tmp_path):
    store(81, "=1+1")
    sheet = "Denials 2026\n\nAccession No.;Decision Date;Outcome\n=1+1;14/04/2026;DENIED\n;;\n"
    sheet += "@x;02/04/2026;Approved\ny;02/04/2026;pending\nz;02/04/2026;denied;;surplus\n"
    (tmp_path / "d.csv").write_text(sheet, "utf-16")
    arguments = ("audit", "report", "--decisions", str(tmp_path / "d.csv"))
    result = run_command(settings, *arguments, "--format", "csv")
    rows = {row["section"]: row for row in csv.DictReader(result.stdout.splitlines())}
    assert [rows[name]["study"] for name in ("uncertain-denial", "depends-on-policy")] == ["'=1+1"] * 2
    assert (rows["unmatched"]["study"], rows["unmatched"]["decided_on"]) == ("'@x", "2026-04-02")
    assert (result.exit_code, "line 7" in result.stderr, "line 8" in result.stderr) == (2, True, True)
    assert "Denials that were statistically uncertain: 1" in run_command(settings, *arguments).stdout


@embedded_only
def test_over_http_it_needs_the_audit_scope_and_logs_each_patient_that_it_names(settings, service, store):
    store(81, "near", patient="near")
    client, auditor = create_app(service).test_client(), headers_for(service, "auditor", [Scope.AUDIT])
    for path in ("report", "checkpoint", "evidence?patient=Patient/near"):
        issue_of(client.get(f"/audit/{path}", headers=headers_for(service, path[:6])), 403)
        assert client.get(f"/audit/{path}", headers=auditor).data
    logged = "SELECT count(*) FROM accesses WHERE caller = 'auditor' AND patient = 'Patient/near'"
    assert sql(service, logged) == 2
    assert client.get("/audit/report", headers=auditor).json == report(settings)
    posted = client.post(
        "/audit/report?format=csv", data="study,date,approved\nnear,2026-04-02,no\n", headers=auditor
    )
    assert '"uncertain-denial"' in posted.text
    for query in ("from=yesterday", "ruel=x", "rule=x", "rule=%00", "from=2026-02-01&to=2026-01-01"):
        issue_of(client.get(f"/audit/report?{query}", headers=auditor), 400)
    issue_of(client.post("/audit/report", data="a,b\n1,2\n", headers=auditor), 400)
    issue_of(client.get("/audit/evidence?patient=Patient/none", headers=auditor), 404)


@embedded_only
def test_a_newline_stays_in_its_cell_and_the_csv_names_each_column_once(settings, store):
    store(30, "first\nsecond")
    assert "first?second" in run_command(settings, "audit", "report").stdout
    period = ("--from", "2026-01-01", "--to", "2026-12-31")
    sheet = run_command(settings, "audit", "report", "--format", "csv", *period).stdout
    reader = csv.DictReader(sheet.splitlines(keepends=True))
    rows = list(reader)
    assert len(set(reader.fieldnames)) == len(reader.fieldnames)
    assert {(row["first_day"], row["last_day"]) for row in rows} == {period[1::2]}
    # One uncertain study of one: Clopper and Pearson's lower bound is the tail itself.
    (uncertain,) = (row for row in rows if row["row"] == "uncertain")
    assert float(uncertain["share_lower"]) == pytest.approx(0.025)


@embedded_only
def test_decisions_outside_the_period_are_counted_in_every_form(settings, service, store, tmp_path):
    store(3, "A")
    rows = "study,date,decision\nA,2026-03-31,denied\nA,2026-04-01,approved\nA,2026-04-02,approved\n"
    (tmp_path / "decisions.csv").write_text(rows)
    march = ("audit", "report", "--to", "2026-03-31", "--decisions", str(tmp_path / "decisions.csv"))
    assert "Not reviewed: 2 decisions dated outside this period" in run_command(settings, *march).stdout
    sheet = csv.DictReader(run_command(settings, *march, "--format", "csv").stdout.splitlines())
    assert [row["count"] for row in sheet if row["row"] == "decisions_outside_period"] == ["2"]
    client, auditor = create_app(service).test_client(), headers_for(service, scopes=[Scope.AUDIT])
    review = client.post("/audit/report?to=2026-03-31", data=rows, headers=auditor).json["decisions"]
    assert (review["decisions"], review["outside_period"]) == (1, 2)
