"""Searches, the worklist and a submission, on a small store and a large one in turn.

Usage: python -m benchmarks.growth [SIZE...]   Filling two stores of 100,000 takes some minutes.
"""

import logging
import random
import sys
from contextlib import ExitStack, closing
from datetime import timedelta
from statistics import median

from benchmarks.archive import FIRST_DAY, fill, review
from benchmarks.nights import NIGHTS, bundles
from benchmarks.sites import SETUPS, Client, Missing, another, median_ms, running, template
from sleepbounds.app.operations.logs import configure_logs
from sleepbounds.store import Lock
from sleepbounds.store.work import deliveries, jobs
from tests.support import bundles as b
from tests.support.servers import until
from tests.support.service import ANALYZE, counted_study, send

ROUNDS, CALLS = 5, 5
RARE = 30
"""Studies in each rare state. They are the oldest, and they fill a page in a store of any size."""

_LIST = "/app/analyses"
WORKLISTS = {
    "worklist": _LIST,
    "all studies": f"{_LIST}?state=all",
    "a deep page": f"{_LIST}?state=all&after={FIRST_DAY + timedelta(60)}.0",
    "a deep page, backwards": f"{_LIST}?state=all&before={FIRST_DAY + timedelta(60)}.0",
    "a quarter": f"{_LIST}?state=all&from={FIRST_DAY}&to={FIRST_DAY + timedelta(90)}",
    "uncertain": f"{_LIST}?state=uncertain",
    "needs information": f"{_LIST}?state=needs-information",
    "held": f"{_LIST}?state=held",
    "not delivered": f"{_LIST}?state=not-delivered",
    "no date": f"{_LIST}?state=undated",
    "a common rule": f"{_LIST}?rule=osa-adult",
    "a rare rule": f"{_LIST}?rule=icsd3-osa",
    "a common name": f"{_LIST}?q=smith",
    "one letter": f"{_LIST}?q=f",
    "two common names": f"{_LIST}?q=john+smith",
    "two that nobody has both of": f"{_LIST}?q=john+ada",
    "a rare name": f"{_LIST}?q=john+family9x",
    "a record number": f"{_LIST}?q=P123",
    "an accession number": f"{_LIST}?q=acc-123",
    "no match": f"{_LIST}?q=nobody",
    "FHIR, a bare number": "/fhir/DiagnosticReport?patient:identifier=7700001",
}
ONCE_REVIEWED = {
    "worklist, nearly all reviewed": _LIST,
    "not yet reviewed, nearly all are": f"{_LIST}?state=unreviewed&rule=osa-adult",
}


def add_rare_states(service):
    sent = []
    for n in range(RARE):
        header = {"start_s": -(1000 + n) * b.DAY, "identifier": f"rare-{n}"}
        number = {"system": "urn:example:mrn", "value": str(7700000 + n)}
        counts = (b.sleep_time(6), b.count("hypopnea", 60))
        person = b.person(id=f"rare{n}", identifier=[number])
        sent.append(send(service, b.bundle(b.study(**header), *counts, person, patient=f"Patient/rare{n}")))
        # Another birth date has it held.
        other = (b.study(**header | {"identifier": f"held-{n}"}), b.person("1980-01-01", f"rare{n}"))
        send(service, b.bundle(*other, *counts, patient=f"Patient/rare{n}"))
        send(service, counted_study(patient=f"undated{n}", identifier=f"undated-{n}"))

    def is_idle():
        with service.database.reading() as connection:
            return not jobs.count_unfinished(connection)

    until(is_idle, "the rare studies")
    with service.database.writing(Lock.CHAIN) as connection:
        for job in sent:
            deliveries.add_current(connection, job.study_id, ["hl7"], service.now())


def report(setup, name, clients, call):
    """`call` takes a client and its store's size."""
    rounds = [
        [median_ms(lambda each=each: call(clients[each], each), CALLS) for each in clients]
        for _ in range(ROUNDS)
    ]
    times = [median(each) for each in zip(*rounds, strict=True)]
    cells = "".join(f"{ms:8.1f} ms of {size:,}" for ms, size in zip(times, clients, strict=True))
    print(f"{setup:9}{name:33}{cells}{times[-1] / times[0]:7.2f} times", flush=True)


def report_pages(setup, pages, stores):
    with ExitStack() as stack:
        clients = {size: stack.enter_context(closing(Client(each))) for size, each in stores.items()}
        for name, page in pages.items():
            report(setup, name, clients, page if callable(page) else lambda client, _, p=page: client.call(p))


def compare(setup, sizes, body):
    calls = {
        # `fill` gives each patient two studies.
        "FHIR, a patient": lambda client, size: client.call(
            f"/fhir/Observation?patient=p{random.randrange(size // 2)}"
        ),
        "submission": lambda client, _: client.call(ANALYZE, another(body)),
    }
    with ExitStack() as stack:
        stores = {size: stack.enter_context(running(setup)) for size in sizes}
        for size, deployment in stores.items():
            fill(deployment.service, size)
        for deployment in stores.values():
            add_rare_states(deployment.service)
        report_pages(setup, WORKLISTS | calls, stores)
        for size, deployment in stores.items():
            review(deployment.service, size)
        report_pages(setup, ONCE_REVIEWED, stores)


def main(sizes):
    configure_logs(logging.ERROR)
    body = template(bundles([])[NIGHTS // 2])
    for setup in SETUPS:
        try:
            compare(setup, sizes, body)
        except Missing as reason:
            print(f"{setup:9} skipped: it {reason}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 100_000])
