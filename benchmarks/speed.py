"""The analysis and the whole service, beside the baseline on the same Bundles.

Usage: python -m benchmarks.speed [--no-service] [FILE...]   With no files, synthetic nights are used.

Each round starts every side afresh, since one side's heap would slow another's garbage collection. The sides
take turns, so that a slow spell of the machine does not fall on one alone.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from sqlalchemy import func, select

from benchmarks.nights import bundles
from benchmarks.sites import SETUPS, Missing, post_all, running, template
from sleepbounds.store.schema import analyses

ROUNDS = 5
SCRIPTS = ("baseline", "analysis")
CONNECTIONS = (4, 1)
POSTS = 160


def script_s(name, files):
    """CPU seconds a study, as the script gives them when it is run alone."""
    return float(subprocess.check_output([sys.executable, Path(__file__).with_name(f"{name}.py"), *files]))


def service_s(setup, bodies):
    """Seconds a study by the clock. Each post is a new patient's study, and waits for its sealed result."""
    templates = [template(body) for body in bodies] * -(-POSTS // len(bodies))
    warming = templates[:: len(templates) // 20]
    with running(setup) as deployment:
        post_all(deployment, warming, max(CONNECTIONS))
        seconds = {
            f"{setup}, {connections} at a time": post_all(deployment, templates, connections) / len(templates)
            for connections in CONNECTIONS
        }
        with deployment.service.database.reading() as connection:
            sealed = connection.scalar(select(func.count()).select_from(analyses))
    if sealed != len(warming) + len(templates) * len(CONNECTIONS):
        raise SystemExit("some posts were taken for duplicates, so the figures would be too good")
    return seconds


def one_round(files, bodies, setups):
    seconds = {name: script_s(name, files) for name in SCRIPTS}
    for setup in list(setups):
        try:
            seconds |= service_s(setup, bodies)
        except Missing as reason:
            print(f"The {setup} is skipped: it {reason}")
            setups.remove(setup)
    return seconds


def main(arguments):
    paths = [each for each in arguments if each != "--no-service"]
    bodies, setups = bundles(paths), list(SETUPS if paths == arguments else ())
    sizes = [len(body) // 1000 for body in bodies]
    print(
        f"{len(bodies)} {'given' if paths else 'synthetic'} Bundles of {min(sizes)} to {max(sizes)} kB, "
        f"{mean(sizes):.0f} on average; the median of {ROUNDS} rounds",
        flush=True,
    )
    rounds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.json") for number in range(len(bodies))]
        for file, body in zip(files, bodies, strict=True):
            file.write_bytes(body)
        for _ in range(ROUNDS):
            for name, seconds in one_round(files, bodies, setups).items():
                rounds[name].append(seconds)
    medians = {name: median(seconds) for name, seconds in rounds.items()}
    for name, seconds in medians.items():
        ratio = medians["baseline"] / seconds
        print(f"{name:24}{1000 * seconds:7.2f} ms a study {1 / seconds:5.0f} a second {ratio:5.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
