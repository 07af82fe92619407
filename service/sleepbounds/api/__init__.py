"""sleepbounds as a library: the same reading, analysis and intervals as the service.

>>> from sleepbounds import api
>>> study = api.read_submission(api.example_bundle(), "application/fhir+json", api.load_basis())
>>> api.as_json(api.analyze(study))["decisions"]["osa-adult"]["inclusive"]
'eligible'
"""

from sleepbounds.analysis import Analysis, Basis, IndexResult, compare
from sleepbounds.analysis.cohort import Cohort
from sleepbounds.api.cohort import cohort_of_counts, cohort_of_studies
from sleepbounds.api.studies import analyze, as_fhir, as_hl7, as_json, as_row, interval
from sleepbounds.api.synthetic import example_bundle
from sleepbounds.errors import InputError
from sleepbounds.ingest.basis import load_basis
from sleepbounds.ingest.reading import read_file, read_hypnodensity, read_submission
from sleepbounds.labfiles import Details
from sleepbounds.result.values import Response
from sleepbounds.stats import proportion_interval, resolvable_rates, testing_time
from sleepbounds.study import Index, Study
from sleepbounds.study.pooling import pooled

__all__ = [
    "Analysis",
    "Basis",
    "Cohort",
    "Details",
    "Index",
    "IndexResult",
    "InputError",
    "Response",
    "Study",
    "analyze",
    "as_fhir",
    "as_hl7",
    "as_json",
    "as_row",
    "cohort_of_counts",
    "cohort_of_studies",
    "compare",
    "example_bundle",
    "interval",
    "load_basis",
    "pooled",
    "proportion_interval",
    "read_file",
    "read_hypnodensity",
    "read_submission",
    "resolvable_rates",
    "testing_time",
]
