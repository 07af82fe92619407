"""The mark of an unfinished restore, which holds the digest of the backup.

PostgreSQL keeps it in a table. Loading a SQLite database replaces every table, so there it is a file.
"""

from pathlib import Path

from sqlalchemy import Column, MetaData, Table, Text, insert, inspect, select

from sleepbounds.store.engine.database import Database, Lock, UnavailableError

_MARK = Table("unfinished_restore", MetaData(), Column("backup", Text))


def _file(database: Database) -> Path:
    return Path(f"{database.engine.url.database}-restoring")


def is_unfinished(database: Database) -> bool:
    if database.is_sqlite:
        return _file(database).exists()
    with database.reading() as connection:
        return inspect(connection).has_table(_MARK.name)


def was_begun(database: Database, backup: str) -> bool:
    if not is_unfinished(database):
        return False
    if database.is_sqlite:
        return _file(database).read_text() == backup
    with database.reading() as connection:
        return bool(connection.scalar(select(_MARK)) == backup)


def begin(database: Database, backup: str) -> None:
    if database.is_sqlite:
        try:
            _file(database).write_text(backup)
        except OSError as error:
            raise UnavailableError(str(error.strerror)) from None
        return
    with database.writing(Lock.SCHEMA) as connection:
        _MARK.drop(connection, checkfirst=True)
        _MARK.create(connection)
        connection.execute(insert(_MARK), {"backup": backup})


def end(database: Database) -> None:
    if database.is_sqlite:
        _file(database).unlink()
        return
    with database.writing(Lock.SCHEMA) as connection:
        _MARK.drop(connection)
