"""Dagster's SQLite event log, with its connections kept open.

Dagster makes a new engine for every event, compiles its statement again, and waits for the disk. That is most of the
time of a small day.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from dagster._core.storage.event_log import SqliteEventLogStorage

_OPEN_DATABASES = 2  # the index, and the run's own


class OpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sa.Engine] = {}  # the one that was used last comes last
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "OpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    def store_event(self, event: Any) -> None:
        super().store_event(event)
        # The UI watches the database's file, and a write reaches only its log while a connection is open.
        os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()

    @contextlib.contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._db_lock:
            engine = self._engines[shard] = self._engines.pop(shard) if shard in self._engines else self._open(shard)
            if len(self._engines) > _OPEN_DATABASES:
                self._engines.pop(next(iter(self._engines))).dispose()
            with engine.begin() as connection:
                yield connection

    def _open(self, shard: str) -> sa.Engine:
        engine = sa.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30})
        # A power cut may then lose the last events, but cannot damage the file.
        pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
        sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
        if shard not in self._initialized_dbs:
            self._initdb(engine)
            self._initialized_dbs.add(shard)
        return engine
