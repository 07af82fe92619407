"""`sleepbounds letter`."""

from pathlib import Path
from typing import Any

import click

from sleepbounds import api
from sleepbounds.cli.inputs import Inputs
from sleepbounds.cli.options import details_from, details_options, format_option, output_option, pool_option
from sleepbounds.cli.render.documents import FORMATS, check_destination
from sleepbounds.cli.render.output import write_all
from sleepbounds.errors import InputError
from sleepbounds.report.document import as_pdf
from sleepbounds.report.letter import letter_html
from sleepbounds.rules import Policy


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--rule", required=True, metavar="ID")
@click.option("--report", metavar="ID", help="In place of FILES, a stored report.")
@format_option(*FORMATS)
@output_option
@pool_option
@details_options
def letter(
    files: tuple[Path, ...],
    rule: str,
    report: str | None,
    output_format: str,
    output: Path | None,
    **given: Any,
) -> None:
    """One page on whether the study in FILES meets a rule, for the physician to sign.

    For a near miss it gives what an appeal needs. An --output that ends in .pdf gives a PDF.
    """
    if bool(files) == bool(report):
        raise click.UsageError("give either a study's FILES or --report")
    kind = "pdf" if output and output.suffix.lower() == ".pdf" else output_format
    check_destination(kind, output)
    if report and details_from(given) != details_from({}):
        raise click.UsageError("a stored report takes no details; add late facts with $add-facts")
    if report:
        html = _of_stored_report(report, rule)
    else:
        basis = api.load_basis()
        study = Inputs(files, given["pool"]).only(details_from(given), basis)
        result = api.analyze(study, policy=Policy.STANDARD, rules=rule, basis=basis).result
        html = letter_html(result, rule, basis.rules, study)
    write_all([as_pdf(html) if kind == "pdf" else html.encode()], output, files)


def _of_stored_report(report_id: str, rule: str) -> str:
    # Imported here, so that the letter of a file starts without the database's libraries.
    from sleepbounds.app.results.documents import Documents
    from sleepbounds.app.results.stored_reports import stored_report
    from sleepbounds.app.results.study_history import study_history
    from sleepbounds.cli.wiring import logged_locally, opened
    from sleepbounds.record.access import Interaction

    with opened() as service, logged_locally(service, "letter", Interaction.READ) as access:
        stored = stored_report(service, report_id)
        if stored is None:
            raise InputError("no report has this id")
        access.note_patient(stored.entry.study.patient, f"DiagnosticReport/{report_id}")
        return Documents.of_stored(stored, study_history(service, stored.entry.study_id)).letter_html(rule)
