"""Writing a database's file again, since deleted rows stay in its free pages."""

import os
import shutil
from pathlib import Path

import sqlalchemy as sa


def compact(connection: sa.Connection) -> None:
    """The connection is of no use afterwards. A server looks after its own files."""
    if connection.dialect.name == "sqlite":
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM")
    elif connection.dialect.name == "duckdb":
        _copy_duckdb(connection)


def _copy_duckdb(connection: sa.Connection) -> None:
    """DuckDB's VACUUM frees nothing. Its manual has the whole database copied to a new file instead."""
    about = """SELECT database_name, path, tags['storage_version'] FROM duckdb_databases()
        WHERE database_name = current_database()"""
    name, path, version = connection.exec_driver_sql(about).one()
    connection.commit()
    if not path or not os.path.isfile(path):
        return
    file = Path(path).resolve()
    copy = file.with_name(f"{file.name}.compacting")
    copy.unlink(missing_ok=True)
    database = connection.connection.driver_connection
    assert database
    try:
        database.execute(f"ATTACH {_quoted(copy)} AS compacted (STORAGE_VERSION {_quoted(version.rstrip('+'))})")
        shutil.copymode(file, copy)
        database.execute(
            f"COPY FROM DATABASE {connection.dialect.identifier_preparer.quote_identifier(name)} TO compacted"
        )
        connection.close()
        os.replace(copy, file)
    except connection.dialect.loaded_dbapi.Error as error:
        raise ValueError(
            f"its rows are deleted, but the file could not be written again without them: {error}"
        ) from None
    finally:
        copy.unlink(missing_ok=True)


def _quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
