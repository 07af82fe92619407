"""The worklist and its search, on both databases."""

import html
import re
import threading
from contextlib import closing

import lxml.html
import pytest

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.access.tokens import create_token
from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.patients.holds import release
from sleepbounds.app.patients.merges import merge
from sleepbounds.app.results import worklist, worklist_filling
from sleepbounds.app.results.sign_off import review
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import reinstate, withdraw
from sleepbounds.auth import Scope
from sleepbounds.settings import load
from sleepbounds.store import Lock
from sleepbounds.store.search import listed
from sleepbounds.store.work import deliveries
from sleepbounds.web import create_app
from tests.released.frozen import Frozen
from tests.support import bundles as b
from tests.support.report_cases import MARKUP
from tests.support.samples import model_interval
from tests.support.service import abandon, counted_study, send
from tests.support.tampering import sql
from tests.web.pages.test_audit import logged_patients

pytestmark = pytest.mark.parametrize("setup", ["embedded", "cluster"])

MRN, OTHER = "urn:example:mrn", "urn:example:other"
# Hypopneas in 6 h: clearly over 15, uncertain under it, and mild, which needs a symptom and is uncertain too.
CLEAR, BORDERLINE, MILD = 300, 84, 54


def study_of(accession, name="Doe, Jane", number=None, system=MRN, day=0, events=CLEAR, **more):
    family, _, given = name.partition(", ")
    id = more.pop("id", re.sub(r"\W", "", accession))
    person = b.person(more.pop("born", "1970-06-01"), id, name=[{"family": family, "given": [given]}])
    person |= {"identifier": [{"system": system, "value": number}]} if number else {}
    facts = [] if events == MILD else [b.epworth(3)]
    header = b.study(start_s=day * b.DAY, identifier=accession, complete=bool(facts) or None, **more)
    counts = (b.sleep_time(6), b.count("hypopnea", events))
    return b.bundle(header, person, *counts, *facts, patient=f"Patient/{id}")


class Lab:
    def __init__(self, service, runner=None):
        self.service, self.runner, self.client = service, runner, create_app(service).test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_token(service, 'reader', Scope)}"

    def add(self, *described, **more):
        return self.file(study_of(*described, **more))

    def file(self, bundle, **options):
        job = send(self.service, bundle, **options)
        self.runner.run(job.id)
        return job

    def page(self, path="/app/analyses", **query):
        answer = self.client.get(path, query_string=query or None)
        assert answer.status_code == 200, answer.text
        assert "<img" not in answer.text
        return lxml.html.fromstring(answer.text)

    def rows(self, **query):
        """By accession number, the row's words."""
        return rows_of(self.page(**query))

    def found(self, **query):
        return " ".join(self.rows(**query))

    def faults(self):
        self.runner.seal_acts()
        return [fault.cause for fault in Verification(self.service)]


def text_of(element):
    return " ".join(" ".join(element.itertext()).split())


def rows_of(page):
    rows = page.xpath("//table[@id='analyses']/tbody/tr")
    return {row.xpath("string(td[@class='day']/small)"): text_of(row) for row in rows}


@pytest.fixture
def lab(service, runner):
    return Lab(service, runner)


def test_each_state_lists_its_studies_by_their_date_and_follows_what_people_do(lab, service):
    clear = lab.add("clear", number="7700000", day=3)
    lab.add("border", day=2, events=BORDERLINE)
    lab.add("mild", day=1, events=MILD)
    lab.file(counted_study(CLEAR, identifier="undated"))
    lab.file(study_of("imported", day=-900, status="preliminary"), rule="icsd3-osa")
    rows = lab.rows()
    assert list(rows) == ["clear", "border", "mild", "imported", "undated"]
    assert rows["clear"].startswith("Doe, Jane 7700000 1970-06-01 2026-03-04 clear AHI 50.0")
    assert (
        "14.0 ({:.1f} to {:.1f}) Not eligible, but uncertain".format(*model_interval(84, 6)) in rows["border"]
    )
    assert "Preliminary" in rows["imported"]
    assert "No date" in rows["undated"]
    assert [list(rows_of(lab.page(path))) for path in ("/app", "/app/")] == [list(rows)] * 2
    assert lab.found(state="uncertain") == "border mild"
    assert lab.found(state="needs-information") == "mild"
    assert lab.found(state="undated") == "undated"
    assert lab.found(state="all", rule="osa-adult") == "clear border mild undated"
    assert lab.found(state="needs-information", rule="hgns") == "clear undated"
    assert lab.found(state="all", to="2026-03-02") == "mild imported"
    assert lab.found(state="all", **{"from": "2026-03-03", "to": "2026-03-03"}) == "border"

    review(service, stored_report(service, clear.id), "physician")
    assert "clear" not in lab.rows()
    assert lab.rows(state="all")["clear"].endswith(" Reviewed")
    with service.database.writing(Lock.CHAIN) as connection:
        deliveries.add_current(connection, clear.study_id, ["hl7"], service.now())
    assert lab.found(state="not-delivered") == "clear"
    assert "Not delivered" in lab.rows()["clear"]
    assert "clear" not in lab.rows(state="unreviewed")
    lab.add("clear", number="7700000", day=3, events=BORDERLINE)
    mild = lab.add("mild", day=1)
    assert lab.found(state="unreviewed") == "clear border mild imported undated"
    assert (lab.found(state="uncertain"), lab.found(state="needs-information")) == ("clear border", "")

    withdraw(service, mild.id, "a test", "physician")
    assert "mild" not in lab.rows() | lab.rows(state="all")
    assert re.search("2026-03-02 mild Withdrawn", lab.rows(q="MILD")["mild"])
    assert lab.faults() == []
    reinstate(service, mild.id, "no test", "physician")
    assert "mild" in lab.rows(state="unreviewed")
    assert lab.faults() == []


def test_a_search_takes_names_and_numbers_as_people_write_them(lab, monkeypatch):
    lab.add("A-1", "Doe, Jane", "7700000", day=5)
    lab.add("A-2", "O\u2019Brien-Sørensen, Zoë Zoran", "2026/0042", day=4)
    lab.add("a/3", "van der Weiß, Jane", "Ab-12", day=3)
    lab.add("A-4", f"{MARKUP}, 李", "7700000", OTHER, day=2)
    searches = {
        "A-1": ["doe", "Doe, Jane", " JANE\u00a0do ", f"{MRN}|7700000", "patient/a1"],
        "A-2": ["O'Brien", "obrien", "o brien", "zoe sorensen", "ZOË", "zo", "a-2\u200b", "2026/0042"],
        "a/3": ["vanderweiss", "weiss van", "aB-12", "A/3", "urn:example:accession|a/3"],
        "A-4": ["李", MARKUP, f"{OTHER}|7700000"],
        "A-1 a/3": ["jan", "d", "d ja"],
        "A-1 A-4": ["7700000"],
        "": ["doe zoe", "oe", "770000", "%", "_", "|", "urn:none|7700000", "a\0x", "x" * 5000],
    }
    for common, few in ((listed.COMMON, 0), (1, listed.FEW_WORDS), (1, 0)):  # each way of finding a name
        monkeypatch.setattr(listed, "COMMON", common)
        monkeypatch.setattr(listed, "FEW_WORDS", few)
        for expected, texts in searches.items():
            assert {text: lab.found(q=text) for text in texts} == dict.fromkeys(texts, expected)
    assert [lab.found(patient=text) for text in ("2026/0042", "Patient/A1", "doe")] == ["A-2", "A-1", "A-1"]
    assert [lab.found(study="A-4", patient=text) for text in ("", "7700000", "A1")] == ["A-4", "A-4", ""]

    people = lab.page(q="7700000").get_element_by_id("people")
    assert "2 different patients" in text_of(people)
    assert "Doe, Jane, born 1970-06-01" in text_of(people)
    assert [list(rows_of(lab.page(link))) for link in people.xpath(".//a/@href")] == [["A-1"], ["A-4"]]


def test_a_search_takes_what_is_copied_from_a_chart(lab):
    lab.add("A-1", "Doe, Jane", "7700000", day=4)
    lab.add("A-2", "Doe, Jane", "7700001", day=3, born="1961-12-25")
    lab.add("A-3", "王, 小明", day=2)
    lab.add("A-4", "김, 민준", day=1)
    lab.add("12-1-2026", "Roe7, Ann2")
    assert lab.found(q="doe 25/12/61") == "A-2"
    searches = {
        "A-1": ["Doe 1970-06-01", "doe, jane (DOB: 6/1/1970)", "1.6.1970 doe", "MRN 7700000", "mrn:7700000"],
        "A-2": ["Jane Doe born 25 Dec 1961", "Doe, Dec 25, 1961", "#7700001", "Doe MRN7700001", "Acc A-2"],
        "A-3": ["王小明", "小明王", "王小", "王 小明", "王小明 1970-06-01"],
        "A-4": ["김민준"],
        "A-1 A-2": ["doe"],
        "12-1-2026": ["12-1-2026", "ann2 roe7", "Roe7"],
        "": ["Doe 1970-06-02", "Roe 7700000", "7700000 1961-12-25", "MRN 770000", "王大明", "doe 31/31/1970"],
    }
    for expected, texts in searches.items():
        assert {text: lab.found(q=text) for text in texts} == dict.fromkeys(texts, expected)


def test_any_key_finds_all_of_a_persons_studies_and_fhir_takes_a_number_that_one_person_has(lab, service):
    def reports(number):
        answer = lab.client.get("/fhir/DiagnosticReport", query_string={"patient:identifier": number})
        return answer.json.get("total", answer.status_code)

    lab.add("first", number="11", id="jane")
    lab.add("first", id="jane", events=BORDERLINE)  # a revision that leaves the number out
    lab.add("second", id="jane", day=1)
    assert (lab.found(q="11"), reports("11"), reports("jane"), reports("12")) == ("second first", 2, 0, 0)
    merge(service, [(f"{MRN}|Old-7", f"{MRN}|11")], "a duplicate", "clerk")
    assert lab.found(q="old-7") == "second first"
    assert lab.faults() == []
    assert (lab.found(q="old-7"), reports("Old-7")) == ("second first", 2)
    lab.add("third", "Roe, Ann", "11", OTHER)
    assert (reports("11"), reports(f"{MRN}|11")) == (400, 2)


def test_a_held_study_shows_no_result_and_is_not_found_under_its_patient(lab, service):
    lab.add("hers", number="11", id="jane")
    held = lab.add("doubted", number="11", id="jane", born="1981-01-01", day=1, events=BORDERLINE)
    for query in ({}, {"state": "held"}, {"q": "doubted"}):
        row = lab.rows(**query)["doubted"]
        assert row.startswith("Sent as Doe, Jane")
        assert "Held" in row
        assert not re.search("AHI|eligible", row)
    assert lab.found(state="uncertain") == ""
    for text in ("doe", "11"):
        assert lab.found(q=text) == "hers"
        assert "1 held result" in text_of(lab.page(q=text).get_element_by_id("held-back"))
    release(service, held.id, "it is hers", "physician")
    assert (lab.found(state="held"), lab.found(q="11")) == ("", "doubted hers")


def test_a_study_with_no_result_is_not_missed(lab, service, runner):
    lab.add("revised")
    abandon(service, runner, send(service, study_of("revised", events=MILD)))
    send(service, study_of("waits"))
    notice = text_of(lab.page().get_element_by_id("unanalysed"))
    assert notice.startswith("1 study could not be analysed. 1 study is waiting")
    assert "A later revision failed" in lab.rows()["revised"]
    assert "revised" not in text_of(lab.page(q="WAITS").get_element_by_id("unanalysed"))
    send(service, study_of("W-1"))
    assert "W-1" in text_of(lab.page(q="Accession W-1").get_element_by_id("unanalysed"))


def test_pages_go_both_ways_and_a_new_study_shifts_nothing(lab, monkeypatch):
    def turn(page, way):
        return lab.page(html.unescape(page.xpath(f"//a[@rel='{way}']/@href")[0]))

    monkeypatch.setattr(worklist, "PAGE_SIZE", 2)
    for name, day in zip("edcba", (0, 1, 1, 1, 2), strict=True):
        lab.add(name, day=day)
    for query in ({"state": "all"}, {"q": "doe"}):
        first = lab.page(**query)
        last = turn(second := turn(first, "next"), "next")
        pages = (first, second, last, back := turn(last, "prev"), start := turn(back, "prev"))
        assert ["".join(rows_of(each)) for each in pages] == ["ab", "cd", "e", "cd", "ab"]
        assert not start.xpath("//a[@rel='prev']") + last.xpath("//a[@rel='next']")
    lab.add("new", day=9)
    assert list(rows_of(turn(first, "next"))) == ["c", "d"]


def test_the_logs_name_who_was_shown_and_never_what_was_typed(lab, service, capfd):
    lab.add("a", "Zeppelin, Jane")
    for name in ("q", "patient", "study"):
        for text in ("Zeppelin", "Zeppelins"):
            lab.page(**{name: text})
    assert (
        sql(service, "SELECT count(*) FROM accesses WHERE caller = 'reader' AND patient = 'Patient/a'") == 2
    )
    assert not sql(service, "SELECT count(*) FROM accesses WHERE call || coalesce(patient, '') LIKE '%Zepp%'")
    assert "Zepp" not in "".join(capfd.readouterr()) + lab.client.get("/metrics").text


def test_verify_names_a_study_that_was_hidden(lab, service):
    changes = (
        "DELETE FROM worklist WHERE term = 'unreviewed'",
        "DELETE FROM worklist WHERE term = 'name:doe'",
        "UPDATE worklist SET day = '1999-01-01' WHERE term = 'all'",
    )
    for number, change in enumerate(changes, 1):
        lab.add(f"s{number}")
        sql(service, f"{change} AND record_number = {number}")
        assert lab.faults() == ["its rows in the worklist are not those that follow from it"] * number


@pytest.mark.parametrize("release_format", ["format_1", "format_2"])
def test_an_earlier_releases_store_is_listed_by_the_workers(setup, new_settings, release_format, monkeypatch):
    site = Frozen(release_format, setup).copy_into(new_settings(setup))
    monkeypatch.setattr(worklist_filling, "RECORDS_AT_ONCE", 4)
    monkeypatch.setattr(worklist, "PAGE_SIZE", 999)
    with closing(Service.open(load(ServiceSettings, site.settings))) as service:
        lab, stopping = Lab(service), threading.Event()
        with monkeypatch.context() as patch:  # the worker is stopped after one batch
            patch.setattr(stopping, "is_set", iter([False, True]).__next__)
            worklist_filling.fill_worklist(service, stopping)
        assert "not complete yet" in text_of(lab.page())
        worklist_filling.fill_worklist(service, stopping)
        page = lab.page(state="all")
        assert "not complete yet" not in text_of(page)
        links = page.xpath("//th[@class='who']/a")
        assert len(links) == sql(service, "SELECT count(current_record) FROM studies")
        named = next(link for link in links if ", " in link.text)
        assert named.get("href") in lab.page(q=named.text).xpath("//th/a/@href")
        assert [fault.cause for fault in Verification(service) if "worklist" in fault.cause] == []


def test_whoever_is_offered_as_a_choice_is_in_the_access_log(lab):
    lab.add("A-1", number="7700000")
    lab.add("A-2", "Roe, Ann", "7700000", OTHER, day=40)
    people = lab.page(q="7700000", to="2026-03-31").get_element_by_id("people")
    assert "Patient/A2" in text_of(people)
    assert {"Patient/A1", "Patient/A2"} <= logged_patients(lab.service, "GET /app")
