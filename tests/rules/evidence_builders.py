"""Evidence from counts, with exact intervals from SciPy's distributions."""

from scipy.special import betaincinv, gammaincinv

from sleepbounds.rules import Evidence, Measured, Reading, Verdict, decide, parse_rules, shipped_rule_files
from sleepbounds.stats import Interval
from sleepbounds.study import MEASURES, Condition, Facts, StudyType

BOOK = parse_rules(shipped_rule_files())
SIGNS = {
    Verdict.ELIGIBLE: "E",
    Verdict.NOT_ELIGIBLE: "-",
    Verdict.NEEDS_INFORMATION: "?",
    Verdict.NOT_APPLICABLE: "x",
}
_MEASURES = {measure.replace("-", "_"): measure for measure in MEASURES}


def at(value, lower=None, upper=None, *, events=100, cautious=None):
    """With no bounds, an interval too narrow to matter."""
    interval = Interval(value - 1e-4 if lower is None else lower, value + 1e-4 if upper is None else upper)
    return Reading(value, events, interval, Interval(*cautious) if cautious else interval)


def rate(events, hours):
    lower = gammaincinv(events, 0.025) if events else 0.0
    return at(events / hours, lower / hours, gammaincinv(events + 1, 0.975) / hours, events=events)


def share(part, whole):
    lower = betaincinv(part, whole - part + 1, 0.025) if part else 0.0
    upper = betaincinv(part + 1, whole - part, 0.975) if part < whole else 1.0
    return at(part / whole if whole else 0.0, lower, upper, events=part)


def patient(*conditions, **changes):
    """An adult of 50 with an Epworth score of 4 and nothing else on a complete problem list."""
    known = {"age": (50, 50), "epworth": 4, "body_mass_index": 28.0, "problem_list_complete": True}
    return Facts(conditions=frozenset(map(Condition, conditions)), **known | changes)


def evidence(facts=None, *, hours=6.0, study_type="psg", **readings):
    measures = {
        _MEASURES[name]: reading if isinstance(reading, Measured) else Measured(reading, reading)
        for name, reading in readings.items()
    }
    return Evidence(StudyType(study_type), hours, facts or patient(), measures)


def judge(rule_id, facts=None, *, policy=None, **study):
    return decide(BOOK.get(rule_id), evidence(facts, **study), policy)


def signs(decision):
    """The standard, inclusive and exclusive verdicts."""
    return SIGNS[decision.standard] + SIGNS[decision.inclusive] + SIGNS[decision.exclusive]
