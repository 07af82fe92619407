import re

import pytest

from tests.support.report_cases import MARKUP, words
from tests.support.samples import model_interval
from tests.support.service import row_counts


@pytest.mark.parametrize("hours", ["5.78", "5,78", " 5:47 "])
def test_the_papers_example_needs_no_token_and_stores_nothing(service, client, hours):
    before = row_counts(service)
    answer = client.get("/", query_string={"events": "81", "hours": hours})
    text = words(answer.text)
    assert "14.0 /h 95% interval {:.1f} to {:.1f}".format(*model_interval(81, 5.78)) in text
    assert "estimated from the count, is 10.3 to 20.2" in text
    assert "Mild The interval reaches up to moderate" in text
    assert "Cannot be told from 15" in text
    assert answer.text.count("<svg") == 5
    assert "Set-Cookie" not in answer.headers
    assert row_counts(service) == before


def test_the_sleep_needed_is_that_after_which_the_interval_ends_on_the_threshold(client):
    text = words(client.get("/?events=18&hours=6").text)
    hours = float(re.search(r"Cannot be told from 5 \d+% ([\d.]+)\sh", text)[1])
    assert model_interval(3 * hours, hours)[1] == pytest.approx(5, abs=0.01)


def test_a_child_is_graded_by_a_childs_thresholds(client):
    assert "as measured Severe" in words(client.get("/?events=120&hours=8&patient=child").text)


@pytest.mark.parametrize(
    ("events", "hours"), [(0, "0:01"), (1, "0:01"), (0, "744"), (1, "744"), (20_000, "6"), (20_000, "744")]
)
@pytest.mark.parametrize("patient", ["adult", "child"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_most_extreme_input_gives_a_page_of_ordinary_size(client, events, hours, patient):
    answer = client.get(
        "/", query_string={"events": events, "hours": hours, "patient": patient, "nights": hours}
    )
    assert answer.status_code == 200
    assert len(answer.data) < 100_000
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", answer.text)


def test_more_events_than_fit_in_the_time_are_refused_at_the_field(client):
    assert 'class="problem" id="events-help"' in client.get("/?events=20000&hours=0:01").text


@pytest.mark.parametrize(
    ("field", "typed"),
    [
        *(("events", typed) for typed in ("-1", "1.5", "20001", "1e3", "9" * 5000, MARKUP)),
        *(
            ("hours", typed)
            for typed in ("347", "347:30", "0", "0:00", "nan", "inf", "745", "5:60", "1,000", MARKUP)
        ),
        *(("ahi", typed) for typed in ("-1", "347", "nan", "1e1", MARKUP)),
        *(("minutes", typed) for typed in ("-1", "5:47", "1441", "347", MARKUP)),
        ("confidence", "1"),
    ],
)
def test_a_wrong_value_is_explained_at_its_own_field(client, field, typed):
    answer = client.get("/", query_string={"events": "81", "hours": "6"} | {field: typed})
    assert answer.status_code == 400
    assert re.findall(r'class="problem" id="(\w+)-help"', answer.text) == [field]
    assert not re.search("<svg|<img", answer.text)


@pytest.mark.parametrize(
    "query",
    [
        "ahi=14.0&minutes=347",
        "ahi=14&hours=5:47",
        "ahi=14,0&hours=05:47:00",
        "ahi=14.0&hours=5&minutes=47",
        "ahi=14.0&events=81&hours=5.8&minutes=347",
        "ahi=14.0/h&minutes=347.0 min",
        "ahi=14.0 events per hour&hours=5h 47m",
        "ahi=14.0 /Hr&hours=5 hours, 47 minutes",
        "ahi=14.0&hours=5h47",
        "ahi=14.0&hours=5:47 h",
        "ahi=&events=81&hours=&minutes=347",
    ],
)
def test_a_labs_summary_is_taken_however_it_is_written(client, query):
    text = words(client.get(f"/?{query}").text)
    interval = "95% interval {:.1f} to {:.1f}".format(*model_interval(81, 347 / 60))
    assert f"81 events in 5 h 47 min 14.0 /h {interval}" in text


@pytest.mark.parametrize(
    ("ahi", "minutes", "patient", "grade"),
    [
        ("15.0", 345, "adult", "Moderate"),  # the nearest count, 86, gives 14.96
        ("14.9", 133, "adult", "Mild"),
        ("4.9", 130, "adult", "Normal"),  # 11 gives 5.08
        ("14.96", 360, "adult", "Mild"),  # 90 gives 15
        ("7.25", 200, "adult", "Mild"),
        ("22.3", 95, "adult", "Moderate"),  # 35 gives 22.1
        ("0.1", 200, "adult", "Normal"),  # no event at all
        ("1.0", 445, "child", "Mild"),  # 7 gives 0.94
        ("5.0", 430, "child", "Mild"),  # 36 gives 5.02
    ],
)
def test_an_index_comes_back_as_typed_though_its_count_is_rounded(client, ahi, minutes, patient, grade):
    text = words(client.get("/", query_string={"ahi": ahi, "minutes": minutes, "patient": patient}).text)
    assert f"min {ahi} /h" in text
    assert f"as measured {grade} " in text


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("events=14.0&minutes=347", "move it to “AHI”"),
        ("events=14/h&minutes=347", "move it to “AHI”"),
        ("ahi=14.0&hours=20 min", "go under “Minutes”"),
        ("ahi=14.0&minutes=30 h", "go under “Hours”"),
        ("ahi=14.0&hours=347", "move them to “Minutes”"),
        ("ahi=14.0&hours=347&nights=40", "move them to “Minutes”"),
        ("ahi=14.0&minutes=5.78", "move them to “Hours”"),
        ("ahi=14.0&minutes=5:47", "go under “Hours”"),
        ("ahi=14.0&events=14&minutes=347", "are an AHI of 2.4, not 14.0"),
        ("ahi=14.6&events=87&minutes=347", "are an AHI of 15.0, not 14.6"),
        ("ahi=14.0&hours=5.47&minutes=347", "“Hours” says 5 h 28 min"),
        ("ahi=14.0", "Enter the sleep time"),
        ("minutes=347", "Enter the AHI"),
    ],
)
def test_a_figure_in_the_wrong_field_or_at_odds_with_another_gives_no_answer(client, query, advice):
    answer = client.get(f"/?{query}")
    assert answer.status_code == 400
    assert advice in words(answer.text)
    assert "<svg" not in answer.text


def test_several_nights_are_taken_once_the_box_is_ticked(client):
    assert 'name="nights" value="40"' in client.get("/?events=560&hours=40").text
    assert "14.0 /h" in words(client.get("/?events=560&hours=40&nights=40").text)
