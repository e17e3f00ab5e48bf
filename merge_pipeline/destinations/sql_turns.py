"""One writer at a time. Days that run side by side would race to create a table, or double a day's rows."""

import sqlalchemy as sa

from merge_pipeline.columns.hashing import hash_word
from merge_pipeline.destinations.sql_tables import layouts
from merge_pipeline.errors import TransientError
from merge_pipeline.spec.models import Publish

WAIT_SECONDS = 600
TURNS_TABLE = "merge_pipeline_turns"
WITH_OWN_LOCKS = {
    "postgresql",
    "mysql",
    "mariadb",
    "sqlite",
    "duckdb",
}  # a DuckDB file is locked by whoever connects to it


def take_turns(connection: sa.Connection, target: Publish) -> None:
    """The turn lasts until the next commit, or in MariaDB until the connection is closed."""
    locks = sorted(hash_word(layout.name) >> 1 for layout in layouts(target).values())
    if connection.dialect.name not in WITH_OWN_LOCKS:
        _lock_a_row(connection, target)
    elif connection.dialect.name == "postgresql":
        for lock in locks:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
    elif connection.dialect.name in ("mysql", "mariadb"):
        for lock in locks:
            if connection.scalar(sa.select(sa.func.get_lock(str(lock), WAIT_SECONDS))) != 1:
                raise TransientError(f"another run has been writing there for {WAIT_SECONDS} seconds. Try again later.")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _lock_a_row(connection: sa.Connection, target: Publish) -> None:
    """Snowflake has no lock to ask for, and enforces no primary key. But everywhere, updating a row locks it."""
    in_schema = next(iter(layouts(target).values())).in_schema
    turns = sa.Table(TURNS_TABLE, sa.MetaData(), sa.Column("taken", sa.BigInteger), schema=in_schema)
    turns.create(connection, checkfirst=True)
    if not connection.scalar(sa.select(sa.func.count()).select_from(turns)):
        connection.execute(turns.insert().values(taken=0))
    connection.commit()
    connection.execute(turns.update().values(taken=turns.c.taken + 1))
