"""Connecting to a database, and reading a query's result."""

import contextlib
import datetime as dt
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.arrays import is_text
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.formats.cells import numbers_of
from merge_pipeline.sources.headers import numeric_positions
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.environment import expand_url, without_secrets

_READ_ONLY = {"sqlite": "PRAGMA query_only = 1", "postgresql": "SET TRANSACTION READ ONLY"}
BATCH_ROWS = 50_000


@contextlib.contextmanager
def connect(written_url: str, folder: Path, purpose: str, *, read_only: bool = False) -> Iterator[sa.Connection]:
    """Whatever is not committed is rolled back. No error carries the URL, a secret or a row's values."""
    try:
        url = sa.make_url(re.sub("^postgres:", "postgresql:", expand_url(written_url)))
        if url.get_backend_name() == "sqlite" and url.database:
            if read_only and not (folder / url.database).is_file():
                raise MergeError(f"there is no database at {url.database}.")
            url = url.set(database=str(folder / url.database))
        with sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True).connect() as connection:
            if read_only and connection.dialect.name in _READ_ONLY:
                connection.exec_driver_sql(_READ_ONLY[connection.dialect.name])
            yield connection
        return
    except ImportError as error:
        problem = f"the driver {error.name} is not installed. For PostgreSQL, install the extra `postgres`."
    except sa.exc.ArgumentError as error:
        problem = f"`url` should look like postgresql://user:${{PASSWORD}}@host/database ({type(error).__name__})."
    except (sa.exc.SQLAlchemyError, MergeError, ValueError) as error:
        problem = without_secrets(str(getattr(error, "orig", None) or error).strip())
    # Raised out here, so that the original is not even attached.
    raise MergeError(f"{purpose}: {problem}")


def run_query(spec: Spec, source: Source, day: dt.date) -> pa.Table:
    statement = sa.text(re.sub(r"(?<![:\w]):date::", "(:date)::", str(source.query)))
    if not source.is_live:
        statement = statement.bindparams(sa.bindparam("date", day, sa.Date))
    with connect(str(source.url), spec.folder, f"source '{source.name}'", read_only=True) as connection:
        result = connection.execution_options(yield_per=BATCH_ROWS).execute(statement)
        names = list(result.keys())
        numeric = numeric_positions(spec, source, names, f"source '{source.name}'")
        batches = [
            [(numbers_of if i in numeric else from_values)(cells) for i, cells in enumerate(zip(*rows, strict=True))]
            for rows in result.partitions(BATCH_ROWS)
        ]

    def column(i: int) -> pa.Array:
        pieces = [batch[i] for batch in batches]
        if i in numeric and len({is_text(piece.type) for piece in pieces}) > 1:  # SQLite types each cell on its own
            return numbers_of([cell for piece in pieces for cell in piece.to_pylist()])
        return stack(pieces)

    return pa.table(list(map(column, range(len(names)))), names)
