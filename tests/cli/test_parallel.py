import os
from itertools import count, islice

from sleepbounds.cli import parallel


def process_id(_):
    return os.getpid()


def test_a_short_run_starts_no_process_and_a_long_one_does(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    assert set(parallel.on_all_cores(process_id, range(3))) == {os.getpid()}
    assert os.getpid() not in set(parallel.on_all_cores(process_id, range(30)))


def test_results_come_in_order_and_few_batches_are_read_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    endless = count()
    results = parallel.on_all_cores(str, endless)
    assert list(islice(results, 50)) == list(map(str, range(50)))
    results.close()
    assert next(endless) < 60
