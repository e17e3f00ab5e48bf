"""Sources that have no files: a query, or a table handed over by Dagster. What they give is read as Parquet."""

import datetime as dt
import functools
import io
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.inputs.fingerprints import query_version
from merge_pipeline.inputs.history import History
from merge_pipeline.reading.feed import InputFile
from merge_pipeline.reading.paths import UNDATED
from merge_pipeline.spec import Source

_UNKNOWN_QUERY = "fetched"  # the stamp that store format 1 gave every result


@dataclass(frozen=True)
class Delivery:
    table: pa.Table
    is_dated: bool  # whether it is the day's own partition, or just the asset's present value


def to_fetch(history: History, day: dt.date, delivery: Delivery | None) -> dict[dt.date, Callable[[], InputFile]]:
    """The dates that the day needs to ask for. Each is asked when its turn comes, so one result is held at a time."""
    source = history.source
    if delivery:
        date = day if delivery.is_dated else _live_date(history, day)
        return {date: lambda: _as_file(source, delivery.table)} if date else {}
    if not source.query:
        return {}
    from merge_pipeline.reading.query import run_query

    def ask(date: dt.date) -> InputFile:
        return _as_file(source, run_query(history.spec, source, date))

    dates = filter(None, [_live_date(history, day)]) if source.is_live else _unasked_dates(history, day)
    return {date: functools.partial(ask, date) for date in dates}


def _live_date(history: History, day: dt.date) -> dt.date | None:
    """What a live source's present content counts as, if the day has any use for it."""
    if history.is_own_day(day):
        return day
    return None if any(history.versions(date, day) for date in history.dates_up_to(day)) else UNDATED


def _unasked_dates(history: History, day: dt.date) -> list[dt.date]:
    """A query with :date answers for any day. What it gave on the day itself stands, until the query is edited."""
    spec, stamps = history.spec, (query_version(history.source), _UNKNOWN_QUERY)

    def is_answered(date: dt.date) -> bool:
        last = history.kept.log[date][-1] if date in history.kept.log else None
        if not last or last.status != "kept" or last.stamp not in stamps:
            return False
        kept_on = dt.datetime.fromtimestamp(last.kept_at / 1e9, zoneinfo.ZoneInfo(spec.timezone)).date()
        return date < day or (spec.builds(day, on=kept_on) and not spec.builds(day, on=spec.today()))

    return [date for date in spec.days() if date <= day and not is_answered(date)]


def _as_file(source: Source, table: pa.Table) -> InputFile:
    pq.write_table(table, stream := io.BytesIO())
    content = stream.getvalue()
    return InputFile(f"{source.name}.parquet", query_version(source), lambda: io.BytesIO(content), len(content))
