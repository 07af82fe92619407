import re

import pytest

from sleepbounds.app.patients.acting import Grounds
from sleepbounds.app.patients.holds import hold
from sleepbounds.auth import Scope
from sleepbounds.store import Lock
from sleepbounds.store.work import deliveries, jobs
from tests.support import bundles as b
from tests.support.report_cases import MARKUP, pdf_pages, words
from tests.support.service import abandon, counted_study, row_counts, send

MEDICARE = "?rule=medicare-cpap"


@pytest.fixture
def settings(settings):
    return settings | {"SLEEPBOUNDS_WAIT_SECONDS": "0"}  # the test is the worker


@pytest.fixture
def store(service, runner, sign_in):
    def store(bundle, **options):
        job = send(service, bundle, **options)
        runner.run(job.id)
        return f"/app/analyses/{job.id}"

    sign_in()
    return store


@pytest.fixture
def supply(client, runner):
    def supply(page, **facts):
        answer = client.post(f"{page}/facts", data={k.replace("_", "-"): v for k, v in facts.items()})
        assert answer.status_code == 303, words(answer.text)[:400]
        runner.run(answer.location.rpartition("/")[2])
        return answer.location

    return supply


def mild(*extra):
    """An AHI of 9, of which 6 an hour have a fall of 4%: the facts decide."""
    scored = [b.event("hypopnea", 60 + 380 * n, desaturation=4 if n < 36 else 3) for n in range(54)]
    return b.bundle(b.study(identifier="s1"), b.sleep(6), scored, *extra)


def doubt(service, page, reason):
    study_id = service.reader.report(page[-32:]).entry.study_id
    with service.database.writing(Lock.INTAKE) as connection:
        hold(connection, study_id, Grounds("check", reason, service.now()))


def verdict(client, address):
    return re.findall(r'class="grade">([^<]*)', client.get(address).text)[-1].partition(",")[0]


def asked(client, address):
    return set(re.findall(r'<input[^>]* name="(epworth|bmi|birth-date|condition)"', client.get(address).text))


def test_the_form_asks_for_what_the_rule_in_view_lacks(client, store):
    page = store(mild())
    assert asked(client, page) == {"epworth", "condition"}
    assert 'value="mood-disorder"' in client.get(page + MEDICARE).text
    assert 'value="snoring"' not in client.get(page + MEDICARE).text
    severe = store(counted_study(300, identifier="s2"))
    assert asked(client, severe) == set()
    assert "bmi" in asked(client, f"{severe}?rule=tirzepatide")


def test_a_fact_is_supplied_corrected_restored_and_taken_back(client, store, supply):
    page = store(mild())
    steps = [
        ({"epworth": "12"}, "Eligible"),
        ({"epworth": "2"}, "Needs information"),
        ({"epworth": "12"}, "Eligible"),
        ({"epworth": ""}, "Needs information"),
        ({"condition": "hypertension"}, "Eligible"),
        ({"condition": "", "epworth": "2", "problem_list_complete": "yes"}, "Not eligible"),
        ({"problem_list_complete": ""}, "Needs information"),
        ({"condition": "hypertension"}, "Eligible"),
    ]
    for facts, expected in steps:
        page = supply(page, **facts)
        assert verdict(client, page) == expected, facts
    text = words(client.get(page).text)
    assert "Epworth score: 12 → 2" in text
    assert "Conditions: hypertension → none" in text
    assert text.count("2026-04-01 12:00 UTC, by physician") == len(steps)


def test_a_condition_that_the_chart_leaves_in_doubt_can_be_ruled_out(client, store, supply):
    page = supply(store(mild(b.condition("Z86.73"), b.epworth(2))), problem_list_complete="yes")
    assert verdict(client, page) == "Needs information"
    assert verdict(client, supply(page, ruled_out="stroke")) == "Not eligible"


@pytest.mark.parametrize(
    ("facts", "status", "message"),
    [
        ({"epworth": "25"}, 400, "from 0 to 24"),
        ({"birth-date": "2030-01-01"}, 400, "before the study"),
        ({"birth-date": "1980-01-01"}, 409, "another birth date"),
        ({"bmi": ""}, 400, "not removed"),
        ({"bmi": "31"}, 400, "Enter or correct a fact"),
    ],
)
def test_a_fact_that_cannot_be_used_is_explained(service, client, store, facts, status, message):
    answer = client.post(f"{store(mild(b.person(), b.bmi(31)))}/facts", data=facts)
    assert (answer.status_code, row_counts(service)["jobs"]) == (status, 1)
    assert message in words(answer.text)


def test_a_double_post_acts_once_and_a_stale_page_changes_nothing(service, client, store, supply):
    old = store(mild())
    new = supply(old, epworth="12")
    assert supply(old, epworth="12") == new
    item = re.search(r'name="item" value="([^"]*)"', client.get(new + MEDICARE).text)[1]
    posts = {
        "facts": {"epworth": "3"},
        "review": {},
        "attest": {"item": item},
        "withdraw": {"reason": "wrong"},
    }
    for action, data in posts.items():
        answer = client.post(f"{old}/{action}{MEDICARE}", data=data)
        assert answer.status_code == 409
        assert "revised since you opened it" in words(answer.text)
    assert [row_counts(service)[table] for table in ("jobs", "acts", "withdrawals")] == [2, 0, 0]


def test_the_documents_follow_the_rule_in_view_and_carry_the_names(client, store, supply):
    page = store(mild())
    screen = client.get(page + MEDICARE).text
    item = re.search(r'name="item" value="([^"]*)"', screen)[1]
    client.post(f"{page}/attest{MEDICARE}", data={"item": item})
    client.post(f"{page}/review")
    first, *rest = pdf_pages(client.get(re.search(r'href="([^"]*)">Download as PDF', screen)[1]).data)
    for text in (first, words(screen)):
        assert "AHI 4% 6.0/h" in text
        assert "CPAP (no birth date, so taken as an adult): needs information" in text
    assert "Reviewed by physician on 2026-04-01 12:00 UTC" in first
    assert f"Attested by physician on 2026-04-01: {item}" in " ".join(rest)

    page = supply(page, epworth="12")
    letter = words(client.get(f"{page}/letter{MEDICARE}").text)
    assert f"{item[1:]}: attested by physician on 2026-04-01" in letter
    assert "Reviewed" not in letter
    act = re.search(r'name="attestation" value="(\w+)"', client.get(page + MEDICARE).text)[1]
    client.post(f"{page}/retract", data={"attestation": act})
    assert "attested by" not in words(client.get(f"{page}/letter{MEDICARE}").text)


def test_the_list_and_the_page_open_with_the_rate_that_the_rule_judges(client, store):
    page = store(b.bundle(b.study(kind="home-test"), b.events("hypopnea", 88, 8, desaturation=4)))
    assert "CMS RDI 11.0/h (interval" in words(client.get("/app" + MEDICARE).text)
    for address in (page, f"{page}/print"):
        text = words(client.get(address + MEDICARE).text)
        assert "CMS RDI 11.0/h, mild (88 events in 8.0 h of recording)" in text
        assert "polysomnography is the next step" in text


def test_old_and_withdrawn_reports_say_so_first_and_lead_on(client, store):
    old, new = store(counted_study(80)), store(counted_study(90))
    for address in (old, f"{old}/print"):
        text = client.get(address).text
        assert text.index("Superseded.") < text.index("<h1>")
        assert "Replaced on 2026-04-01 12:00 UTC by test. Reason: a corrected study was received" in words(
            text
        )
        assert f'{new}">the current report' in text
    assert f'{new}{MEDICARE}">the current report' in client.get(old + MEDICARE).text
    assert "AHI: 13.3 → 15.0" in words(client.get(new).text)
    assert client.post(f"{new}/withdraw", data={"reason": " "}).status_code == 400
    assert client.post(f"{new}/withdraw", data={"reason": MARKUP}).location == new
    refiled = store(counted_study(90, patient="p2"))
    for address in (old, new, f"{new}/print"):
        text = client.get(address).text
        assert f"Withdrawn on 2026-04-01 12:00 UTC by physician. Reason: {MARKUP}" in words(text)
        assert f'{refiled}">the current report' in text
        assert "<img" not in text
        assert "Mark as reviewed" not in text


def test_waiting_failed_and_held_studies_say_what_is_going_on(service, runner, client, store):
    job = send(service, counted_study(identifier="s2"))
    waiting = client.get(f"/app/analyses/{job.id}")
    assert "is being analysed" in waiting.text
    assert "Refresh" in waiting.headers
    abandon(service, runner, job)
    assert "could not be analysed" in client.get(f"/app/analyses/{job.id}").text
    assert f'href="/app/analyses/{job.id}"' in client.get("/app").text

    page = store(mild())
    doubt(service, page, "the birth dates differ")
    text = words(client.get(page).text)
    assert "Why it is held: the birth dates differ" in text
    assert "Mark as reviewed" not in text
    assert [
        client.post(f"{page}/{each}", data={"epworth": 3}).status_code for each in ("review", "facts")
    ] == [409] * 2


def test_a_hold_is_released_by_one_who_may_and_has_read_every_doubt(service, client, store, sign_in):
    old, page = store(counted_study(80)), store(counted_study(90))
    doubt(service, page, "the birth dates differ")
    assert f'href="{page}/release"' in client.get(page).text
    seen = re.findall(r'name="doubt" value="([^"]*)"', client.get(f"{page}/release").text)
    doubt(service, page, "the names differ")
    every = {"reason": "the lab mistyped it", "doubt": [*seen, "the names differ"]}
    refused = [(page, every | {"doubt": seen}), (page, every | {"reason": " "}), (old, every)]
    assert [client.post(f"{each}/release", data=data).status_code for each, data in refused] == [
        409,
        400,
        409,
    ]
    sign_in([Scope.READ, Scope.SUBMIT], name="resident")
    assert "You may not release or withdraw it" in client.get(page).text
    assert client.post(f"{page}/release", data=every).status_code == 403

    sign_in(name="Dr Bell")
    assert [client.post(f"{page}/release", data=every).location for _ in range(2)] == [page] * 2
    text = words(client.get(page).text)
    assert "Why it is held" not in text
    assert "Released: the lab mistyped it 2026-04-01 12:00 UTC, by Dr Bell" in text


def test_a_failed_delivery_is_named_first_and_only_this_studys_is_sent_again(service, client, store):
    pages = [store(counted_study(identifier=each)) for each in ("s1", "s2")]
    with service.database.writing(Lock.CHAIN, Lock.OUTBOX) as connection:
        for page in pages:
            deliveries.add_current(
                connection, jobs.find(connection, page[-32:]).study_id, ["hl7"], service.now()
            )
            claimed = deliveries.claim(connection, "hl7", "lease", service.now(), service.now())
            deliveries.fail(connection, claimed, "refused", service.now(), None)

    def above_the_name():
        return [words(client.get(page).text.partition("<h1>")[0]) for page in pages]

    assert all("Not delivered." in each for each in above_the_name())
    assert [client.post(f"{pages[0]}/resend").location for _ in range(2)] == [pages[0]] * 2
    first, second = above_the_name()
    assert "is waiting to be sent" in first
    assert "Not delivered." in second


def test_a_review_leads_down_the_list_and_then_to_what_was_skipped(service, client, store):
    late, middle, held, early = (
        store(
            b.bundle(
                b.study(start_s=-n * b.DAY, identifier=f"s{n}"), b.sleep_time(6), b.count("hypopnea", 60 + n)
            )
        )
        for n in range(4)
    )
    doubt(service, held, "the birth dates differ")
    visited = [middle]
    for _ in range(3):
        text = client.post(f"{visited[-1]}/review", follow_redirects=True).text
        visited.append(client.get(re.search(r'href="([^"]*)">Next to review', text)[1]).location)
    assert visited[:3] == [middle, early, late]
    assert "<h1>Worklist" in client.get(visited[3]).text


def test_a_reader_is_told_what_to_ask_for_and_a_sender_sees_nothing(client, store, sign_in):
    page = store(mild())
    sign_in([Scope.READ], name="reader")
    text = client.get(page + MEDICARE).text
    assert "for the scope submit" in text
    assert "for the scope withdraw" in text
    assert f'action="{page}/' not in text
    assert {
        client.post(f"{page}/{each}").status_code for each in ("facts", "review", "attest", "withdraw")
    } == {403}
    sign_in([Scope.SUBMIT], name="sender")
    assert client.post(f"{page}/facts").status_code == 403


def test_every_rule_has_a_page_and_one_that_was_not_applied_is_named(service, client, store):
    page = store(mild())
    assert {client.get(f"{page}?rule={rule}").status_code for rule in service.basis.rules.ids} == {200}
    one = store(counted_study(identifier="s2"), rule="osa-adult")
    assert "analysed without the rule" in client.get(one + MEDICARE).text
    assert client.get(f"{one}/pdf{MEDICARE}").status_code == 422
