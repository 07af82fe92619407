"""What all tables share: their metadata, two column types and a kind of index."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    DateTime,
    Dialect,
    Index,
    Integer,
    MetaData,
    TypeDecorator,
    text,
)


class Instant(TypeDecorator[datetime]):
    """An aware time, stored in UTC, since SQLite would drop its offset."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)  # PostgreSQL sessions are set to UTC


# SQLite keeps a table in the order of its key only if that key's type is spelled INTEGER.
RecordNumber = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()


def partial_index(name: str, column: str, where: str, unique: bool = False) -> Index:
    return Index(name, column, unique=unique, sqlite_where=text(where), postgresql_where=text(where))
