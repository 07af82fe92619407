"""`sleepbounds jobs`."""

import click

from sleepbounds.app.jobs.failed_jobs import parked_jobs, retry_jobs
from sleepbounds.cli import ListingGroup
from sleepbounds.cli.render.output import minute
from sleepbounds.cli.wiring import local_caller, opened


@click.group(cls=ListingGroup)
def jobs() -> None:
    """List and retry the jobs that were parked because they kept failing."""


@jobs.command("list")
def list_all() -> None:
    """Show each parked job, with the reason. This is the default."""
    with opened() as service:
        found = parked_jobs(service)
    for job in found:
        sent = f"from {job.caller} at {minute(job.received_at)}"
        click.echo(f"{job.id}  {sent}  {job.attempts} attempts  {job.failure}")
    if not found:
        click.echo("No job is parked.", err=True)


@jobs.command()
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every parked job.")
def retry(job_ids: tuple[str, ...], every: bool) -> None:
    """Queue parked jobs again, and print their ids. Each keeps its status address."""
    if every == bool(job_ids):
        raise click.UsageError("give the ids of jobs, or --all")
    with opened() as service:
        queued = retry_jobs(service, local_caller(), None if every else job_ids)
    for job_id in queued:
        click.echo(job_id)
    click.echo(f"Queued {len(queued)} again.", err=True)
