import pytest

from sleepbounds.report.document import report_html
from sleepbounds.report.headline import under_rule
from sleepbounds.study import MEASURES
from tests.support import bundles as b
from tests.support.report_cases import CASES


@pytest.mark.parametrize("name", ["borderline", "no-ahi", "no-index", "counts-only"])
def test_a_report_can_be_had_under_every_rule(name):
    result = CASES[name]().result
    for rule, ruling in result.decisions.items():
        led = under_rule(result, rule, b.BASIS.rules)
        assert ruling.verdict.words in led.conclusion
        assert (
            ruling.at_a_glance in report_html(led, None).partition('class="conclusion"')[0] or not led.leading
        )
        assert {each.measure for each in ruling.settling} <= MEASURES.keys()


def test_it_leads_with_the_rate_that_an_analysis_under_that_rule_would():
    night = (
        b.study(),
        b.sleep(6),
        [b.event("hypopnea", 60 + 380 * n, desaturation=3 + n % 2) for n in range(54)],
    )
    led = under_rule(b.analysis_of(*night).result, "medicare-cpap", b.BASIS.rules).lead
    own = b.analysis_of(*night, headline="medicare-cpap").result.lead
    assert (led.name, led.rate) == (own.name, own.rate)
    assert led.rate.value == 27 / 6
