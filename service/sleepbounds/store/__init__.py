"""The SQL database. Each module holds the statements for one subject; the caller owns the transaction."""

from sleepbounds.store.engine.database import Database, Lock, UnavailableError
from sleepbounds.store.schema import SCHEMA_REVISION, metadata
from sleepbounds.store.work.job_notifications import JobNotifications

__all__ = ["SCHEMA_REVISION", "Database", "JobNotifications", "Lock", "UnavailableError", "metadata"]
