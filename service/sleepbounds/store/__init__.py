"""The SQL database. Each module holds the statements for one subject; the caller owns the transaction."""

from sleepbounds.store.database import Database, Lock, UnavailableError
from sleepbounds.store.endings import Endings
from sleepbounds.store.schema import SCHEMA_REVISION, metadata

__all__ = ["SCHEMA_REVISION", "Database", "Endings", "Lock", "UnavailableError", "metadata"]
