"""Each command from a cold start, beside `import scipy.special`.

Usage: python -m benchmarks.start [FILE...]   The middle one by size is the night to analyse.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.nights import bundles
from tests.support.service import COMMAND, environment_with

ROUNDS = 7


def run_s(command, folder):
    """With bytecode cached, as it is after `pip install`."""
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment_with(settings), check=True, capture_output=True)
    return time.perf_counter() - began


def main(paths):
    bodies = bundles(paths)
    commands = {"import scipy.special": [sys.executable, "-c", "import scipy.special"]} | {
        line: [COMMAND, *line.split()] for line in ("analyze night.json", "token list", "audit verify")
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "night.json").write_bytes(bodies[len(bodies) // 2])
        run_s([COMMAND, "migrate"], folder)
        rounds = [[run_s(command, folder) for command in commands.values()] for _ in range(ROUNDS)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, medians, strict=True):
        print(f"cold start  {name:22}{1000 * seconds:5.0f} ms  {seconds / medians[0]:4.2f} times the import")


if __name__ == "__main__":
    main(sys.argv[1:])
