"""The audit page, and the review of a file of decisions."""

import csv
import html
import io
import json
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from sleepbounds.app.access.tokens import create_token
from sleepbounds.app.auditing import open_cases
from sleepbounds.app.auditing.background import verify_some
from sleepbounds.auth import Scope
from sleepbounds.fhir.search.query import Search
from sleepbounds.rules.book import shipped_rule_files
from sleepbounds.store.access import access_log
from sleepbounds.web import create_app
from sleepbounds.web.pages import audit
from tests.support import bundles as b
from tests.support.report_cases import MARKUP, words
from tests.support.service import run_command, send
from tests.support.tampering import drop_guards, edit_record
from tests.web.pages.test_study import doubt

# In 6 h: clearly under 15, uncertain under it, uncertain over it, and clearly over it.
EVENTS = {"a": 12, "b": 84, "c": 96, "d": 300}
FORMULA = "=1+1"


def store(service, runner, name, day, events, complete=True):
    header = b.study(start_s=day * b.DAY, identifier=f"{name}-1", complete=complete)
    person = b.person(id=name, name=[{"family": FORMULA, "given": [f"{name}{MARKUP}"]}])
    counts = (b.sleep_time(6), b.count("hypopnea", events), b.epworth(3))
    job = send(service, b.bundle(header, person, *counts, patient=f"Patient/{name}"))
    runner.run(job.id)
    return job.id


@pytest.fixture
def reports(service, runner):
    """By patient, the id of a study on each of four days from 1 March."""
    return {name: store(service, runner, name, day, EVENTS[name]) for day, name in enumerate(EVENTS)}


def listed(answer):
    assert answer.status_code == 200
    assert "<img" not in answer.text
    return "".join(re.findall(r">=1\+1, (\w)&lt;", answer.text))


def link(answer, label):
    found = re.search(rf'href="([^"#]*)[^"]*">{label}', answer.text)
    return found and html.unescape(found[1])


def part(answer, pattern):
    return words("<body>" + re.search(pattern, answer.text, re.S)[0])


def heading(answer):
    return part(answer, "<h1>.*</h1>")


def seals(answer):
    return part(answer, '<div id="seals".*?</div>')


def rows(answer):
    assert answer.mimetype == "text/csv"
    return list(csv.DictReader(io.StringIO(answer.data.decode("utf-8-sig"))))


def logged_patients(service, call):
    with service.database.reading() as connection:
        entries = access_log.search(connection, Search(), 100).values()
    return {each.patient for each in entries if each.call.startswith(call)} - {None}


def test_the_sealed_verdicts_of_a_period_are_counted(service, client, sign_in, reports):
    sign_in()
    whole = client.get("/app/cohort")
    text = words(whole.text)
    # Clopper-Pearson for 2 of 4.
    assert "Currently eligible 2 of 4 50.0% 6.8 to 93.2%" in text
    assert "Eligible with the uncertain 3 of 4" in text
    assert listed(whole) == "bc"
    assert f'href="/app/analyses/{reports["b"]}?rule=osa-adult"' in whole.text
    assert logged_patients(service, "GET /app/cohort") == {"Patient/b", "Patient/c"}
    assert "Uncertain 1 of 2" in words(client.get("/app/cohort?from=2026-03-03").text)
    assert "judged no study" in client.get("/app/cohort?rule=osa-child").text


def test_the_heading_names_the_versions_that_were_sealed_even_of_a_rule_that_is_gone(
    service, runner, client, sign_in, tmp_path, monkeypatch
):
    text = shipped_rule_files()["osa-adult.toml"].decode().replace('"osa-adult"', '"payer"')
    text = re.sub("title = .*", 'title = "A payer"', text)
    (tmp_path / "rules").mkdir()
    for version, dates in (("7", "in_force_until = 2026-03-01"), ("8", "in_force_from = 2026-03-02")):
        own = text.replace('version = "1"', f'version = "{version}"\n{dates}')
        (tmp_path / "rules" / f"{version}.toml").write_text(own)
    with monkeypatch.context() as patched:
        patched.setenv("SLEEPBOUNDS_RULES_DIR", str(tmp_path / "rules"))
        earlier = replace(service)
        for day, name in enumerate("ab"):
            store(earlier, runner, name, day, 84)
    assert "payer" not in service.basis.rules.ids
    sign_in()
    assert heading(client.get("/app/cohort?rule=payer")) == (
        "Audit: A payer Versions 7, 8 · Studies of all dates"
    )
    assert heading(client.get("/app/cohort?rule=payer&from=2026-03-02&to=2026-03-31")) == (
        "Audit: A payer Version 8 · Studies from 2026-03-02 to 2026-03-31"
    )


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
def test_every_open_study_is_listed_and_downloaded_a_page_at_a_time(
    service, runner, client, sign_in, reports, monkeypatch
):
    monkeypatch.setattr(audit, "PAGE_SIZE", 2)
    monkeypatch.setattr(open_cases, "PAGE", 2)
    store(service, runner, "e", 4, 54, complete=False)
    store(service, runner, "f", 40, 84)
    sign_in()
    first = client.get("/app/cohort?to=2026-03-31")
    second = client.get(link(first, "Next page"))
    assert (listed(first), listed(second), link(second, "Next page")) == ("bc", "e", None)
    assert "Missing: a complete problem list" in words(second.text)

    download = client.get(link(first, "Download all"))
    assert download.is_streamed
    found = rows(download)
    assert [each["name"] for each in found] == [f"'{FORMULA}, {name}{MARKUP}" for name in "bce"]
    assert [(each["value"], each["standard"]) for each in found] == [
        ("14.0", "not-eligible"),
        ("16.0", "eligible"),
        ("9.0", "needs-information"),
    ]
    assert logged_patients(service, "GET /app/cohort/") == {f"Patient/{name}" for name in "bce"}


def test_a_study_that_needs_information_is_listed_though_it_is_not_uncertain(
    service, runner, client, sign_in
):
    store(service, runner, "a", 0, 300)
    sign_in()
    download = client.get("/app/cohort/studies.csv?rule=medicare-cpap")
    assert download.data.startswith(b"\xef\xbb\xbf")
    [row] = rows(download)
    assert (row["standard"], row["uncertain"]) == ("needs-information", "false")


def test_only_an_auditor_who_may_read_is_told_who_the_patients_are(client, sign_in, reports):
    sign_in([Scope.AUDIT])
    shown = client.get("/app/cohort")
    assert "for the scope read" in shown.text
    for answer in (shown, client.get(link(shown, "Download all"))):
        assert reports["b"] in answer.text
        assert not re.search(r"=1\+1|Patient/|b-1|/app/analyses/", answer.text)
    sign_in([Scope.READ], name="reader")
    assert {client.get(f"/app/cohort{path}").status_code for path in ("", "/studies.csv")} == {403}


@pytest.mark.parametrize("path", ["", "/studies.csv"])
@pytest.mark.parametrize(
    ("query", "field"),
    [("from=March", "from"), ("from=2026-03-02&to=2026-03-01", "to"), ("rule=no%00ne", "rule")],
)
def test_a_wrong_value_is_explained_at_its_own_field(client, sign_in, path, query, field):
    sign_in()
    answer = client.get(f"/app/cohort{path}?{query}")
    assert (answer.status_code, heading(answer)) == (400, "Audit")
    assert re.findall(r'class="problem" id="(\w+)-help"', answer.text) == [field]


def test_the_seals_are_said_to_hold_only_as_far_and_as_long_as_they_are_checked(service, runner):
    token = create_token(service, "auditor", Scope)

    def later(minutes):
        return replace(service, now=lambda: service.now() + timedelta(minutes=minutes))

    def said(minutes=0):
        client = create_app(later(minutes)).test_client()
        return seals(client.get("/app/cohort", headers={"Authorization": f"Bearer {token}"}))

    verify_some(service)
    assert said() == "Nothing has been sealed yet."
    store(service, runner, "a", 0, 12)
    assert said().startswith("The seals have not been checked yet.")
    verify_some(later(1))
    assert said(1).startswith("The seals hold. The audit record is verified up to record 1 of 1, as of ")
    store(service, runner, "b", 0, 12)
    assert re.match("The seals hold as far as they have been checked. .* record 1 of 2,", said(1))
    assert said(60).startswith("The check of the seals has stopped.")


def test_a_broken_seal_is_shown_and_the_other_studies_are_still_listed(service, client, sign_in, reports):
    verify_some(service)
    drop_guards(service)
    edit_record(service, 2, b"not-eligible", b"eligible")
    sign_in()
    answer = client.get("/app/cohort")
    assert seals(answer).startswith("The seals are broken. The audit record has faults in 1 record: 2.")
    assert listed(answer) == "c"
    assert "record 2 fails its check" in rows(client.get("/app/cohort/studies.csv"))[-1]["notes"]


DECISIONS = f"""study,date,decision
a-1,2026-04-01,approved
b-1,2026-04-01,denied
d-1,2026-04-01,approved
{FORMULA},2026-04-01,denied
c-1,2026-04-01,perhaps
c-1,03/04/2026,approved
a-1,2025-01-01,approved
"""


def review(client, text, query="", **fields):
    data = {"decisions": (io.BytesIO(text.encode()), "april.csv"), **fields}
    return client.post(f"/app/cohort/decisions?{query}", data=data, follow_redirects=True)


def test_decisions_are_reviewed_as_the_api_reviews_them(service, client, sign_in, reports):
    sign_in()
    answer = review(client, DECISIONS, "from=2026-01-01")
    text = words(answer.text)
    assert "reviewed 4 Not supported by the rule 1 Denied though uncertain 1 Match no study 1" in text
    assert listed(answer) == "ab"
    assert "Not reviewed: 1 row dated outside this period" in text
    assert "Row 6, column 'decision': 'perhaps' is neither approved nor denied" in text
    assert re.search("Row 7, column 'date': .*“Order of dates”", text)
    assert logged_patients(service, "GET /app/cohort/decisions") == {"Patient/a", "Patient/b"}
    of_api = client.post(
        "/audit/report?from=2026-01-01&format=csv",
        data=DECISIONS,
        headers={"Authorization": f"Bearer {create_token(service, 'program', Scope)}"},
    ).text
    assert client.get(link(answer, "Download the review")).text == of_api


def test_the_policy_and_the_order_of_dates_are_those_that_were_chosen(client, sign_in, reports):
    sign_in()
    chosen = {"policy": "exclusive", "date-order": "day-first"}
    answer = review(client, "study,date,decision\nc-1,03/04/2026,approved\n", **chosen)
    assert "Approved 2026-04-03" in part(answer, '<section id="unsupported">.*')


def test_a_review_names_nobody_to_one_who_may_not_read_and_is_nobody_elses(client, sign_in, reports):
    sign_in([Scope.AUDIT])
    answer = review(client, DECISIONS)
    assert (listed(answer), "Row 2 · a-1" in answer.text) == ("", True)
    sign_in(name="another")
    assert "a-1" not in client.get(answer.request.full_path).text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "The file is empty"),
        ("study,decision\nb-1,denied\n", "Row 1: the header has no column date"),
        ("date,decision\n2026-04-01,denied\n", "needs a column study or patient"),
        ("\0\1", "This is not text"),
    ],
)
def test_a_file_that_is_no_table_of_decisions_is_refused_at_its_field(client, sign_in, text, cause):
    sign_in()
    answer = review(client, text, "rule=medicare-cpap")
    assert (answer.status_code, "Medicare" in heading(answer)) == (400, True)
    assert cause in part(answer, '<p class="problem" id="decisions-help">.*?</p>')


@pytest.mark.parametrize(("address", "patients"), [("analyses", "abcd"), ("analyses/{d}", "d")])
def test_the_other_pages_too_log_every_patient_whom_they_show(
    service, client, sign_in, reports, address, patients
):
    sign_in()
    client.get(f"/app/{address.format(**reports)}")
    assert logged_patients(service, "GET /app/") == {f"Patient/{name}" for name in patients}


def test_a_broken_seal_withholds_that_study_alone_from_a_review_or_a_report(
    service, settings, client, sign_in, reports
):
    drop_guards(service)
    edit_record(service, 2, b"not-eligible", b"eligible")
    sign_in()
    answer = review(client, "study,date,decision\nb-1,2026-04-01,denied\na-1,2026-04-01,approved\n")
    assert seals(answer).startswith("The seals are broken.")
    assert "Record 2 fails its check" in part(answer, '<section id="unmatched".*?</section>')
    assert "a-1" in part(answer, '<section id="unsupported".*?</section>')
    *_, sound, withheld = rows(client.get(link(answer, "Download the review")))
    assert (sound["study"], withheld["section"]) == ("c-1", "withheld")
    printed = run_command(settings, "audit", "report", "--format", "json")
    assert (printed.exit_code, json.loads(printed.stdout)["withheld"]) == (1, [2])


def test_a_held_study_is_listed_without_its_figures_and_a_review_says_that_it_is_held(
    service, client, sign_in, reports
):
    doubt(service, reports["b"], "another birth date")
    sign_in()
    shown = client.get("/app/cohort")
    cases = part(shown, '<table id="cases".*?</table>')
    assert listed(shown) == "bc"
    assert ("Held" in cases, "14.0" in cases, "16.0" in cases, cases.count("Standard:")) == (
        True,
        False,
        True,
        1,
    )
    held, other = rows(client.get(link(shown, "Download all")))
    assert (held["report"], held["value"], held["standard"], other["value"]) == (reports["b"], "", "", "16.0")
    assert "is held" in held["notes"]
    assert words(review(client, DECISIONS, "").text).count("study is held") == 1
