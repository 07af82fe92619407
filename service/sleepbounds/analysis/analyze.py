"""A study, options and a basis in; an analysis out. Pure: no I/O, no clock, no random numbers."""

from sleepbounds.analysis.assessment import assess
from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.panel import consensus_parts
from sleepbounds.analysis.result import result_of
from sleepbounds.analysis.values import Analysis
from sleepbounds.indices import count, pool
from sleepbounds.stats import Bootstrapper, Method, check_confidence, estimate, exact_bootstrap
from sleepbounds.stats.bootstrap import no_bootstrap
from sleepbounds.study import Index, Study


def check(study: Study, options: Options) -> None:
    """Raise any error that `analyze` would, so that a study can be refused before it is stored."""
    check_confidence(options.confidence)
    if options.method is Method.POISSON_APPROX:
        main = pool([count(part) for part in consensus_parts(study).main]).rates.get(Index.AHI)
        if main:
            estimate(main.least, method=options.method, bootstrapper=no_bootstrap)


def analyze(
    study: Study,
    options: Options,
    basis: Basis,
    bootstrapper: Bootstrapper = exact_bootstrap,
    *,
    brief: bool = False,
) -> Analysis:
    """`brief` leaves out what only the JSON and the report show: the paper's bootstrap beside the default
    method, and the additional testing. It saves a quarter of the time, and such a result is never sealed.
    """
    check(study, options)
    if brief and options.method is Method.CLUSTERED:
        bootstrapper = no_bootstrap
    found = assess(study, options, basis, bootstrapper)
    return Analysis(
        study=study,
        options=options,
        basis=basis,
        scorings=found.main.scorings,
        indices=found.main.indices,
        treated=found.treated.indices if found.treated else None,
        evidence=found.evidence,
        decisions=found.decisions,
        result=result_of(found, brief),
    )
