from datetime import date

import pytest

from sleepbounds.errors import InputError, SettingsError
from sleepbounds.rules import Measured, decide, parse_rules, shipped_rule_files
from sleepbounds.study import Index
from tests.rules.evidence_builders import at, evidence, patient, rate, signs

MEDICARE = shipped_rule_files()["medicare-cpap.toml"].decode()
SITE = """id = "acme"
version = "1"
title = "Acme's policy"
source = "An example"
sourcing = "unverified"
policy = "standard"
patients = "all"
study_types = ["psg"]

[eligible]
all = ["rate"]

[criteria.rate]
text = "An RDI of 20"
measure = "rdi"
at_least = 20
"""


def book(*texts):
    return parse_rules(shipped_rule_files() | {f"site-{n}.toml": t.encode() for n, t in enumerate(texts)})


def version(name, *lines, text=SITE):
    return text.replace('version = "1"', "\n".join((f'version = "{name}"', *lines)))


@pytest.mark.parametrize("text", [SITE, "\ufeff" + SITE.replace("\n", "\r\n")])
def test_a_site_adds_a_rule_with_a_file_alone(text):
    rules = book(text)
    assert rules.ids[-2:] == ("hgns", "acme")
    assert rules.get("acme").measures == {Index.RDI}
    assert signs(decide(rules.get("acme"), evidence(rdi=at(19, 16, 22)))) == "-E-"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("at_least = 20", "at_least 20", "not valid TOML.*line 16"),
        ("at_least = 20", "at_least = 20\nat_mots = 30", "criteria.rate: .*unknown field `at_mots`"),
        ("at_least = 20", "", "criteria.rate: needs a limit"),
        ("at_least = 20", "at_least = nan", "criteria.rate: .*finite"),
        ("at_least = 20", 'at_least = "20"', "criteria.rate.at_least: Expected"),
        ("at_least = 20", "at_least = 20\nmore_than = 5", "criteria.rate: .*same side"),
        ("at_least = 20", "at_least = 20\nless_than = 20", "criteria.rate: no value"),
        ('"rdi"', '"rid"', "criteria.rate: unknown measure 'rid'; choose from ahi"),
        ('"rdi"', '"central-share"', "criteria.rate: a share runs from 0 to 1"),
        ('measure = "rdi"', "", "criteria.rate: needs one of measure"),
        ('measure = "rdi"\nat_least = 20', 'conditions = ["gout"]', "criteria.rate.conditions.*gout.*stroke"),
        ('measure = "rdi"\nat_least = 20', "conditions = []", "criteria.rate: lists no condition"),
        ('["rate"]', '["rat"]', "eligible: there is no criterion 'rat'"),
        ('["rate"]', "[]", "eligible: a group has one key"),
        ('["rate"]', '["rate"]\nany = ["rate"]', "eligible: a group has one key"),
        ('["rate"]', "[" * 2000, "nested too deeply"),
        ("= 20", '= 20\n[criteria.spare]\ntext = "x"\nage_group = "adults"', "criteria.spare: is not used"),
        ("= 20", '= 20\n[[other_readings]]\ntext = "x"\ncriteria.rat.at_most = 1', "no criterion 'rat'"),
        ('"standard"', '"strict"', "policy: .*choose from standard, inclusive, exclusive"),
        ('["psg"]', '["on-therapy"]', "study_types.*on-therapy"),
        ('"acme"', '"Acme CPAP"', "id: must be"),
        ('source = "An example"', "", "missing required field `source`"),
        ("title", 'payor = "x"\ntitle', "unknown field `payor`"),
        (
            "title",
            "in_force_from = 2026-01-02\nin_force_until = 2026-01-01\ntitle",
            "in_force_until: lies before",
        ),
        ("title", 'replaces = ["0"]\ntitle', "replaces: acme has no version '0'"),
        ("title", 'replaces = ["1"]\ntitle', "replaces: .*itself"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_name_the_place_and_the_cause(old, new, message):
    with pytest.raises(SettingsError, match=f"^site-0.toml.*{message}"):
        book(SITE.replace(old, new))


def test_a_file_in_another_encoding_is_refused():
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        parse_rules({"acme.toml": SITE.encode("utf-16")})


@pytest.mark.parametrize("copy", [MEDICARE, version("site", text=MEDICARE)], ids=["same", "another"])
def test_a_copy_of_a_shipped_rule_never_takes_its_place_silently(copy):
    with pytest.raises(SettingsError, match=r"medicare-cpap\.toml and site-0\.toml"):
        book(copy)


def test_a_replacement_takes_over_only_on_its_own_dates():
    rules = book(version("2", 'replaces = ["1"]', text=MEDICARE.replace("= 2024-01-01", "= 2026-07-01")))
    days = [date(2020, 1, 1), date(2026, 6, 30), date(2026, 7, 1), None]
    assert [rules.get("medicare-cpap", day).version for day in days] == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    ("day", "expected", "in_force"),
    [
        ("2019-12-31", "old", False),
        ("2020-01-01", "old", True),
        ("2020-12-31", "old", True),
        ("2021-02-01", "old", False),
        ("2021-12-01", "new", False),
        ("2022-01-01", "new", True),
        ("2030-01-01", "new", False),
    ],
)
def test_a_study_is_judged_by_the_version_of_its_day_or_else_the_nearest_with_a_note(day, expected, in_force):
    rules = book(
        version("old", "in_force_from = 2020-01-01", "in_force_until = 2020-12-31"),
        version("new", "in_force_from = 2022-01-01", "in_force_until = 2022-12-31"),
    )
    day = date.fromisoformat(day)
    rule = rules.get("acme", day)
    assert (rule.version, rule.in_force_on(day)) == (expected, in_force)
    assert ("nearest" not in decide(rule, evidence(rdi=at(30)), None, day).reasons()) == in_force


def test_an_unknown_id_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="unknown rule 'acme'; choose from osa-adult"):
        book().get("acme")


@pytest.mark.parametrize(
    ("events", "hours", "facts", "expected", "by_rounding"),
    [
        (87, 6, patient(), "EE-", True),
        (94, 6.5, patient(), "-E-", False),
        (27, 6, patient("insomnia"), "EE-", True),
        (26, 6, patient("insomnia"), "-E-", False),
    ],
)
def test_a_site_can_round_half_up_and_is_told_where_that_decides(events, hours, facts, expected, by_rounding):
    copy = version("rounded", 'replaces = ["1"]', text=MEDICARE.replace('"none"', '"half-up"'))
    decision = decide(
        book(copy).get("medicare-cpap"), evidence(facts, hours=hours, ahi_4=rate(events, hours))
    )
    assert signs(decision) == expected
    assert ("Without rounding" in decision.reasons()) == by_rounding


def test_doubtful_events_that_lead_to_different_branches_still_give_a_verdict():
    text = SITE.replace('all = ["rate"]', 'any = ["rate", "mild"]')
    text += '[criteria.mild]\ntext = "Mild"\nmeasure = "rdi"\nat_least = 5\nless_than = 20\n'
    assert signs(decide(book(text).get("acme"), evidence(rdi=Measured(at(10), at(30))))) == "EEE"
