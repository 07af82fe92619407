"""How long a study holds each of the two locks that a whole cluster shares, with the commit.

Usage: python -m benchmarks.locks [FILE...]
"""

import logging
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from statistics import median

from benchmarks.nights import bundles
from benchmarks.sites import another, running, template
from sleepbounds.analysis import Options
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.app.operations.logs import configure_logs
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.store import Lock

ROUNDS = 3


def timing(database):
    """From now on, note the seconds of each transaction under the locks that it takes."""
    writing, held = database.writing, defaultdict(list)

    @contextmanager
    def timed(*locks):
        began = time.perf_counter()
        with writing(*locks) as connection:
            yield connection
        held[locks].append(time.perf_counter() - began)

    database.writing = timed
    return held


def main(paths):
    configure_logs(logging.WARNING)
    with running("cluster") as deployment:
        for process in deployment.processes:  # this process does their work
            deployment.kill(process)
        service = deployment.service
        runner, held = Runner(service, load_signer(service)), timing(service.database)
        for body in [template(body) for body in bundles(paths)] * ROUNDS:
            runner.run(submit(service, Submission(another(body), FHIR_JSON, "benchmark", Options())).id)
    for lock in (Lock.INTAKE, Lock.CHAIN):
        print(f"{lock.name.lower():7}{1000 * median(held[lock,]):5.1f} ms a study")


if __name__ == "__main__":
    main(sys.argv[1:])
