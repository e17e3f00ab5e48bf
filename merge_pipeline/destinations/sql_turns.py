"""One writer at a time. Days that run side by side would race to create a table, or double a day's rows."""

import sqlalchemy as sa

from merge_pipeline.columns.hashing import hash_word
from merge_pipeline.destinations.sql_tables import layouts
from merge_pipeline.errors import TransientError
from merge_pipeline.spec.models import Publish

WAIT_SECONDS = 600


def take_turns(connection: sa.Connection, target: Publish) -> None:
    """For the databases that have a lock of their own. A DuckDB file is locked by whoever connects to it."""
    locks = sorted(hash_word(layout.name) >> 1 for layout in layouts(target).values())
    if connection.dialect.name == "postgresql":
        for lock in locks:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
    elif connection.dialect.name in ("mysql", "mariadb"):
        for lock in locks:
            if connection.scalar(sa.select(sa.func.get_lock(str(lock), WAIT_SECONDS))) != 1:
                raise TransientError(f"another run has been writing there for {WAIT_SECONDS} seconds. Try again later.")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
