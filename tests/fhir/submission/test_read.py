import copy
import json
import random
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest

from sleepbounds import api
from sleepbounds.errors import InputError, SettingsError, UnsoundError
from sleepbounds.fhir import submission_bundle
from sleepbounds.study import Identifier, Link, study_digest
from tests.support.bundles import (
    BASIS,
    DAY,
    HOUR,
    SYSTEM,
    analysis_of,
    analyzed,
    bmi,
    bundle,
    concept,
    condition,
    count,
    encoded,
    epworth,
    event,
    events,
    night,
    observation,
    period,
    person,
    position,
    quantity,
    read,
    reported,
    sleep,
    sleep_time,
    stage,
    study,
)
from tests.support.validator import assert_valid_fhir

RUNS = [("wake", 0, 600), ("n2", 600, 4 * HOUR), ("rem", 4 * HOUR, 5 * HOUR), ("n1", 5 * HOUR, 7 * HOUR)]


def rich_night(stages=None):
    rng = random.Random(1)
    kinds = [
        "obstructive-apnea",
        "central-apnea",
        "obstructive-hypopnea",
        "rera",
        "desaturation",
        "leg-movement",
    ]
    scored = [
        event(
            rng.choice(kinds),
            rng.randrange(7 * HOUR * 10) / 10,
            rng.randrange(5, 30),
            rng.randrange(2, 7),
            True,
        )
        for _ in range(150)
    ]
    lying = [position("supine", 0, 2 * HOUR), position("left", 2 * HOUR, 7 * HOUR)]
    facts = [person(), epworth(12), bmi(31.5), condition("I10"), condition("I63.9", clinical="resolved")]
    return bundle(study(), stages or [stage(*run) for run in RUNS], lying, scored, scored[:3], facts)


def rewritten(submission, write):
    """The same instants, written another way."""
    changed = json.loads(encoded(submission))
    for entry in changed["entry"]:
        span = entry["resource"].get("effectivePeriod", {})
        span.update({side: write(datetime.fromisoformat(text)).isoformat() for side, text in span.items()})
    return changed


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_entries_changes_nothing(seed):
    shuffled = rich_night()
    random.Random(seed).shuffle(shuffled["entry"])
    assert analyzed(shuffled) == analyzed(rich_night())
    assert study_digest(read(shuffled)) == study_digest(read(rich_night()))


@pytest.mark.parametrize("epoch_s", [30, 29, 29.999, 30.001])
def test_stages_by_epoch_equal_stages_as_runs_even_where_each_ends_a_moment_early_or_late(epoch_s):
    epochs = [
        stage(v, s, s + epoch_s if s + 30 < 7 * HOUR else s + 30) for v, a, b in RUNS for s in range(a, b, 30)
    ]
    assert study_digest(read(rich_night(epochs))) == study_digest(read(rich_night()))


def test_the_same_instants_in_another_zone_change_nothing():
    in_utc = rewritten(rich_night(), lambda moment: moment.astimezone(UTC))
    assert analyzed(in_utc)["indices"] == analyzed(rich_night())["indices"]
    assert study_digest(read(in_utc)) == study_digest(read(rich_night()))


@pytest.mark.parametrize("days", [6, 244])
def test_a_clock_change_in_the_night_changes_no_number(days):
    def later(moment):
        return datetime.fromtimestamp(moment.timestamp() + days * DAY, ZoneInfo("America/New_York"))

    moved = rewritten(rich_night(), later)
    assert b"-04:00" in encoded(moved) and b"-05:00" in encoded(moved)
    assert analyzed(moved)["indices"] == analyzed(rich_night())["indices"]


@pytest.mark.parametrize("kind", ["transaction", "batch", "searchset", "document", "message"])
def test_the_bundles_type_spacing_timestamp_and_urls_change_nothing(kind):
    other = rich_night() | {"type": kind, "timestamp": "2026-05-05T10:00:00Z"}
    for number, entry in enumerate(other["entry"]):
        entry["fullUrl"] = f"urn:uuid:00000000-0000-4000-8000-{number:012}"
    spaced = json.dumps(other, indent=2, sort_keys=True).encode("utf-8-sig")
    assert study_digest(read(spaced)) == study_digest(read(rich_night()))


@pytest.mark.parametrize("change", [event("apnea", 9000), epworth(3), person(), condition("I10"), bmi(30)])
def test_any_change_of_content_changes_the_digest(change):
    assert study_digest(read(night(84, 6, change))) != study_digest(read(night()))


def test_erroneous_and_unrelated_entries_are_left_out_and_listed():
    wrong = event("apnea", 50, status="entered-in-error", subject={"reference": "Patient/other"})
    weight = observation(concept("29463-7", "http://loinc.org"), valueQuantity=quantity(80, "kg"))
    result = analyzed(night(84, 6, wrong, weight, {"resourceType": "Media", "status": "completed"}))
    assert result["indices"]["ahi"]["events"] == 84
    assert {(each["what"], each["reason"]) for each in result["ledger"]["skipped"]} == {
        ("apnea", "entered-in-error"),
        ("http://loinc.org|29463-7", "unknown code"),
        ("Media", "not a resource that is read"),
    }


@pytest.mark.parametrize("span", [period(100, 400), period(-DAY, 20 - DAY), {"start": "2026-03-01"}])
def test_an_unknown_code_that_is_long_or_outside_the_recording_is_only_skipped(span):
    unknown = observation(concept("X", "urn:example:lab"), effectivePeriod=span)
    assert analyzed(night(84, 6, unknown))["indices"]["ahi"]["events"] == 84


def test_an_observation_with_no_value_is_not_an_event_or_a_0():
    absent = observation("rera", dataAbsentReason={"text": "not scored"})
    indices = analyzed(night(84, 6, absent, event("apnea", 7, valueBoolean=False)))["indices"]
    assert (indices["ahi"]["events"], "rdi" in indices) == (84, False)


def test_preliminary_scoring_makes_a_preliminary_study_and_a_preliminary_score_does_not():
    assert read(night(84, 6, event("apnea", 7, status="preliminary"))).preliminary
    assert not read(night(84, 6, epworth(7, status="preliminary"))).preliminary


def concept_map(tmp_path, pairs):
    elements = [
        {"code": code, "target": [{"code": target, "equivalence": "equivalent"}]} for code, target in pairs
    ]
    group = {"source": "urn:example:lab", "target": SYSTEM, "element": elements}
    path = tmp_path / "map.json"
    path.write_text(json.dumps({"resourceType": "ConceptMap", "status": "active", "group": [group]}))
    return api.load_basis({"SLEEPBOUNDS_CONCEPT_MAP": str(path)})


def test_a_sites_concept_map_gives_its_local_codes_their_meaning(tmp_path):
    basis = concept_map(
        tmp_path, [("H", "hypopnea"), ("S2", "n2"), ("FL", "ignored"), ("HTN", "hypertension")]
    )
    local = lambda code: concept(code, "urn:example:lab")  # noqa: E731
    staged = observation("sleep-stage", effectivePeriod=period(0, 6 * HOUR), valueCodeableConcept=local("S2"))
    resources = [
        staged,
        events(local("H"), 60, 6),
        events(local("FL"), 30, 6),
        condition("HTN", "urn:example:lab"),
    ]
    result = analyzed(*resources, basis=basis)
    assert (result["indices"]["ahi"]["value"], result["decisions"]["osa-adult"]["standard"]) == (
        10,
        "eligible",
    )


@pytest.mark.parametrize("pairs", [[("H", "hypopnoea")], [("H", "hypopnea"), ("H", "rera")]])
def test_a_bad_concept_map_stops_start_up_and_names_the_place(tmp_path, pairs):
    with pytest.raises(SettingsError, match=r"SLEEPBOUNDS_CONCEPT_MAP: ConceptMap.group\[0\].element\[\d\]"):
        concept_map(tmp_path, pairs)


def test_the_forms_of_one_reference_are_one_patient():
    forms = ["https://ehr.example.org/fhir/Patient/p1", "Patient/p1/_history/3"]
    others = [event("apnea", 9 + n, subject={"reference": form}) for n, form in enumerate(forms)]
    assert read(night(84, 6, person(), others)).patient.key == "Patient/p1"


def test_the_same_id_on_two_servers_is_two_patients():
    other = event("apnea", 9, subject={"reference": "https://b.example.org/Patient/p1"})
    with pytest.raises(UnsoundError, match="two"):
        read(night(84, 6, other, patient="https://a.example.org/Patient/p1"))


@pytest.mark.parametrize(
    ("patient", "key", "link"),
    [
        ({"id": "p1"}, "Patient/p1", Link("Patient/p1")),
        (
            {"identifier": [{"system": "urn:mrn", "value": "7"}]},
            "urn:mrn|7",
            Link(None, Identifier("urn:mrn", "7")),
        ),
    ],
)
def test_a_reference_within_the_bundle_becomes_one_that_holds_outside_it(patient, key, link):
    url = "urn:uuid:0c3151bd-1cbf-4d64-b04d-cd9187a4c6e0"
    submission = night(patient=url)
    submission["entry"].append({"fullUrl": url, "resource": {"resourceType": "Patient", **patient}})
    assert (read(submission).patient.key, read(submission).patient.link) == (key, link)


def test_a_conditional_reference_is_read_as_an_identifier():
    assert read(night(patient="Patient?identifier=urn:mrn%7C7")).patient.key == "urn:mrn|7"


def test_the_report_of_another_test_lends_the_study_neither_its_name_nor_its_order():
    blood = {
        "resourceType": "DiagnosticReport",
        "id": "r",
        "status": "final",
        "code": {"text": "Blood count"},
    }
    found = read(night(84, 6, blood | {"basedOn": [{"reference": "ServiceRequest/blood"}]}))
    assert (found.lab_report, found.orders) == (None, ())


def test_a_start_that_is_written_in_two_zones_has_one_date_in_any_order():
    twice = [
        sleep(6),
        rewritten(bundle(sleep(6)), lambda moment: moment.astimezone(UTC))["entry"][0]["resource"],
    ]
    assert {read(bundle(order, count("apnea", 9))).day for order in (twice, twice[::-1])} == {
        date(2026, 3, 1)
    }


def test_a_score_that_has_no_value_yet_is_unknown():
    assert read(night(84, 6, observation("epworth-score", status="registered"))).facts.epworth is None


def test_a_bundle_that_names_no_patient_reads_to_a_study_without_one():
    assert read(night(patient=None)).patient is None


ROUND_TRIPS = {
    "a full night": rich_night(),
    "counts with no date": bundle(sleep_time(5.78), count("hypopnea", 81), condition("1", "urn:example:lab")),
    "counts with a day": bundle(
        sleep_time(6, effectiveDateTime="2026-03-01"), reported("ahi", 20), person("2019")
    ),
    "a split night": night(84, 6, pap_s=3 * HOUR, rule="4-percent", complete=True),
    "a home test": bundle(study(kind="home-test"), events("apnea", 40, 8)),
    "two nights": night(84, 6, study(start_s=DAY), sleep(5, DAY), events("hypopnea", 50, 5, DAY)),
    "two scorers": bundle(study(), sleep(6), events("apnea", 50, 6, by="a"), events("apnea", 70, 6, by="b")),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_a_study_written_as_a_bundle_reads_back_to_the_same_result(name):
    again = msgspec.json.encode(submission_bundle(read(ROUND_TRIPS[name])))
    first, second = analyzed(ROUND_TRIPS[name]), analyzed(json.loads(again))
    assert first | {"ledger": None} == second | {"ledger": None}


def test_written_submissions_and_their_results_are_valid_fhir(tmp_path):
    written = [msgspec.json.encode(submission_bundle(read(each))) for each in ROUND_TRIPS.values()]
    results = [api.as_fhir(analysis_of(each)) for each in ROUND_TRIPS.values()]
    assert_valid_fhir([api.example_bundle(), *written, *results], tmp_path)


def test_an_undated_study_takes_the_age_on_the_day_it_was_received():
    undated = encoded(bundle(person("2010-06-01"), sleep_time(8), count("obstructive-apnea", 20)))
    ages = [
        api.read_submission(undated, "application/fhir+json", BASIS, received=day).facts.age
        for day in (date(2028, 5, 31), date(2028, 6, 1))
    ]
    assert ages == [(17, 17), (18, 18)]


def leaves(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from leaves(child)


ODD = [
    None,
    "",
    0,
    -1,
    1e300,
    10**40,
    True,
    [],
    {},
    "0001-01-01T00:00:00+14:00",
    "9999-12-31",
    "2026",
    "\ud800",
    "rem",
]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_bundle_is_analysed_or_refused_and_never_crashes(seed):
    rng, outcomes = random.Random(seed), set()
    parts = [study(rule="4-percent", pap_s=HOUR, complete=True), sleep(2, by="a"), sleep(2, by="b"), person()]
    parts += [event("hypopnea", 90, 12, 4, True), epworth(4, effectiveDateTime="2026-01"), reported("ahi", 3)]
    parts += [condition("I10", onsetDateTime="2020"), study(start_s=DAY), sleep(1, DAY)]
    parts[6]["effectiveDateTime"] = parts[0]["effectivePeriod"]["start"]
    for _ in range(250):
        damaged = copy.deepcopy(bundle(*rng.sample(parts, rng.randint(8, 10))))
        node, key = rng.choice(list(leaves(damaged)))
        node.pop(key) if rng.random() < 0.3 else node.__setitem__(key, rng.choice(ODD))
        try:
            api.as_fhir(api.analyze(read(damaged), basis=BASIS))
            outcomes.add("analysed")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"analysed", "refused"}


def test_a_value_may_give_our_code_as_text():
    def as_text(rule):
        header = study(component=[{"code": concept("hypopnea-rule"), "valueString": rule}])
        marks = [
            observation(code, effectivePeriod=period(0, 6 * HOUR), valueString=text)
            for code, text in (("sleep-stage", "n2"), ("body-position", "supine"))
        ]
        return read(bundle(header, *marks, events("hypopnea", 30, 6)))

    coded = bundle(
        study(rule="4-percent"), sleep(6), position("supine", 0, 6 * HOUR), events("hypopnea", 30, 6)
    )
    assert study_digest(as_text("4-percent")) == study_digest(read(coded))
    with pytest.raises(UnsoundError, match="is none of"):
        as_text("hypopnea")
