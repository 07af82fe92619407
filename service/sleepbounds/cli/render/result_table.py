"""A result for a person at a terminal."""

from collections.abc import Iterator, Mapping

from sleepbounds.cli.render.output import paragraph, table
from sleepbounds.result import Rate, Result, wording
from sleepbounds.result.night_wording import night_sentences
from sleepbounds.rules import Policy, Verdict, show_number
from sleepbounds.study import MEASURES


def result_text(result: Result) -> str:
    # A study with no identifier goes by its patient.
    patient = None if result.patient == result.id else result.patient
    about = [f"Study {result.id}", patient, result.date, result.study_type]
    sections = (
        paragraph(", ".join(str(each) for each in about if each)),
        index_table(rows, result.confidence) if (rows := dict(_rows(result))) else "",
        _verdict_table(result),
        paragraph(result.conclusion),
        "\n".join(
            paragraph(line, "   ") for line in result.texts.reasons.get(result.headline, "").splitlines()
        ),
        "\n".join(map(paragraph, night_sentences(result))),
        "\n".join(paragraph(line, "  ") for line in wording.ledger_sentences(result.ledger)),
    )
    return "\n\n".join(filter(None, sections)) + "\n"


def index_table(rows: Mapping[str, Rate], confidence: float) -> str:
    limits = list(next(iter(rows.values())).chances)
    level = f"{wording.percent(confidence)} interval"
    header = ["Index", "Per hour", level, "Events", "Hours"]
    body = [
        [
            name,
            show_number(rate.value, limits),
            wording.bounds(rate.interval, limits),
            str(rate.events),
            f"{rate.hours:.2f}",
            *(
                wording.chance(p).replace("under ", "<").replace("over ", ">")
                for p in rate.p_at_least.values()
            ),
            rate.measured_severity or "",
        ]
        for name, rate in rows.items()
    ]
    return table([*header, *(f"P>={t:g}" for t in limits), "Severity"], body, "<" + ">" * (4 + len(limits)))


def _rows(result: Result) -> Iterator[tuple[str, Rate]]:
    yield from ((MEASURES[index].name, rate) for index, rate in result.indices.items())
    for label, portion in result.portions:
        name = label.removeprefix("Scorer ") if portion.decisions else label.lower()
        for index, rate in list(portion.indices.items())[:1]:
            yield f"{MEASURES[index].name}, {name}", rate


def _verdict_table(result: Result) -> str:
    rows = [
        [
            rule + " (unverified)" * ruling.unverified,
            *(verdict.words for verdict in ruling.by_policy.values()),
            "yes" if ruling.robust else "no",
        ]
        for rule, ruling in result.decisions.items()
        if ruling.standard is not Verdict.NOT_APPLICABLE
    ]
    return table(["Rule", *(policy.capitalize() for policy in Policy), "Robust"], rows) if rows else ""
