"""Medicare's rule, from the submitted Bundle to the verdicts."""

import pytest

from tests.rules.evidence_builders import signs
from tests.support import bundles as b

HYPERTENSION, INSOMNIA, FIBRILLATION = b.condition("I10"), b.condition("G47.00"), b.condition("I48.91")
ALERT, SLEEPY = b.epworth(4), b.epworth(14)


def analysis(hours, *resources, **header):
    header = b.study(**{"complete": True} | header)
    return b.analysis_of(header, b.person(), b.sleep(hours), *resources, method="poisson")


def deep(number, hours):
    return b.events("hypopnea", number, hours, desaturation=4)


def medicare(result):
    return result.decisions["medicare-cpap"]


@pytest.mark.parametrize(
    ("events", "hours", "facts", "expected"),
    [
        (90, 6, [ALERT], "EE-"),
        (87, 6, [ALERT], "-E-"),
        (94, 6.5, [ALERT], "-E-"),
        (94, 6.5, [HYPERTENSION], "EEE"),
        (27, 6, [INSOMNIA], "-E-"),
        (26, 6, [INSOMNIA], "-E-"),
        (60, 6, [ALERT, FIBRILLATION], "---"),
        (30, 1.5, [ALERT], "EE-"),
        (29, 2, [ALERT], "---"),
        (9, 1.5, [SLEEPY], "---"),
        (20, 1, [HYPERTENSION], "EEE"),
    ],
)
def test_the_verdicts_at_the_edges_of_the_rule(events, hours, facts, expected):
    assert signs(medicare(analysis(hours, deep(events, hours), facts))) == expected


def test_atrial_fibrillation_counts_for_treatment_though_not_for_medicare():
    assert signs(analysis(6, deep(60, 6), ALERT, FIBRILLATION).decisions["osa-adult"]) == "EEE"


def test_with_no_facts_submitted_a_mild_night_needs_information():
    assert signs(medicare(analysis(6, deep(60, 6), complete=None))) == "???"


def test_shallow_hypopneas_and_reras_count_for_nothing():
    shallow = b.events("hypopnea", 60, 5, start_s=40, desaturation=3)
    assert signs(medicare(analysis(6, deep(24, 6), shallow, b.events("rera", 30, 6), SLEEPY))) == "-E-"


def test_a_home_test_is_judged_on_the_hours_recorded_and_not_the_sleep_reported():
    header = b.study(hours=8, kind="home-test", complete=True)
    result = b.analysis_of(header, b.person(), b.sleep_time(6), deep(100, 8), ALERT, method="poisson")
    assert signs(medicare(result)) == "-E-"
    assert "CMS RDI 12.5/h (interval 10.2 to 15.2)" in medicare(result).reasons()


def test_hypopneas_with_no_rule_or_desaturation_need_information():
    apneas, hypopneas = b.events("obstructive-apnea", 4, 2), b.events("hypopnea", 40, 2)
    decision = medicare(analysis(2, apneas, hypopneas, ALERT))
    assert decision.standard == "needs-information"
    [missing] = decision.missing
    assert "desaturation" in missing and "40" in missing


def test_a_night_with_two_ahis_is_judged_on_the_lower_and_the_text_says_why():
    shallow = b.events("hypopnea", 90, 6, desaturation=3)
    decision = medicare(analysis(6, b.events("obstructive-apnea", 6, 6), deep(12, 6), shallow))
    assert decision.standard == "not-eligible"
    assert "AHI 4% 3.0/h" in decision.reasons()
    assert "does not use the AHI of 18.0/h" in decision.reasons()


def test_a_high_rdi_made_of_reras_does_not_qualify():
    decision = medicare(analysis(6, b.events("obstructive-apnea", 18, 6), b.events("rera", 80, 6)))
    assert decision.standard == "not-eligible"
    assert "does not use the RDI of 16.3/h" in decision.reasons()
