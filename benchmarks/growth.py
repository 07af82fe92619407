"""A search by patient and a submission, on a small store and a large one in turn.

Usage: python -m benchmarks.growth [SIZE...]   Filling two stores of 100,000 takes some minutes.
"""

import random
import sys
from contextlib import ExitStack, closing
from statistics import median

from benchmarks.archive import fill
from benchmarks.nights import NIGHTS, bundles
from benchmarks.sites import SETUPS, Client, Missing, another, median_ms, running, template
from tests.support.service import ANALYZE

ROUNDS, CALLS = 10, 15


def one_round(deployment, size, body):
    """Milliseconds for each. `fill` gives each patient two studies."""
    with closing(Client(deployment)) as client:

        def search():
            return client.call(f"/fhir/Observation?patient=p{random.randrange(size // 2)}")

        return median_ms(search, CALLS), median_ms(lambda: client.call(ANALYZE, another(body)), CALLS)


def compare(setup, sizes, body):
    with ExitStack() as stack:
        stores = {size: stack.enter_context(running(setup)) for size in sizes}
        for size, deployment in stores.items():
            fill(deployment.service, size)
        rounds = [{size: one_round(stores[size], size, body) for size in sizes} for _ in range(ROUNDS)]
    for size in sizes:
        search, post = map(median, zip(*(each[size] for each in rounds), strict=True))
        print(f"{setup:9}{size:8,} stored: search {search:5.1f} ms, submission {post:5.1f} ms", flush=True)


def main(sizes):
    body = template(bundles([])[NIGHTS // 2])
    for setup in SETUPS:
        try:
            compare(setup, sizes, body)
        except Missing as reason:
            print(f"{setup:9} skipped: it {reason}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 100_000])
