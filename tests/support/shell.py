"""Running the manual's commands as a reader would."""

import os
import signal
import subprocess
from contextlib import contextmanager

from tests.support.service import COMMAND, environment_with

_STOP_JOBS = "trap 'status=$?; kill $(jobs -p) 2>/dev/null || true; wait; exit $status' EXIT\n"


def pasted(script, folder, settings=None):
    """Gives all that it printed. Every command must succeed, and what it left running is stopped."""
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", _STOP_JOBS + script],
        cwd=folder,
        env=_environment(settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def until_ctrl_c(command, folder):
    """For a command that keeps the terminal. Gives what it printed up to its mention of Ctrl-C."""
    shell = ["bash", "-c", f"exec {command}"]
    with subprocess.Popen(
        shell, cwd=folder, env=_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := process.stdout.readline()):
                printed += line
            yield printed
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def _environment(settings=None):
    given = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "no_proxy": "*"}
    return environment_with(given | (settings or {}))
