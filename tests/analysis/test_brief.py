"""A brief analysis skips work, and the formats that take one must not show it."""

from datetime import UTC, datetime

import pytest

from sleepbounds import api, hl7
from sleepbounds.analysis import analyze
from sleepbounds.cli.render.result_table import result_text
from sleepbounds.fhir import Stamp, result_bundle
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.stats import Method
from sleepbounds.study import Identifier, Index
from tests.support.report_cases import CASES

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def written(analysis):
    result, header = analysis.result, hl7.Header("1", NOW, hl7.ResultStatus.FINAL)
    message = hl7.result_message(result, header, site=hl7_site(analysis.basis), patient=Identifier("H", "1"))
    return result_bundle(result, Stamp("0" * 32, NOW)), message, api.as_row(analysis), result_text(result)


@pytest.mark.parametrize("case", CASES)
def test_fhir_hl7_csv_and_the_table_are_the_same_from_a_brief_analysis(case):
    full = CASES[case]()
    assert written(analyze(full.study, full.options, full.basis, brief=True)) == written(full)


@pytest.mark.parametrize("method", Method)
def test_a_method_that_rests_on_the_bootstrap_keeps_it(method):
    study = CASES["borderline"]().study
    full, brief = (api.analyze(study, method=method, brief=each) for each in (False, True))
    assert written(brief) == written(full)
    has_bootstrap = Method.BOOTSTRAP in brief.result.indices[Index.AHI].intervals
    assert has_bootstrap == (method is not Method.CLUSTERED)
