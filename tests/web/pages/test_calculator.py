import re

import pytest

from tests.support.report_cases import MARKUP, words
from tests.support.service import row_counts


@pytest.mark.parametrize("hours", ["5.78", "5,78", " 5:47 "])
def test_the_papers_example_needs_no_token_and_stores_nothing(service, client, hours):
    before = row_counts(service)
    answer = client.get("/", query_string={"events": "81", "hours": hours})
    text = words(answer.text)
    assert "AHI 14.0 /h 95% interval 10.3 to 20.2" in text
    assert "Poisson, the least it can be 11.1 to 17.4" in text
    assert "Mild to moderate" in text
    assert "Cannot be told from 15" in text
    assert answer.text.count("<svg") == 5
    assert "Set-Cookie" not in answer.headers
    assert row_counts(service) == before


def test_a_rate_of_3_takes_about_the_papers_9_7_hours_to_tell_from_5(client):
    assert re.search(r"It would take 9\.[67] h of sleep", words(client.get("/?events=18&hours=6").text))


def test_a_rate_is_not_called_clear_where_only_the_clustered_interval_holds_the_threshold(client):
    assert "Below 5, but not clearly if events cluster" in words(client.get("/?events=10&hours=6").text)


def test_a_child_is_graded_by_a_childs_thresholds(client):
    assert "interval Severe" in words(client.get("/?events=120&hours=8&patient=child").text)


@pytest.mark.parametrize(
    ("events", "hours"), [(0, "0:01"), (1, "0:01"), (0, "744"), (1, "744"), (20_000, "6"), (20_000, "744")]
)
@pytest.mark.parametrize("patient", ["adult", "child"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_most_extreme_input_gives_a_page_of_ordinary_size(client, events, hours, patient):
    answer = client.get("/", query_string={"events": events, "hours": hours, "patient": patient})
    assert answer.status_code == 200
    assert len(answer.data) < 100_000
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", answer.text)


def test_more_events_than_fit_in_the_time_are_refused_at_the_field(client):
    assert 'class="problem" id="events-help"' in client.get("/?events=20000&hours=0:01").text


@pytest.mark.parametrize(
    ("field", "typed"),
    [
        *(("events", typed) for typed in ("", "-1", "1.5", "20001", "1e3", "9" * 5000, MARKUP)),
        *(("hours", typed) for typed in ("", "0", "0:00", "nan", "inf", "745", "5:60", "1,000", MARKUP)),
        ("confidence", "1"),
    ],
)
def test_a_wrong_value_is_explained_at_its_own_field(client, field, typed):
    answer = client.get("/", query_string={"events": "81", "hours": "6"} | {field: typed})
    assert answer.status_code == 400
    assert re.findall(r'class="problem" id="(\w+)-help"', answer.text) == [field]
    assert not re.search("<svg|<img", answer.text)
