import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

from sleepbounds.errors import SettingsError
from sleepbounds.migrations import upgrade
from sleepbounds.store import SCHEMA_REVISION, metadata
from tests.support.service import counted_study, row_counts, send
from tests.support.tampering import drop_guards

SEALED_TABLES = ("contents", "records", "public_keys", "analyses", "findings", "accesses")


def test_the_migration_builds_the_tables_that_the_code_describes_and_can_be_repeated(service):
    upgrade(service.database)
    assert service.database.schema_revision() == SCHEMA_REVISION
    with service.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_database_refuses_every_way_of_changing_a_sealed_table(service, runner):
    runner.run(send(service, counted_study()).id)
    before = row_counts(service)
    for table in SEALED_TABLES:
        key = ", ".join(column.name for column in metadata.tables[table].primary_key)
        last = metadata.tables[table].columns.keys()[-1]
        change = f"SET {last} = {table}.{last}"
        statements = [f"UPDATE {table} {change}", f"DELETE FROM {table}"]
        statements += [
            f"INSERT INTO {table} SELECT * FROM {table} WHERE true ON CONFLICT ({key}) DO UPDATE {change}",
            f"REPLACE INTO {table} SELECT * FROM {table}"
            if service.database.is_sqlite
            else f"TRUNCATE {table} CASCADE",
        ]
        for statement in statements:
            with pytest.raises(IntegrityError, match="append-only"), service.database.writing() as connection:
                connection.exec_driver_sql(statement)
    assert row_counts(service) == before
    assert all(before[table] for table in SEALED_TABLES)


def test_a_database_from_a_later_release_is_left_alone(service):
    with service.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SettingsError, match="later release"):
        upgrade(service.database)


def test_every_upgrade_leaves_the_guards_set_even_if_a_revision_lost_them(service, runner):
    runner.run(send(service, counted_study()).id)
    drop_guards(service)
    upgrade(service.database)
    with pytest.raises(IntegrityError, match="append-only"), service.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM findings")
