"""Alembic's revisions, and the call that applies them."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from sleepbounds.errors import SettingsError
from sleepbounds.migrations.grants import grant
from sleepbounds.migrations.guards import set_guards
from sleepbounds.store import Database, Lock

__all__ = ["upgrade"]


def upgrade(database: Database, service_role: str | None = None) -> None:
    """Bring the database to the current schema, wholly or not at all. Several processes may try at once."""
    config = Config()
    config.set_main_option("script_location", "sleepbounds.migrations:.")
    with database.writing(Lock.SCHEMA) as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SettingsError(f"the database comes from a later release of sleepbounds ({error})") from None
        set_guards(connection)
        if service_role:
            grant(connection, service_role)
