"""Dagster's SQLite event log, without the work that it repeats for every event.

Dagster makes a new engine for each, compiles its statement again, and waits for the disk. That is most of the time of
a small day. The files are the same as Dagster's own, so the UI reads them.
"""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any, cast

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log import SqlEventLogStorageTable, SqliteEventLogStorage

_OPEN_DATABASES = 2  # the index, and the run's own
# Most events are of these kinds, which Dagster does not copy to its index. One statement does for them all.
_OF_THE_RUN_ALONE = {"STEP_START", "LOADED_INPUT", "STEP_INPUT", "STEP_OUTPUT", "HANDLED_OUTPUT", "STEP_SUCCESS"}
_INSERT = SqlEventLogStorageTable.insert()
_RELIED_ON = ("_connect", "_initdb", "_event_to_row", "conn_string_for_shard", "path_for_shard", "has_table")
if not all(hasattr(SqliteEventLogStorage, name) for name in _RELIED_ON):
    raise ImportError("Dagster's event log has changed, so it must be used as it is.")


class OpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._connections: dict[str, sa.Connection] = {}  # the one that was used last comes last
        self._connecting = threading.Lock()
        self._empty_database: sqlite3.Connection | None = None
        self._tables: set[str] = set()
        self._last_fetch: tuple[object, Any] = None, None
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "OpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    def store_event(self, event: dg.EventLogEntry) -> None:
        kind = event.dagster_event_type.value if event.dagster_event_type else None
        if kind in _OF_THE_RUN_ALONE:
            with self._connect(event.run_id) as connection:
                connection.execute(_INSERT, self._event_to_row(event))
        else:
            super().store_event(event)
        if kind not in ("STEP_OUTPUT", "ASSET_CHECK_EVALUATION"):
            self._last_fetch = None, None
        # The UI watches the database's file, and a write reaches only its log while a connection is open.
        os.utime(self.path_for_shard(event.run_id))

    def fetch_materializations(self, *arguments: Any, **named: Any) -> Any:
        """Each of an asset's checks asks for the same one, so the answer stands while only checks are reported."""
        if self._last_fetch[0] != (arguments, named):
            self._last_fetch = (arguments, named), super().fetch_materializations(*arguments, **named)
        return self._last_fetch[1]

    def has_table(self, table_name: str) -> bool:
        """Each check asks this too, and no table is ever dropped."""
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()
        super().dispose()

    @contextlib.contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._connecting:
            connection = self._connections.pop(shard) if shard in self._connections else self._open(shard)
            self._connections[shard] = connection
            if len(self._connections) > _OPEN_DATABASES:
                self._connections.pop(next(iter(self._connections))).close()
            with connection.begin():
                yield connection

    def _open(self, shard: str) -> sa.Connection:
        settings = {"timeout": 30, "check_same_thread": False}
        engine = sa.create_engine(self.conn_string_for_shard(shard), poolclass=sa.NullPool, connect_args=settings)
        connection = engine.connect()
        database = cast(sqlite3.Connection, connection.connection.driver_connection)
        # A power cut may then lose the last events, but cannot damage the file.
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        self._make_tables(engine, database)
        return connection

    def _make_tables(self, engine: sa.Engine, database: sqlite3.Connection) -> None:
        """Each run has a database. Copying an empty one is much quicker than making its tables one by one."""
        is_new = not database.execute("select 1 from sqlite_master").fetchall()
        if is_new and self._empty_database:
            self._empty_database.backup(database)
            return
        self._initdb(engine)
        if is_new:
            self._empty_database = sqlite3.connect(":memory:", check_same_thread=False)
            database.backup(self._empty_database)
