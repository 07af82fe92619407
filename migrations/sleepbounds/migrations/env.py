"""Alembic runs this file, on the connection and in the transaction that `upgrade` opened."""

from alembic import context

from sleepbounds.store import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
