"""`sleepbounds reevaluate`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from sleepbounds.app import Service
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending import reevaluation
from sleepbounds.app.amending.reevaluation import Choice, Reevaluation, chosen_studies
from sleepbounds.app.intake.submit import BacklogFullError
from sleepbounds.app.jobs.backlog import help_or_wait
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.health import living_workers
from sleepbounds.cli.options import DAY, format_option, output_option
from sleepbounds.cli.render.output import counted, table, write_all
from sleepbounds.cli.render.progress import Progress, Waiting
from sleepbounds.cli.wiring import local_caller, logged_locally, opened
from sleepbounds.record.access import Interaction
from sleepbounds.report.csv import csv_lines
from sleepbounds.store.search.verdicts import ReportPeriod

_HEADER = ("patient", "accession", "date", "what", "before", "after", "report")
_NO_WORKER = "the backlog is full and no worker is running; start one, and run this again"


@click.command()
@click.option("--patient", help="Patient/ID, SYSTEM|VALUE, or a bare id or record number.")
@click.option("--accession", "--study-id", help="SYSTEM|VALUE, or an accession number.")
@click.option("--from", "first", type=DAY, help="Studies from this day on.")
@click.option("--to", "last", type=DAY, help="Studies up to this day.")
@click.option(
    "--rule", multiple=True, metavar="ID", help="Studies whose verdict under it changes; repeatable."
)
@click.option("--waiting", is_flag=True, help="Results that wait for the EHR's facts.")
@click.option("--all", "everything", is_flag=True, help="Every study.")
@click.option("--without-ehr", is_flag=True, help="Use the stored facts, and end any wait for the EHR.")
@click.option("--apply", is_flag=True, help="Make the revisions, and deliver them.")
@format_option("table", "csv")
@output_option
def reevaluate(apply: bool, without_ehr: bool, output_format: str, output: Path | None, **given: Any) -> None:
    """List what today's rules, code maps and facts would change in stored studies.

    Nothing is revised without --apply. Exit status: 1 if some study could not be evaluated.
    """
    period = ReportPeriod(*(given[end] and given[end].date() for end in ("first", "last")))
    choice = Choice(given["patient"], given["accession"], period, given["rule"], given["waiting"])
    if apply and choice == Choice() and not given["everything"]:
        raise click.UsageError("choose the studies to revise, or give --all")
    with (
        opened() as service,
        logged_locally(service, "reevaluate", Interaction.SEARCH) as access,
    ):
        found = list(_each(service, choice, fetch=not without_ehr, apply=apply))
        listed = [each for each in found if each.changes or each.failure]
        for each in listed:
            access.note_patient(each.study.patient)
    rows = [row for each in listed for row in _rows(each)]
    if output_format == "csv":
        write_all(csv_lines(_HEADER, rows), output)
    else:
        write_all([f"{table(_HEADER, rows)}\n".encode() if rows else b""], output)
    failed = sum(bool(each.failure) for each in listed)
    changed = len(listed) - failed
    outcome = f"{changed:,} revised" if apply else f"{changed:,} would change"
    advice = " Nothing was revised; give --apply for that." if changed and not apply else ""
    chosen = counted(len(found), "study", "studies")
    click.echo(f"{chosen} chosen: {outcome}, {failed:,} could not be evaluated.{advice}", err=True)
    if failed:
        raise click.exceptions.Exit(1)


def _each(service: Service, choice: Choice, *, fetch: bool, apply: bool) -> Iterator[Reevaluation]:
    studies = chosen_studies(service, choice)
    # In the embedded set-up no worker may be running.
    runner = Runner(service) if apply and not service.settings.is_cluster else None
    evaluate = partial(reevaluation.reevaluate, service, rules=choice.rules, fetch=fetch)
    with Progress("studies", len(studies)) as progress:
        waiting = Waiting(progress)
        for study in studies:
            access = Access(local_caller(), "reevaluate", Interaction.UPDATE) if apply else None
            found = None
            while found is None:
                try:
                    found = evaluate(study, access=access)
                except BacklogFullError:
                    if runner or living_workers(service):
                        help_or_wait(service, runner, waiting)
                    else:
                        found = Reevaluation(study, failure=_NO_WORKER)
            if runner and found.job:
                runner.run(found.job.id)
            progress.advance()
            yield found


def _rows(found: Reevaluation) -> Iterator[Sequence[str]]:
    study = found.study
    name = (study.patient, study.identifier_value or "", str(study.day or ""))
    for change in found.changes or [("not evaluated", "", found.failure or "")]:
        yield (*name, *change, found.job.id if found.job else study.report_id)
