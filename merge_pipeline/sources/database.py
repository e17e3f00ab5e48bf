"""Connecting to a database, and reading a query's result."""

import contextlib
import datetime as dt
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.spec import Source
from merge_pipeline.spec.environment import expand_url, without_secrets

BATCH_ROWS = 50_000


@contextlib.contextmanager
def connect(written_url: str, folder: Path, purpose: str, *, must_exist: bool = False) -> Iterator[sa.Connection]:
    """Whatever is not committed is rolled back. No error carries the URL, a secret or a row's values."""
    try:
        url = sa.make_url(expand_url(written_url))
        if url.get_backend_name() == "sqlite" and url.database:
            if must_exist and not (folder / url.database).is_file():
                raise MergeError(f"there is no database at {url.database}.")
            url = url.set(database=str(folder / url.database))
        with sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True).connect() as connection:
            yield connection
        return
    except ImportError as error:
        problem = f"the driver {error.name} is not installed. For PostgreSQL, install the extra `postgres`."
    except sa.exc.ArgumentError as error:
        problem = f"`url` should look like postgresql://user:${{PASSWORD}}@host/database ({type(error).__name__})."
    except (sa.exc.SQLAlchemyError, MergeError, ValueError) as error:
        problem = str(getattr(error, "orig", None) or error).strip()
    # Raised out here, so that the original is not even attached.
    raise MergeError(f"{purpose}: {without_secrets(problem)}")


def run_query(source: Source, folder: Path, day: dt.date) -> pa.Table:
    statement = sa.text(re.sub(r"(?<![:\w]):date::", "(:date)::", str(source.query)))
    if not source.is_live:
        statement = statement.bindparams(sa.bindparam("date", day, sa.Date))
    with connect(str(source.url), folder, f"source '{source.name}'", must_exist=True) as connection:
        result = connection.execution_options(yield_per=BATCH_ROWS).execute(statement)
        names = list(result.keys())
        batches = [[from_values(cells) for cells in zip(*rows, strict=True)] for rows in result.partitions()]
    return pa.table([stack([batch[i] for batch in batches]) for i in range(len(names))], names)
