"""What is odd in an input. The study in these Bundles begins at 22:00 on 1 March 2026."""

import json
import tracemalloc
from datetime import UTC

import msgspec
import pytest

from sleepbounds import api
from sleepbounds.errors import UnsoundError
from sleepbounds.fhir import submission_bundle
from sleepbounds.study import Draft, EventKind, RecordingDraft, ReportedFigure, Stage, assemble, study_digest
from sleepbounds.study.assembly.marks import MarkTable
from sleepbounds.study.terms import Term
from tests.support import bundles as b
from tests.support import hl7_messages as v2
from tests.support.bundles import DAY, HOUR

LOINC = "http://loinc.org"
NIGHT = {"effectivePeriod": b.period(0, 8 * HOUR)}
NIGHT_BEFORE = {"effectivePeriod": b.period(-DAY, 8 * HOUR - DAY)}
WATCH = {"device": {"display": "watch"}}
RESIDUAL = b.concept("8410792", "urn:iso:std:iso:11073:10101")
LATER = {"component": [{"code": b.concept("added-later"), "valueBoolean": True}]}


def ahi(*resources):
    return b.analyzed(*resources)["indices"]["ahi"]["value"]


def unknown(text, value, unit):
    return b.observation({"text": text}, valueQuantity=b.quantity(value, unit))


@pytest.mark.parametrize("header", [[], [b.study()]])
@pytest.mark.parametrize(
    "other",
    [
        b.sleep_time(7, **NIGHT_BEFORE),
        b.sleep_time(7, **NIGHT, **WATCH),
        b.sleep_time(7, effectiveDateTime="2026-02-20"),
        b.sleep_time(1, effectivePeriod=b.period(16 * HOUR, 17 * HOUR)),
        b.sleep_time(7, effectivePeriod=b.period(-7 * DAY, DAY)),
        b.stage("asleep", -DAY, 7 * HOUR - DAY, **WATCH),
        b.observation(RESIDUAL, valueQuantity=b.quantity(2, "/h"), **NIGHT_BEFORE),
        b.observation("total-sleep-time"),
        unknown("REM sleep", 20, "%"),
        unknown("N2 duration", 200, "min"),
        b.observation(
            {"text": "Technician note"}, valueString="To the toilet", effectivePeriod=b.period(9, 99)
        ),
    ],
)
def test_what_is_no_part_of_the_study_is_left_out_with_a_line(header, other):
    result = b.analyzed(header, b.count("hypopnea", 108, **NIGHT), b.sleep_time(6, **NIGHT), other)
    assert (result["indices"]["ahi"]["value"], len(result["ledger"]["skipped"])) == (18, 1)


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ([b.count("hypopnea", 9), b.sleep_time(7, **NIGHT_BEFORE)], "outside the recording"),
        ([b.sleep(6), b.reported("ahi", 30, **NIGHT_BEFORE)], "outside the recording"),
        ([b.sleep(6), b.observation("ahi")], "no value"),
        ([b.sleep(6), b.count("hypopnea", 9), b.observation(b.concept("90560-4", LOINC))], "no value"),
        ([b.sleep(6), b.sleep(6, DAY)], "360 min of staged sleep"),
        ([b.sleep(6), b.events("hypopnea", 30, 6, desaturation=0.04)], "fractions"),
        ([b.sleep(6), b.events("hypopnea", 30, 6), b.events("apnea", 30, 6)], "30 of the 60"),
        (
            [b.sleep(6), b.event({"text": "X"}, 9), b.count({"text": "apnoe"}, 3), b.stage("n9", 0, 1)],
            "apnoe.*X.*n9",
        ),
    ],
)
def test_what_would_give_a_wrong_index_is_refused(resources, words):
    with pytest.raises(UnsoundError, match=words):
        b.read(b.bundle(b.study(scored=["hypopnea"]), *resources))


@pytest.mark.parametrize(("kind", "shift_s"), [("central-apnea", 0.001), ("apnea", 0), ("apnea", -0.6)])
def test_the_same_events_twice_count_once_and_keep_their_type(kind, shift_s):
    result = b.analyzed(b.sleep(6), b.events("central-apnea", 60, 6), b.events(kind, 60, 6, shift_s))
    assert (result["indices"]["ahi"]["events"], result["indices"]["cai"]["events"]) == (60, 60)
    assert result["ledger"]["events"][kind]["left_out"] == {"duplicate": 60}


def test_a_saturation_is_not_taken_for_a_fall():
    sent = b.bundle(b.sleep(6), b.events("hypopnea", 60, 6, desaturation=91))
    assert b.read(sent).cautions
    assert "ahi-4" not in b.analyzed(sent)["indices"]


@pytest.mark.parametrize("odd", [*map(b.person, ("0061-05-01", "1900-01-01", "xx")), b.bmi(3), b.bmi(0)])
def test_an_implausible_fact_is_unknown(odd):
    study = b.read(b.night(60, 6, odd))
    assert (study.facts.age, study.facts.body_mass_index, len(study.skipped)) == (None, None, 1)


@pytest.mark.parametrize("day", ["1970-01-01", "1969-12-31T19:00:00-05:00", "1985-01-01", "2099-01-01"])
def test_a_stand_in_date_makes_no_child(day):
    study = b.read(b.bundle(b.person("1968"), b.sleep_time(6), b.reported("ahi", 9, effectiveDateTime=day)))
    assert (study.day, study.facts.is_child, len(study.notes)) == (None, False, 1)


@pytest.mark.parametrize(
    ("day", "more", "counts"),
    [
        ("2025-02-28", {}, False),
        ("2025-03-01", {}, True),
        ("2026-04-01", {}, True),
        ("2026-04-02", {}, False),
        ("2026-12-01", LATER, True),
    ],
)
def test_a_score_counts_from_12_months_before_to_30_days_after(day, more, counts):
    sent = b.night(60, 6, b.epworth(16, effectiveDateTime=day, **more))
    assert (b.read(sent).facts.epworth == 16) is counts
    assert (f"Epworth 16 on {day}" in json.dumps(b.analyzed(sent)["decisions"])) is counts


def test_a_site_can_widen_the_window():
    basis = api.load_basis({"SLEEPBOUNDS_SCORE_MONTHS_BEFORE": "24"})
    assert (
        b.read(b.night(60, 6, b.bmi(30, effectiveDateTime="2024-06-01")), basis).facts.body_mass_index == 30
    )


@pytest.mark.parametrize("typed", [36, 60, 72])
def test_loincs_typed_hypopneas_are_part_of_its_total(typed):
    numbers = {"90560-4": 36, "90555-4": 72, "90556-2": typed}
    parts = [{"code": b.concept(code, LOINC), "valueInteger": n} for code, n in numbers.items()]
    apart = b.bundle(b.sleep_time(6), [b.observation(**part) for part in parts])
    assert ahi(apart) == ahi(written(b.read(apart))) == 18
    assert ahi(b.sleep_time(6), b.observation(b.concept("90568-7", LOINC), component=parts)) == 18
    message = v2.oru(
        v2.obx("93832-4^^LN", 6, "h"), *(v2.obx(f"{code}^^LN", n) for code, n in numbers.items())
    )
    assert api.as_json(api.analyze(v2.read(message)))["indices"]["ahi"]["value"] == 18


def written(study):
    return json.loads(msgspec.json.encode(submission_bundle(study)))


def test_artifact_dates_cautions_and_notes_survive_a_bundle():
    scores = b.epworth(12, effectiveDateTime="2026-11-01", **LATER), b.bmi(30, effectiveDateTime="2026-01-05")
    sent = b.night(60, 6, b.event("artifact", 7 * HOUR, HOUR), *scores, kind="home-test")
    study = msgspec.structs.replace(b.read(sent), cautions=("a doubt",), notes=("A note.",), skipped=())
    again = msgspec.structs.replace(b.read(written(study)), skipped=())
    assert again.recordings[0].artifacts == ((7 * HOUR * 1000, 8 * HOUR * 1000),)
    assert (again.facts, again.cautions, again.notes) == (study.facts, study.cautions, study.notes)
    assert study_digest(again) == study_digest(study)


def crowded_night(marks, scorer=None):
    draft = Draft(str, [RecordingDraft(start_s=0, end_s=8 * HOUR, scored={EventKind.APNEA})])
    for number in range(marks):
        draft.mark(Stage.N2, number * 8 * HOUR / marks, (number + 1) * 8 * HOUR / marks, 0, scorer=scorer)
    return draft


def test_the_marks_are_not_searched_again_for_each_figure_of_another_night(monkeypatch):
    draft, searches, among = crowded_night(960), [], MarkTable.among
    draft.zone_at = lambda place: UTC
    draft.summaries = [ReportedFigure(Term.TOTAL_SLEEP_TIME, HOUR, 0, at_s=-30 * DAY)] * 1000
    monkeypatch.setattr(MarkTable, "among", lambda *given: searches.append(1) or among(*given))
    [skipped] = assemble(draft).skipped
    assert (skipped.reason, skipped.count) == ("of an earlier study", 1000)
    assert len(searches) < 100


def test_a_long_name_of_a_scorer_is_not_copied_for_each_mark():
    draft = crowded_night(2000, scorer="x" * 10_000)
    draft.mark(EventKind.APNEA, 60, 80, 0, scorer="another")
    tracemalloc.start()
    try:
        assemble(draft)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
