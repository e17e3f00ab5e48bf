"""Connecting to a database, and a query's result as a table, with every value as the database has it."""

import contextlib
import datetime as dt
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.arrays import is_text
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.reading.formats.cells import numbers_of
from merge_pipeline.sources.reading.headers import numeric_positions
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.environment import expand, expand_url, without_secrets
from merge_pipeline.spec.models import MASK

_MYSQL_SESSION = "SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"
# So that no result depends on the server's time zone, and no value is cut short to fit.
_SESSION = {"mysql": _MYSQL_SESSION, "mariadb": _MYSQL_SESSION}
_READ_ONLY = {"sqlite": "PRAGMA query_only = 1", "postgresql": "SET TRANSACTION READ ONLY"}
_READ_ONLY |= dict.fromkeys(["mysql", "mariadb"], "SET SESSION TRANSACTION READ ONLY")
_EXTRAS = "The extras `postgres`, `mariadb` and `duckdb` have the drivers of those."
BATCH_ROWS = 50_000
_MYSQL_BIT = 16  # the type's code in a result's description


@contextlib.contextmanager
def connect(spec: Spec, written_url: str, purpose: str, *, read_only: bool = False) -> Iterator[sa.Connection]:
    """Whatever is not committed is rolled back. No error carries the URL, a secret or a private value."""
    try:
        url = _parsed(written_url, spec.folder, read_only)
        with _turn_at(url), _engine(url, read_only).connect() as connection:
            name = connection.dialect.name
            for statement in filter(None, [_SESSION.get(name), _READ_ONLY.get(name) if read_only else None]):
                connection.exec_driver_sql(statement)
            yield connection
        return
    except ImportError as error:
        problem = f"the driver {error.name} is not installed. {_EXTRAS}"
    except sa.exc.NoSuchModuleError:
        problem = f"no driver for the kind of database that `url` starts with is installed. {_EXTRAS}"
    except sa.exc.ArgumentError as error:
        problem = f"`url` should look like postgresql://user:${{PASSWORD}}@host/database ({type(error).__name__})."
    except MergeError as error:
        problem = without_secrets(str(error).removeprefix(f"{purpose}: "))
    except (sa.exc.SQLAlchemyError, ValueError) as error:
        problem = without_secrets(_complaint(getattr(error, "orig", None) or error, bool(spec.private_fields)))
    # Raised out here, so that the original is not even attached.
    raise MergeError(f"{purpose}: {problem}")


def _complaint(error: Exception, may_be_private: bool) -> str:
    if name := re.match(r"A value is required for bind parameter '(\w+)'", str(error)):
        return f"only :date is a parameter. Write :{name[1]} as \\:{name[1]}, in strings and comments too."
    # MariaDB's driver puts a number first, and PostgreSQL's details quote the row that was refused.
    text = re.split("\n(?:DETAIL|CONTEXT):", str(error.args[-1] if error.args else error))[0].strip()
    return re.sub(r"""(?s)(['"]).*['"]""", MASK, text) if may_be_private else text


def _parsed(written_url: str, folder: Path, must_exist: bool) -> sa.URL:
    url = sa.make_url(expand_url(written_url))
    url = url.set(
        drivername={"postgres": "postgresql", "mariadb": "mariadb+pymysql"}.get(url.drivername, url.drivername)
    )
    if not _is_a_file(url):
        return url
    if must_exist and not (folder / str(url.database)).is_file():
        raise MergeError(f"there is no database at {url.database}.")
    return url.set(database=str(folder / str(url.database)))


def _is_a_file(url: sa.URL) -> bool:
    is_elsewhere = not url.database or url.database.startswith((":memory:", "md:"))
    return url.get_backend_name() in ("sqlite", "duckdb") and not is_elsewhere


def _turn_at(url: sa.URL) -> contextlib.AbstractContextManager[object]:
    """DuckDB refuses a second process while one writes, so days that run side by side wait here."""
    if url.get_backend_name() != "duckdb" or not _is_a_file(url):
        return contextlib.nullcontext()
    return filelock.FileLock(
        Path(tempfile.gettempdir(), f"merge-pipeline-{fingerprint(os.path.realpath(str(url.database)))}.lock"),
        mode=0o666,
    )


def _engine(url: sa.URL, read_only: bool) -> sa.Engine:
    settings: dict[str, Any] = {}
    if url.get_backend_name() == "postgresql" and read_only:
        # JSON stays the text that it is, with every digit and whatever its shape.
        settings["json_deserializer"] = lambda text: text if isinstance(text, str) else bytes(text).decode()
    if url.get_backend_name() == "duckdb" and read_only and _is_a_file(url):
        settings["connect_args"] = {"read_only": True}
    elif url.get_backend_name() == "duckdb" and _is_a_file(url) and not os.path.exists(str(url.database)):
        # By default, a new file could be opened only by a DuckDB as new as ours.
        settings["connect_args"] = {"config": {"storage_compatibility_version": "v1.0.0"}}
    return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **settings)


def run_query(spec: Spec, source: Source, day: dt.date) -> pa.Table:
    statement = sa.text(re.sub(r"(?<![:\w]):date::", "(:date)::", expand(str(source.query))))
    if not source.is_live:
        statement = statement.bindparams(sa.bindparam("date", day, sa.Date))
    where = f"source '{source.name}'"
    with connect(spec, str(source.url), where, read_only=True) as connection:
        dialect = connection.dialect
        if dialect.driver == "psycopg":
            _keep_as_text(connection.connection.driver_connection, "interval", "timetz")
        # DuckDB gives Arrow, which is exact where its Python values are not.
        in_batches = {} if dialect.name == "duckdb" else {"yield_per": BATCH_ROWS}
        result = connection.execute(statement, execution_options=in_batches)
        if not result.returns_rows:
            raise MergeError("the query gives no table. It should be one SELECT.")
        names = list(result.keys())
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise MergeError(f"the query has two columns called '{repeated[0]}'. Rename one with AS.")
        if dialect.name == "duckdb":
            table = result.cursor.to_arrow_table()
            # The result is kept as Parquet, which has no intervals.
            return pa.table([as_text(one) if pa.types.is_interval(one.type) else one for one in table.columns], names)
        return _from_rows(result, names, numeric_positions(spec, source, names, where), dialect)


def _keep_as_text(driver: Any, *types: str) -> None:
    """Python's own types would make a month 30 days, and Arrow's would drop a time's offset."""
    for name in types:
        driver.adapters.register_loader(name, driver.adapters.get_loader(driver.adapters.types["text"].oid, 0))


def _from_rows(result: sa.CursorResult[Any], names: list[str], numeric: set[int], dialect: sa.Dialect) -> pa.Table:
    has_bits = dialect.name in ("mysql", "mariadb")
    bits = {i for i, about in enumerate(result.cursor.description) if has_bits and about[1] == _MYSQL_BIT}
    readers = [_of_bits if i in bits else numbers_of if i in numeric else from_values for i in range(len(names))]
    batches = [
        [read(cells) for read, cells in zip(readers, zip(*rows, strict=True), strict=True)]
        for rows in result.partitions(BATCH_ROWS)
    ]

    def column(i: int) -> pa.Array:
        pieces = [batch[i] for batch in batches]
        if i in numeric and len({is_text(piece.type) for piece in pieces}) > 1:  # SQLite types each cell on its own
            return numbers_of([cell for piece in pieces for cell in piece.to_pylist()])
        return stack(pieces)

    return pa.table(list(map(column, range(len(names)))), names)


def _of_bits(cells: Sequence[Any]) -> pa.Array:
    return from_values([int.from_bytes(cell) if isinstance(cell, bytes) else cell for cell in cells])
