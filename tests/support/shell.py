"""Running the manual's commands as a reader would."""

import os
import subprocess

from tests.support.service import COMMAND, environment_with

_STOP_JOBS = "trap 'status=$?; kill $(jobs -p) 2>/dev/null || true; wait; exit $status' EXIT\n"


def pasted(script, folder, settings=None):
    """Gives all that it printed. Every command must succeed, and what it left running is stopped."""
    given = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "no_proxy": "*"} | (settings or {})
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", _STOP_JOBS + script],
        cwd=folder,
        env=environment_with(given),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
