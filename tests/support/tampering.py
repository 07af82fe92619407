"""Changing a test's own database behind the service's back."""

import zlib

from sqlalchemy import text

from sleepbounds.record import digest_of
from sleepbounds.store.schema import APPEND_ONLY


def drop_guards(service):
    with service.database.writing() as connection:
        for table in APPEND_ONLY:
            if service.database.is_sqlite:
                for event in ("update", "delete", "replace"):
                    connection.exec_driver_sql(f"DROP TRIGGER {table.name}_no_{event}")
            else:
                connection.exec_driver_sql(f"DROP TRIGGER {table.name}_append_only ON {table.name}")


def sql(service, *statements, **values):
    """With foreign keys off. Gives the first value of the last statement's answer."""
    off, on = ("PRAGMA foreign_keys = OFF", "PRAGMA foreign_keys = ON")
    if not service.database.is_sqlite:
        off, on = ("SET session_replication_role = replica", "RESET session_replication_role")
    with service.database.reading() as connection:
        connection.exec_driver_sql(off)
        for statement in statements:
            result = connection.execute(text(statement), values)
        answer = result.scalar() if result.returns_rows else None
        connection.exec_driver_sql(on)
    return answer


def edit_record(service, number, old, new, rehash=False):
    body = zlib.decompress(sql(service, f"SELECT deflated FROM records WHERE number = {number}"))
    assert old in body
    body = body.replace(old, new)
    change = "deflated = :deflated, digest = :digest" if rehash else "deflated = :deflated"
    statement = f"UPDATE records SET {change} WHERE number = {number}"
    sql(service, statement, deflated=zlib.compress(body), digest=digest_of(body))


def edit_content(service, digest, old, new):
    content = zlib.decompress(sql(service, "SELECT deflated FROM contents WHERE digest = :d", d=digest))
    assert old in content
    changed = zlib.compress(content.replace(old, new))
    sql(service, "UPDATE contents SET deflated = :changed WHERE digest = :d", d=digest, changed=changed)


def erase(service, job, number):
    """Leave no trace of the one revision of a study."""
    sql(
        service,
        *(
            f"DELETE FROM {table} WHERE record_number = {number}"
            for table in ("worklist", "findings", "analyses")
        ),
        f"DELETE FROM records WHERE number = {number}",
        f"DELETE FROM patient_keys WHERE job_id = '{job.id}'",
        f"DELETE FROM jobs WHERE id = '{job.id}'",
        f"DELETE FROM studies WHERE id = '{job.study_id}'",
    )
