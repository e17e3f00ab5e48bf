"""A DuckDB that reaches nothing but the Arrow table that it is handed."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "arrow_large_buffer_size": True,
}


def connect(zone: str = "UTC") -> "duckdb.DuckDBPyConnection":
    """A connection of its own, since one cannot serve two threads."""
    return _database(zone).cursor()


@functools.cache
def _database(zone: str) -> "duckdb.DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(config=dict(_SETTINGS))
    # DuckDB would take both from the machine, and then a day would depend on where it was run.
    database.execute("SET GLOBAL TimeZone = ?", [zone])
    database.execute("SET GLOBAL Calendar = 'gregorian'")
    database.execute("SET lock_configuration = true")
    return database
