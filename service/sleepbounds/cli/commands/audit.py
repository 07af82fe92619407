"""`sleepbounds audit`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from sleepbounds.app.access.access_log import Access, log_access, note_patient_of_job
from sleepbounds.app.auditing.audit_report import AuditQuery, audit_report, report_csv, report_json
from sleepbounds.app.auditing.checkpoints import chain_head, take_checkpoint, whole_trail
from sleepbounds.app.auditing.evidence import export_evidence
from sleepbounds.app.auditing.period_report import DEFAULT_RULE, withheld_note
from sleepbounds.app.auditing.replay import replay as replay_reports
from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.operations.keys import local_key_files
from sleepbounds.cli import BAD_INPUT, complain
from sleepbounds.cli.inputs import read_whole
from sleepbounds.cli.options import DAY, FILE, choice, format_option, options_as_text, output_option
from sleepbounds.cli.render.audit_text import (
    ReplayTally,
    erasure_line,
    evidence_text,
    replay_lines,
    report_text,
)
from sleepbounds.cli.render.output import counted, json_line, printable, write_all
from sleepbounds.cli.render.progress import Progress
from sleepbounds.cli.wiring import logged_locally, opened
from sleepbounds.ingest.sources import check_size, naming
from sleepbounds.labfiles import DateOrder
from sleepbounds.record.access import Interaction
from sleepbounds.record.checkpoint import PREFIX, Checkpoint, parse_checkpoints
from sleepbounds.record.evidence import check_evidence, parse_evidence, parse_trail
from sleepbounds.record.public_keys import parse_keyring
from sleepbounds.record.seal import Fault, Keyring
from sleepbounds.rules import Policy
from sleepbounds.stats import Method
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.tabular.decisions import read_decisions
from sleepbounds.tabular.text import decode

DOES_NOT_HOLD = 1


@click.group()
def audit() -> None:
    """Prove, replay and report on the stored analyses. Exit status: 0 when all holds, 1 when not."""


_public_key_option = click.option(
    "--public-key",
    "key_files",
    type=FILE,
    multiple=True,
    help="Trust only the keys in this PEM file; repeatable.",
)

_checkpoint_option = click.option(
    "--checkpoint", "checkpoints", multiple=True, help="As printed earlier, or a file of them."
)


@audit.command()
@_public_key_option
@_checkpoint_option
def verify(key_files: Sequence[Path], checkpoints: Sequence[str]) -> None:
    """Check every seal, every stored input and every search row, and name what is wrong."""
    heads = [head for each in checkpoints for head in _checkpoints(each)]
    with opened() as service:
        key_files = key_files or local_key_files(service.settings)
        keyring = _keyring(key_files) if key_files else None
        with Progress("records", chain_head(service).number) as progress:
            verification = Verification(service, keyring, heads, progress.advance)
            faults = _print_faults(verification, progress)
    for erasure in verification.erasures:
        click.echo(printable(erasure_line(erasure)))
    if waiting := verification.unsealed_events:
        complain(
            f"{counted(waiting, 'access event')} not sealed yet; a running worker does so within a minute"
        )
    if key_files:
        complain(f"trusting the keys in {', '.join(map(str, key_files))}")
    else:
        complain("the keys came from the database, so a forger's would pass too; give --public-key")
    if keyring and len(in_use := keyring.keys.keys() - keyring.retired.keys()) > 1:
        complain(f"{len(in_use)} keys are not retired, so an old one could still seal; see `keys retire`")
    if not progress.done:
        complain("there are no records; is this the right data directory or database?")
    elif not heads:
        complain("records cut off the end would go unseen; give --checkpoint")
    _conclude(f"{counted(progress.done, 'record')} checked", faults)


@audit.command()
def checkpoint() -> None:
    """Print the end of the chain. Keep it where whoever runs the database cannot change it."""
    with opened() as service:
        click.echo(take_checkpoint(service))


@audit.command()
@output_option
def trail(output: Path | None) -> None:
    """Write the digest of every record, for `check --trail`. It holds no patient data."""
    with opened() as service:
        write_all([json_line(whole_trail(service))], output)


@audit.command()
@click.argument("reports", nargs=-1)
@click.option("--policy", type=choice(Policy))
@click.option("--method", type=choice(Method))
@click.option("--confidence", type=float)
@click.option("--rule", multiple=True, metavar="ID", help="As in today's rule files; repeatable.")
@click.option("--on", type=DAY, help="Apply today's rule files as they are in force on this day.")
@format_option("table", "json")
def replay(reports: Sequence[str], output_format: str, on: datetime | None, **given: Any) -> None:
    """Make REPORTS, or all, again from the stored submission and basis, and list every difference.

    With an analysis option this is a what-if, which lists the verdicts that would change.
    """
    what_if, tally = options_as_text(given), ReplayTally()
    call = " ".join(("audit replay", *reports))
    with (
        opened() as service,
        logged_locally(service, call, Interaction.OPERATION) as access,
        Progress("analyses") as progress,
    ):
        for each in replay_reports(service, reports, what_if, on.date() if on else None):
            tally.add(each)
            if reports or each.changes or each.failure:
                # Logged before it is printed, since a long replay may well be interrupted.
                shown = Access(access.caller, call, access.interaction)
                note_patient_of_job(service, shown, each.report, f"DiagnosticReport/{each.report}")
                log_access(service, shown)
            if each.changes or each.failure:
                progress.clear()
                click.echo("\n".join(replay_lines(each, output_format)))
            progress.advance()
    click.echo(tally.text(is_what_if=bool(what_if or on)), err=output_format == "json")
    if not tally.holds:
        raise click.exceptions.Exit(DOES_NOT_HOLD)


@audit.command()
@click.option("--rule", default=DEFAULT_RULE, show_default=True, metavar="ID")
@click.option("--from", "first", type=DAY, help="The first day of the period.")
@click.option("--to", "last", type=DAY, help="The last day of the period.")
@click.option("--decisions", type=FILE, help="A CSV of the decisions that were taken.")
@click.option("--policy", type=choice(Policy), help="To judge the decisions by; by default each rule's own.")
@click.option("--date-order", type=choice(DateOrder), help="Of the dates of the decisions.")
@format_option("table", "json", "csv")
@output_option
def report(decisions: Path | None, output_format: str, output: Path | None, **given: Any) -> None:
    """How many studies were eligible and how many uncertain, and those whose verdict depends on the policy.

    With --decisions, also the decisions that the rule does not support, the denials that were uncertain, and
    the rows that match no study.
    """
    period = ReportPeriod(*(given[end] and given[end].date() for end in ("first", "last")))
    question = AuditQuery(given["rule"], period, policy=given["policy"] and Policy(given["policy"]))
    if decisions:
        data = read_whole(decisions)
        with naming(str(decisions)):
            check_size(len(data))
            order = given["date_order"] and DateOrder(given["date_order"])
            question = question._replace(decisions=read_decisions(data, order))
    write = {"table": report_text, "json": report_json, "csv": report_csv}[output_format]
    with opened() as service, Progress("rows") as progress:
        with logged_locally(service, "audit report", Interaction.SEARCH) as access:
            found = audit_report(service, question, access, progress.advance)
        write_all(_clearing(write(found), progress, output), output, [decisions] if decisions else [])
    for error in found.unreadable:
        complain(f"{decisions}, {error}")
    for number in found.withheld:
        complain(f"{withheld_note(number)}; run `sleepbounds audit verify`")
    if found.unreadable or found.withheld or (found.review and not found.review.holds):
        raise click.exceptions.Exit(BAD_INPUT if found.unreadable else DOES_NOT_HOLD)


@audit.command()
@click.argument("patient")
@click.option("--with-withdrawn", is_flag=True, help="Add withdrawn studies, maybe another patient's.")
@output_option
def export(patient: str, with_withdrawn: bool, output: Path | None) -> None:
    """Write the records of PATIENT (Patient/ID or SYSTEM|VALUE) with all that they rest on."""
    with opened() as service, logged_locally(service, "audit export", Interaction.READ) as access:
        evidence = export_evidence(service, patient, access, with_withdrawn=with_withdrawn)
    write_all([json_line(evidence)], output)
    if evidence.withheld:
        complain(f"withdrawn studies left out: {evidence.withheld}; see --with-withdrawn")


@audit.command()
@click.argument("file", type=FILE)
@_public_key_option
@_checkpoint_option
@click.option(
    "--trail", type=FILE, help="From `audit trail`, for an export older than a rotation or checkpoint."
)
def check(file: Path, key_files: Sequence[Path], checkpoints: Sequence[str], trail: Path | None) -> None:
    """Check an export with the public key alone, and show what it proves. No database is opened."""
    if not key_files:
        raise click.UsageError("give --public-key, from a source that you trust")
    held = [head for each in checkpoints for head in _checkpoints(each)]
    evidence = parse_evidence(read_whole(file), str(file))
    if trail:
        evidence = replace(evidence, trail=parse_trail(read_whole(trail), str(trail)))
    records, faults, tied_up_to, doubt = check_evidence(evidence, _keyring(key_files), held)
    if doubt and not faults:
        click.echo(f"{doubt}\n{counted(len(records), 'record')} opened: no fault found, but not proved yet.")
        raise click.exceptions.Exit(DOES_NOT_HOLD)
    if not faults:
        click.echo(evidence_text(records) + "\n")
        if loose := [str(each.number) for each in records if each.number > tied_up_to]:
            click.echo(
                f"No checkpoint covers {counted(len(loose), 'record')} ({', '.join(loose)}): a holder of the "
                f"signing key could have forged that much. Give {'a later ' if held else ''}--checkpoint."
            )
    _conclude(f"{counted(len(records), 'record')} opened", _print_faults(faults, Progress("records")))


def _clearing(pieces: Iterable[bytes], progress: Progress, output: Path | None) -> Iterator[bytes]:
    for piece in pieces:
        if output is None and sys.stdout.isatty():
            progress.clear()
        yield piece


def _print_faults(faults: Iterable[Fault], progress: Progress) -> int:
    count = 0
    for fault in faults:
        progress.clear()
        click.echo(printable(str(fault)))
        count += 1
    return count


def _conclude(done: str, faults: int) -> None:
    click.echo(f"{done}: {counted(faults, 'fault') if faults else 'all holds'}.")
    if faults:
        raise click.exceptions.Exit(DOES_NOT_HOLD)


def _keyring(paths: Sequence[Path]) -> Keyring:
    return parse_keyring({str(path): read_whole(path) for path in paths})


def _checkpoints(given: str) -> list[Checkpoint]:
    if given.startswith(PREFIX) or not os.path.exists(given):
        return parse_checkpoints(given)
    return parse_checkpoints(decode(read_whole(Path(given))))
