"""The command line. Each command is a module of its own, imported only when it is run."""

import gc
import os
from functools import cache
from importlib import import_module
from keyword import iskeyword

import click

from sleepbounds.errors import InputError

# The matrices are small, so more threads only cost time. This must be set before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

BAD_INPUT = 2

# Each name is also that of the module, and of the command in it. The help is here so that `--help` is quick.
COMMANDS = {
    "demo": "Run the service on a synthetic night, and explain the result.",
    "analyze": "Analyse studies from files, with no server or database.",
    "letter": "A letter on one rule, for the physician to sign.",
    "interval": "The interval for a count of events.",
    "testing-time": "The sleep it takes to tell a rate from a threshold.",
    "compare": "The response to treatment between two studies.",
    "cohort": "How many of a population are eligible, and how many uncertain.",
    "calibrate": "Check the intervals on your own nights, or refit them.",
    "scorers": "Agreement between scorers, and what another scorer would find.",
    "stager": "Train and run a sleep stager on EDF signals, for research.",
    "convert": "Write studies as submission Bundles.",
    "submit": "Send studies to a running service, and print the results.",
    "rules": "List, show and check eligibility rules.",
    "serve": "Run the service.",
    "listen": "Take HL7 v2 results over MLLP.",
    "watch": "Take the exports that are dropped in a folder.",
    "rejected": "List and retry the HL7 messages that were refused.",
    "worker": "Run a worker of a cluster.",
    "setup": "Make a cluster's secrets, and the SQL for its database roles.",
    "migrate": "Bring the database to the current schema.",
    "import": "Store and seal past studies in bulk.",
    "audit": "Verify, replay and report on the stored analyses.",
    "reevaluate": "Analyse stored studies again under today's rules and facts.",
    "withdraw": "Mark a stored study as entered in error.",
    "reinstate": "Undo a mistaken withdrawal.",
    "patients": "Show a patient's keys, merge two records, or undo a merge.",
    "holds": "List and settle the studies whose patient is in doubt.",
    "erase": "Remove a withdrawn study, or all old ones, for good.",
    "jobs": "List and retry the jobs that kept failing.",
    "backup": "Copy the database and the signing key, while the service runs.",
    "restore": "Fill an empty database from a backup.",
    "deliveries": "List, resend and cancel what goes to the EHR.",
    "token": "Create, list and revoke API tokens.",
    "sessions": "List who is signed in to the pages, and sign people out.",
    "keys": "Create, rotate or replace the key that seals records.",
}


def complain(message: object) -> None:
    click.echo(f"sleepbounds: {message}", err=True)


@cache
def _imported(command_name: str) -> click.Command:
    """Import a command, and hide its modules from the garbage collector: a fifth off a short run's time."""
    name = command_name.replace("-", "_") + ("_" if iskeyword(command_name) else "")
    gc.disable()
    try:
        # At the end of a long chain of imports this can take 50 ms more, as Python keeps resizing its stack.
        import_module("scipy.special")
        command: click.Command = getattr(import_module(f"{__name__}.commands.{name}"), name)
    finally:
        gc.freeze()
        # A study is read into thousands of objects. Collecting after every 700 would look at each many times.
        gc.set_threshold(20_000)
        gc.enable()
    return command


class ListingGroup(click.Group):
    """A group that runs its `list` command when none is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_completing = ctx.resilient_parsing
        return super().parse_args(ctx, args if args or is_completing else ["list"])


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _imported(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            complain(error)
            ctx.exit(BAD_INPUT)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="sleepbounds", prog_name="sleepbounds")
def main() -> None:
    """Intervals and eligibility verdicts for the indices of a sleep study."""
