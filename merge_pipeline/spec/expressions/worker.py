"""The program that sandbox.py runs: a DuckDB that reaches nothing but the rows that it is handed.

Requests and answers are pickles on its standard input and output. Tables travel in Arrow's own format.
"""

import functools
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

import duckdb

_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "arrow_large_buffer_size": True,
    "temp_directory": "",
}
# By the haversine formula. The sum is rounded, or for opposite points it could pass 1.
_DISTANCE_KM = """CREATE MACRO distance_km(lat1, lon1, lat2, lon2) AS 2 * 6371 * asin(sqrt(round(
    sin(radians(lat1::double - lat2::double) / 2) ^ 2
    + sin(radians(lon1::double - lon2::double) / 2) ^ 2 * cos(radians(lat1::double)) * cos(radians(lat2::double)),
    15)))"""


def fetch(query: str, parameters: list[str]) -> list[tuple[Any, ...]]:
    return _database("UTC").execute(query, parameters).fetchall()


def project(sql: str, rows: bytes, zone: str, most_bytes: int) -> bytes | None:
    """None, if the result is larger than `most_bytes`."""
    import pyarrow as pa

    result = _database(zone).from_arrow(pa.ipc.open_stream(rows).read_all()).project(sql).to_arrow_table()
    if result.nbytes > most_bytes:
        return None
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), result.schema) as writer:
        writer.write_table(result)
    return sink.getvalue().to_pybytes()


@functools.cache
def _database(zone: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config=dict(_SETTINGS))
    database.execute("SET enable_progress_bar = false")  # which it would draw among the answers
    # DuckDB would take both from the machine, and then a day would depend on where it was run.
    database.execute("SET GLOBAL TimeZone = ?", [zone])
    database.execute("SET GLOBAL Calendar = 'gregorian'")
    database.execute(_DISTANCE_KM)
    database.execute("SET lock_configuration = true")
    return database


def _listen(requests: queue.SimpleQueue[tuple[str, list[Any]]]) -> None:
    """The input ends when the process that asks does, however it ends. This one must not outlive it."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.modules["pandas"] = None  # type: ignore[assignment]  # DuckDB and Arrow would spend half a second importing it
    requests: queue.SimpleQueue[tuple[str, list[Any]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    while True:
        name, arguments = requests.get()
        try:
            answer = "result", globals()[name](*arguments)
        except (MemoryError, duckdb.OutOfMemoryException):
            answer = "memory", None
        except duckdb.Error as error:
            answer = "error", str(error)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
