"""Searches, on both databases."""

import re

import pytest
from sqlalchemy import event, text

from sleepbounds.app.results.search import search_resources
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.fhir.search.parameters import PARAMETERS, SORTS
from sleepbounds.fhir.search.query import MAX_COUNT, parse_search
from sleepbounds.web import create_app
from tests.support import bundles as b
from tests.support.service import abandon, counted_study, headers_for, issue_of, send
from tests.support.validator import assert_valid_fhir

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
embedded = pytest.mark.parametrize("setup", ["embedded"])


class Site:
    def __init__(self, service, runner):
        self.service, self.runner = service, runner
        self.client = create_app(service).test_client()
        self.headers = headers_for(service)

    def add(self, submission):
        self.service.now.advance(1)
        job = send(self.service, submission)
        self.runner.run(job.id)
        return job.id

    def get(self, url):
        return self.client.get(url if url.startswith("http") else f"/fhir/{url}", headers=self.headers)

    def found(self, url):
        answer = self.get(url)
        assert answer.status_code == 200, answer.text
        return [entry["resource"] for entry in answer.json.get("entry", [])]

    def ids(self, url):
        return [resource["id"] for resource in self.found(url)]

    def pages(self, url):
        while url:
            page = self.get(url).json
            yield [entry["resource"]["id"] for entry in page.get("entry", [])]
            url = next((link["url"] for link in page["link"] if link["relation"] == "next"), None)


@pytest.fixture
def site(service, runner):
    return Site(service, runner)


def of_subject(subject, identifier):
    submission = counted_study(identifier=identifier)
    for entry in submission["entry"]:
        entry["resource"]["subject"] = subject
    return submission


def test_a_patient_is_found_by_every_spelling_and_nobody_else_is(site):
    mrn = {"system": "urn:example:mrn", "value": "7"}
    both = site.add(of_subject({"reference": "https://ehr.example/r4/Patient/p1", "identifier": mrn}, "a"))
    other = site.add(counted_study(patient="p10", identifier="b"))
    by_number = site.add(of_subject({"identifier": mrn | {"system": "urn:example:other"}}, "c"))
    expected = {
        "patient=p1": [both],
        "subject=Patient/p1": [both],
        "subject:Patient=p1": [both],
        "patient=https://ehr.example/r4/Patient/p1/_history/2": [both],
        "patient:identifier=urn:example:mrn|7": [both],
        "subject:identifier=urn:example:other|7": [by_number],
        "patient:identifier=|7": [],
        "patient=p1,p10": [both, other],
        "patient=p1&patient=p10": [],
        "patient=P1": [],
        "patient=p%25": [],
    }
    for kind in ("DiagnosticReport", "Provenance", "Task"):
        assert {query: site.ids(f"{kind}?{query}") for query in expected} == expected
    assert site.ids("Observation?patient=p1&code=ahi") == [f"{both}-ahi"]


def test_observations_are_found_by_code_method_status_identifier_and_id(site):
    first = site.add(b.night(rule="4-percent", identifier="a,1"))
    second = site.add(counted_study(identifier="b", status="preliminary"))
    ahis = [f"{first}-ahi", f"{second}-ahi"]
    expected = {
        "code=ahi": ahis,
        f"code={b.SYSTEM}|ahi": ahis,
        "code=69990-0&category=procedure": ahis,
        "code=http://loinc.org|69990-0": ahis,
        "code=http://loinc.org|ahi": [],
        "code=|ahi": [],
        "code=ahi&category=laboratory": [],
        "code=ahi,ahi-4&status=final": [f"{first}-ahi", f"{first}-ahi-4"],
        "code=ahi&status=preliminary": ahis[1:],
        "code=eligibility&method=hgns&identifier=b": [f"{second}-rule-hgns"],
        "method=4-percent": ahis[:1],
        "code=ahi&identifier=urn:example:accession|a\\,1": ahis[:1],
        "code=ahi&identifier=urn:example:accession|": ahis,
        "identifier=urn:example:other|b": [],
        f"_id={second}-ahi,{first}": ahis[1:],
    }
    assert {query: site.ids(f"Observation?{query}") for query in expected} == expected
    assert {each["identifier"][0]["value"] for each in site.found("Observation?identifier=b")} == {"b"}
    assert site.ids("DiagnosticReport?code=http://loinc.org|28633-6&status=final") == [first]
    assert site.ids("DiagnosticReport?code=ahi") == []
    assert site.ids(f"Provenance?target=Observation/{second}-ahi") == [second]
    assert site.ids(f"Provenance?target=Observation/{second}-plmi,DiagnosticReport/{first}") == [first]


def test_dates_follow_fhirs_rules_for_a_period_and_take_an_unescaped_plus(site):
    site.add(b.night())  # 03:00 to 11:00 on 2 March, in UTC
    site.add(counted_study(identifier="undated"))
    hits = "2026 2026-03 eq2026-03-02 ne2026-03-01 gt2026-03-01 lt2026-03-03 ge2026-03-02 le2026-03-02"
    hits += (
        " ge2026-03-02T11:00:00Z le2026-03-02T03:00Z sa2026-03-01 eb2026-03-03 ge2026-03-02T12:00:00+01:00"
    )
    misses = (
        "2025 2026-03-01 ne2026-03 gt2026-03-02 lt2026-03-02 ge2026-03-03 le2026-03-01 sa2026-03-02T04:00Z"
    )
    misses += " eb2026-03-02T10:00Z ge2026-03-02T12:00:01+01:00 le2026-03-01T21:59:59-05:00 2026-03-02T05:00Z"
    for kind in ("DiagnosticReport?", "Observation?code=ahi&"):
        counts = {date: len(site.ids(f"{kind}date={date}")) for date in (hits + " " + misses).split()}
        assert counts == dict.fromkeys(hits.split(), 1) | dict.fromkeys(misses.split(), 0)


def test_one_night_of_several_is_found_by_its_own_code_and_date(site):
    nights = [
        [b.study(start_s=n * b.DAY), b.sleep(6, n * b.DAY), *b.events("apnea", 9, 6, n * b.DAY)]
        for n in (0, 1)
    ]
    job = site.add(b.bundle(*nights))
    assert site.ids("Observation?code=night-index&date=2026-03-03") == [f"{job}-night-2"]


def test_only_current_revisions_are_found_and_a_withdrawn_study_reads_as_entered_in_error(site, service):
    old, new = (site.add(counted_study(events)) for events in (81, 90))
    assert site.ids("Observation?code=ahi") == [f"{new}-ahi"]
    assert site.get(f"Observation/{old}-ahi").json["status"] == "final"
    withdraw(service, new, "wrong patient", "test")
    assert site.ids("Observation?patient=p1") == site.ids("Provenance?patient=p1") == []
    paths = (f"Observation/{old}-ahi", f"DiagnosticReport/{new}", f"Task/{new}")
    assert {site.get(path).json["status"] for path in paths} == {"entered-in-error"}
    polled = site.get(f"jobs/{new}").json["entry"][0]["resource"]
    assert polled["entry"][0]["resource"]["status"] == "entered-in-error"


@pytest.mark.parametrize("query", ["Observation?code=ahi,ahi-3a,eligibility&", "DiagnosticReport?", "Task?"])
def test_paging_skips_and_repeats_nothing_while_results_arrive_and_are_revised(site, query):
    for number in range(7):
        site.add(counted_study(identifier=f"s{number}"))
    seen = []
    for number, page in enumerate(site.pages(f"{query}_count=3")):
        seen += page
        if number < 2:
            site.add(counted_study(50 + number, identifier="s0"))
            site.add(counted_study(identifier=f"new{number}"))
    current = site.ids(f"{query}_count=200")
    assert len(set(seen)) == len(seen)
    assert [each for each in seen if each in current] == current


def test_a_patients_results_can_be_paged_in_any_order(site, service):
    days = {
        day: site.add(counted_study(identifier=day, start=f"2026-01-{day}T22:00:00Z"))
        for day in ("20", "10", "30")
    }
    orders = {
        "date": "10 20 30",
        "-date": "30 20 10",
        "_lastUpdated": "20 10 30",
        "-_lastUpdated": "30 10 20",
    }
    for sort, order in orders.items():
        for query, end in (("DiagnosticReport?", ""), ("Observation?code=ahi&", "-ahi")):
            pages = list(site.pages(f"{query}patient=p1&_count=1&_sort={sort}"))
            assert pages == [[days[day] + end] for day in order.split()]


def test_the_total_counts_every_page(site):
    for name in "abc":
        site.add(counted_study(identifier=name))
    for query in ("_count=0", "_summary=count"):
        page = site.get(f"Observation?code=ahi&{query}").json
        assert (page["total"], "entry" in page, len(page["link"])) == (3, False, 1)
    first = site.get("DiagnosticReport?_count=2&_total=accurate").json
    assert (first["total"], site.get(first["link"][1]["url"]).json["total"]) == (3, 3)
    assert parse_search([("_count", "99999")], {}).count == MAX_COUNT


def test_every_job_is_a_task_and_searchsets_are_valid_fhir(site, service, runner, tmp_path):
    done = site.add(counted_study(identifier="done"))
    failed, running, queued = (send(service, counted_study(identifier=name)) for name in ("failed", "r", "q"))
    abandon(service, runner, failed)
    runner.claim(running.id)
    jobs = {"completed": done, "failed": failed.id, "in-progress": running.id, "accepted": queued.id}
    assert {status: site.ids(f"Task?patient=p1&status={status}")[0] for status in jobs} == jobs
    (task,) = site.found("Task?identifier=failed&code=analyze&authored-on=2026-04-01")
    assert "stopped in mid-job" in task["statusReason"]["text"]
    assert site.get(f"Task/{done}").json["output"][0]["valueReference"]["reference"].endswith(done)
    assert site.get(f"Task/{done}-ahi").status_code == 404
    answers = [site.get(f"{kind}?_count=4&patient={who}") for kind in PARAMETERS for who in ("p1", "none")]
    assert_valid_fhir([answer.data for answer in answers], tmp_path)
    entries = [entry for answer in answers for entry in answer.json.get("entry", [])]
    assert {tuple(entry) for entry in entries} == {("fullUrl", "resource", "search")}
    assert all(site.get(entry["fullUrl"]).json == entry["resource"] for entry in entries)


@embedded
def test_what_is_not_understood_is_refused_and_never_widens_a_search(site):
    site.add(counted_study())
    queries = """patinet=p2 Patient=p2 patient= patient patient=p2, patient=%20 patient=%00 patient:not=p1
        patient.name=x patient=Group/1 patient=Patient/ patient=a|b patient:identifier=a| identifier=|
        code=a|b|c
        patient:identifier=urn:example:mrn| date=yesterday date=2026-02-30 date=ap2026 date=2026-03-01T25:00Z
        date=0001-01-01T00:00%2B14:00 date=9999-12-31T23:59-14:00 _count=-1 _count=1&_count=2 _total=maybe
        _sort=code _sort=date _cursor=nowhere _cursor=%00 _cursor= _include=Observation:subject %ff=1"""
    for query in [*queries.split(), "patient=" + ",".join("x" * 101)]:
        answer = site.client.get(
            f"/fhir/Observation?{query}", headers=site.headers | {"Prefer": "handling=lenient"}
        )
        assert issue_of(answer, 400)["code"] == "invalid", query


@embedded
def test_a_posted_search_joins_its_form_to_its_address_and_refuses_any_other_body(site):
    job = site.add(counted_study())
    site.add(counted_study(patient="p2", identifier="other"))

    def post(body, headers=FORM):
        return site.client.post(
            "/fhir/Observation/_search?code=ahi", data=body, headers=site.headers | headers
        )

    page = post("patient=p1").json
    assert [entry["resource"]["id"] for entry in page["entry"]] == [f"{job}-ahi"]
    assert site.get(page["link"][0]["url"]).json == page
    assert post("patient=p1&_format=xml").mimetype == "application/fhir+xml"
    issue_of(post('{"patient": "p1"}', {}), 415)
    issue_of(post(b"patient=\xff"), 400)
    issue_of(post("patient=" + "x" * 2**16), 413)


MANY = """
INSERT INTO records SELECT n, '', {empty}, {empty} FROM {numbers};
INSERT INTO analyses (record_number, id, study_id, revision, patient, patient_identifier, identifier_value,
    recorded_at, status)
    SELECT n, 'a' || n, 's' || n, 1, 'Patient/' || n, 'mrn|' || n, 'i' || n, {now}, 'final' FROM {numbers};
INSERT INTO findings (record_number, name, code) SELECT n, 'ahi', 'ahi' FROM {numbers};
INSERT INTO studies (id, key, patient, identifier_value, current_record)
    SELECT 's' || n, 'k' || n, 'Patient/' || n, 'i' || n, n FROM {numbers};
INSERT INTO jobs (id, study_id, revision, study_digest, preliminary, caller, received_at,
    media_type, submission, basis, options, deliver, state, attempts)
    SELECT 'a' || n, 's' || n, 1, '', false, '', {now}, '', '', '', '', false, 'done', 1 FROM {numbers}
"""
SQLITE_NUMBERS = (
    "(WITH RECURSIVE t(n) AS (SELECT 9 UNION ALL SELECT n + 1 FROM t LIMIT 100000) SELECT n FROM t)"
)


def test_among_100_000_analyses_a_search_by_patient_or_identifier_scans_no_table(site, service):
    database = service.database
    site.add(of_subject({"reference": "Patient/p1", "identifier": {"system": "mrn", "value": "x"}}, "s1"))
    numbers = SQLITE_NUMBERS if database.is_sqlite else "generate_series(9, 100008) AS n"
    with database.writing() as connection:
        for statement in MANY.format(numbers=numbers, empty="''", now="CURRENT_TIMESTAMP").split(";"):
            connection.execute(text(statement))
        if not database.is_sqlite:
            connection.execute(text("ANALYZE"))  # as autovacuum would
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *given: statements.append(given[2:4]))
    for kind, parameters in PARAMETERS.items():
        for pair in (("patient", "p1"), ("patient:identifier", "mrn|x"), ("identifier", "s1")):
            for more in (
                [],
                [("_sort", "-date")],
                [("_count", "0")],
                [("date", "ge2020"), ("status", "final")],
            ):
                page = search_resources(service, kind, parse_search([pair, *more], parameters, SORTS))
                assert page.total or len(more) == 2
    explain = "EXPLAIN QUERY PLAN " if database.is_sqlite else "EXPLAIN "
    with database.reading() as connection:
        for statement, values in list(statements):
            if "withdrawals" not in statement:
                plan = "\n".join(row[-1] for row in connection.exec_driver_sql(explain + statement, values))
                # These tables fill one page here, which PostgreSQL rightly reads whole.
                plan = re.sub("Seq Scan on (acts|patient_keys|retired_keys|public_keys)", "", plan)
                assert "SCAN" not in plan.replace("SCAN CONSTANT ROW", "") and "Seq Scan" not in plan, plan
                if "JOIN studies" in statement:
                    assert "_by_patient" in plan or "_by_identifier" in plan, plan
