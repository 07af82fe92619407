import pytest
from msgspec.structs import replace

from sleepbounds.analysis import Options, analyze
from sleepbounds.report.document import report_html
from sleepbounds.report.headline import rate_under, under_rule
from tests.support import bundles as b
from tests.support.report_cases import CASES

NAMES = ["borderline", "no-ahi", "no-index", "counts-only", "home-test", "split"]


@pytest.mark.parametrize("name", NAMES)
def test_a_rule_gives_what_an_analysis_under_it_would_and_a_list_names_the_same_rate(name):
    stored = CASES[name]()
    for rule in stored.result.decisions:
        led = under_rule(stored.result, rule, b.BASIS, Options(), stored.study)
        own = analyze(stored.study, Options(headline=rule), b.BASIS).result
        assert (led.conclusion, led.lead, led.staging) == (own.conclusion, own.lead, own.staging)
        listed = rate_under(stored.result, b.BASIS.rules.get(rule, own.date))
        if isinstance(listed, str):
            assert listed.startswith(own.lead.name)
        else:
            assert (listed and (listed.name, listed.span)) == (own.lead and (own.lead.name, own.lead.span))


@pytest.mark.parametrize("name", NAMES[:4])
def test_without_the_study_the_conclusion_is_made_of_the_verdicts(name):
    result = CASES[name]().result
    for rule, ruling in result.decisions.items():
        led = under_rule(result, rule, b.BASIS, Options(), None)
        assert ruling.verdict.words in led.conclusion
        assert (
            ruling.at_a_glance in report_html(led, None).partition('class="conclusion"')[0] or not led.leading
        )


def test_a_study_that_now_counts_otherwise_changes_no_sealed_figure():
    def night(count):
        scored = [b.event("hypopnea", 60 + 380 * n, desaturation=3 + n % 2) for n in range(count)]
        return b.analysis_of(b.study(), b.sleep(6), scored)

    sealed = night(54).result
    led = under_rule(sealed, "medicare-cpap", b.BASIS, Options(), night(20).study)
    assert (led.lead.name, led.lead.rate.value) == ("AHI 4%", 27 / 6)
    assert led.conclusion.startswith("AHI 4% 4.5/h")
    assert (
        replace(led, **{name: getattr(sealed, name) for name in ("headline", "focus", "lead", "conclusion")})
        == sealed
    )
