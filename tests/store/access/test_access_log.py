import time
from concurrent.futures import ThreadPoolExecutor

from sleepbounds.app.access.access_log import Access
from sleepbounds.record.access import Interaction
from sleepbounds.store import UnavailableError
from sleepbounds.store.access import access_log
from sleepbounds.store.access.access_log import GroupCommit


def test_entries_share_commits_and_each_caller_learns_whether_its_own_was_stored(service, monkeypatch):
    log, add, commits = GroupCommit(), access_log.add, []

    def slow_and_flaky(connection, rows):
        commits.append(len(rows))
        add(connection, rows)
        time.sleep(0.02)
        if len(commits) % 2 == 0:
            raise UnavailableError("database or disk is full")

    def is_stored(name):
        try:
            log.store(service.database, Access(name, "call", Interaction.READ).entries(service.now()))
        except UnavailableError:
            return False
        return True

    monkeypatch.setattr("sleepbounds.store.access.access_log.add", slow_and_flaky)
    names = [f"caller {number}" for number in range(60)]
    with ThreadPoolExecutor(12) as pool:
        told = [name for name, stored in zip(names, pool.map(is_stored, names), strict=True) if stored]
    with service.database.reading() as connection:
        kept = connection.exec_driver_sql("SELECT caller FROM accesses").scalars().all()
    assert sorted(kept) == sorted(told)
    assert 0 < len(told) < sum(commits) == 60 > len(commits)
