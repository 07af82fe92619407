"""`sleepbounds erase`."""

from datetime import datetime
from typing import Any

import click

from sleepbounds.app import Service
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations import erasure
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.app.results.withdrawal import StudyName
from sleepbounds.cli.acting import study_options
from sleepbounds.cli.options import DAY
from sleepbounds.cli.render.output import counted, printable
from sleepbounds.cli.wiring import local_caller, logged_locally, opened
from sleepbounds.migrations.guards import check_may_lift, lifted
from sleepbounds.record.access import Interaction
from sleepbounds.store.erasure import REWRITE

_OLD_BYTES = (
    "PostgreSQL's files keep old bytes until the owner runs this. It locks each table and needs room "
    "for a copy, so stop the service and any backup first:"
)


@click.command()
@study_options
@click.option("--before", type=DAY, help="Erase every study from before this day.")
@click.option("--allow-recent", is_flag=True, help=f"Even those under {erasure.KEEP_YEARS} years old.")
@click.option("--reason", help="It is sealed for good, so name no patient in it.")
@click.option("--confirm", is_flag=True, help="Erase. Without this, only list what would go.")
def erase(
    report: str | None,
    patient: str | None,
    study_id: str | None,
    before: datetime | None,
    **given: Any,
) -> None:
    """Remove the content of a withdrawn study, or of all studies before a date. This cannot be undone.

    Name the study by the id of any REPORT of it, or by --patient and --study-id.
    """
    name = StudyName(patient, study_id) if patient and study_id else None
    if sum(map(bool, (report, name, before))) != 1 or (not name and (patient or study_id)):
        raise click.UsageError("give a report's id, or both --patient and --study-id, or --before")
    if given["confirm"] and not given["reason"]:
        raise click.UsageError("give --reason")
    with opened() as service:
        with logged_locally(service, "erase, listing", Interaction.SEARCH) as access:
            if before:
                plan = erasure.plan_by_date(service, before.date(), allow_recent=given["allow_recent"])
            else:
                plan = erasure.plan_for_withdrawn(service, name or report or "")
            for study in plan.studies:
                access.note_patient(study.patient)
        for study in plan.studies:
            click.echo(printable(f"{study.day}  {study.patient}  {study.accession or ''}"))
        studies = counted(len(plan.studies), "study", "studies")
        if given["confirm"]:
            _carry_out(service, plan, given["reason"])
            click.echo(f"Erased {studies}. Backups and the EHR still have their copies.")
            if not service.database.is_sqlite:
                click.echo(f"{_OLD_BYTES}\n  {REWRITE}")
        else:
            click.echo(f"Would erase {studies}. Nothing was erased; to do so, add --confirm and --reason.")


def _carry_out(service: Service, plan: erasure.Plan, reason: str) -> None:
    with service.database.reading() as connection:
        check_may_lift(connection)
    signer = load_signer(service)
    Runner(service, signer).seal_acts()  # so that the chain shows each withdrawal's place
    access = Access(local_caller(), "erase", Interaction.UPDATE)
    for number in erasure.erase(service, plan, reason, access, signer, lifted):
        click.echo(f"Sealed the erasure as record {number}.")
    if not service.database.scrub():
        raise click.ClickException(
            "the rows are erased, but a long read keeps old pages in SQLite's files; when it has ended, "
            "run `sleepbounds erase --before 1900-01-01 --reason none --confirm`, which only clears those"
        )
