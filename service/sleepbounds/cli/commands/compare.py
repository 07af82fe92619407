"""`sleepbounds compare`."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from sleepbounds import api
from sleepbounds.cli.inputs import Inputs
from sleepbounds.cli.options import (
    FILE,
    choice,
    confidence_option,
    details_from,
    details_options,
    format_option,
)
from sleepbounds.cli.render.output import paragraph, print_json
from sleepbounds.labfiles import Details
from sleepbounds.result import wording
from sleepbounds.study import MEASURES, StudyType


@click.command()
@click.argument("before", type=click.Path(path_type=Path))
@click.argument("after", type=click.Path(path_type=Path))
@confidence_option
@format_option("table", "json")
@click.option("--before-type", type=choice(StudyType), help="In place of --study-type, for BEFORE alone.")
@click.option("--after-type", type=choice(StudyType), help="The same for AFTER.")
@click.option("--before-hypnodensity", type=FILE, help="In place of --hypnodensity, for BEFORE alone.")
@click.option("--after-hypnodensity", type=FILE, help="The same for AFTER.")
@details_options
def compare(before: Path, after: Path, confidence: float, output_format: str, **given: Any) -> None:
    """The response to treatment from the study in BEFORE to the one in AFTER.

    The options from --patient on supply what the files lack, for both. But --recording-hours is not for a
    polysomnogram, and --pap-start is for AFTER unless that is none.
    """
    basis = api.load_basis()

    studies = (
        Inputs([path]).only(own, basis) for path, own in zip((before, after), _details(given), strict=True)
    )
    response = api.compare(*(api.analyze(each, confidence=confidence, basis=basis) for each in studies))
    if output_format == "json":
        print_json(response)
        return
    caution = f"Caution: {'; '.join(response.cautions)}. " if response.cautions else ""
    start = f"Before treatment the {MEASURES[response.index].name} was {response.before:.1f}/h."
    click.echo(paragraph(f"{caution}{start} {wording.response_sentence(response)}"))


def _details(given: dict[str, Any]) -> tuple[Details, Details]:
    if given["hypnodensity"]:
        raise click.UsageError(
            "a hypnodensity is of one night: give --before-hypnodensity or --after-hypnodensity"
        )

    def own(side: str) -> dict[str, Any]:
        study_type = StudyType(own_type) if (own_type := given[f"{side}_type"]) else given["study_type"]
        return {"study_type": study_type, "hypnodensity": given[f"{side}_hypnodensity"]}

    before, after = (details_from(given | own(side)) for side in ("before", "after"))
    is_psg = [each.study_type in (None, StudyType.PSG) for each in (before, after)]
    if is_psg == [True, False]:
        return replace(before, recording_hours=None), replace(after, pap_start=None)
    after = replace(after, recording_hours=None) if is_psg == [False, True] else after
    return replace(before, pap_start=None), after
