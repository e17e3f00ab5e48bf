"""Sources that have no files: a query, or a table handed over by Dagster. What they give is kept as Parquet."""

import datetime as dt
import hashlib
import io
import zoneinfo
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.days.history import History
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.feed import UNDATED, InputFile
from merge_pipeline.sources.headers import assign_fields, require_columns


@dataclass(frozen=True)
class Delivery:
    table: pa.Table
    is_dated: bool  # whether it is the day's own partition, or just the asset's present value


def fetch(history: History, day: dt.date, delivery: Delivery | None) -> None:
    source = history.source
    if delivery and (date := day if delivery.is_dated else _live_date(history, day)):
        _keep(history, date, delivery.table)
    if source.query:
        from merge_pipeline.sources.database import run_query

        for date in filter(None, [_live_date(history, day)] if source.is_live else _unasked_dates(history, day)):
            _keep(history, date, run_query(history.spec, source, date))


def _live_date(history: History, day: dt.date) -> dt.date | None:
    """What a live source's present content counts as, if the day has any use for it."""
    return day if history.is_own_day(day) else None if history.up_to(day) else UNDATED


def _unasked_dates(history: History, day: dt.date) -> list[dt.date]:
    """A query with :date answers for any day. What it gave on the day itself is never overwritten later."""
    spec, entries = history.spec, history.entries
    dates = [date for date in spec.days() if date <= day and (date not in entries or entries[date].withdrawn)]
    if day in dates or day not in entries:
        return dates
    kept_on = dt.datetime.fromtimestamp(entries[day].kept_at / 1e9, zoneinfo.ZoneInfo(spec.timezone)).date()
    is_settled = spec.builds(day, on=kept_on) and not spec.builds(day, on=spec.today())
    return dates if is_settled else [*dates, day]


def _keep(history: History, date: dt.date, table: pa.Table) -> None:
    spec, source, entry = history.spec, history.source, history.entries.get(date)
    if entry and not entry.withdrawn and not table.num_rows and not source.is_live:
        return  # like a deleted file, rows that have been purged change nothing
    name, names = f"{source.name}.parquet", table.column_names
    if names:
        where = f"source '{source.name}'"
        require_columns(spec, source, names, assign_fields(spec, source, names, where), (), where)
    pq.write_table(table, content := io.BytesIO())
    files = {name: hashlib.sha256(content.getbuffer()).hexdigest()}
    if not entry or entry.digest != fingerprint(files):
        history.kept.keep_file(InputFile(name, "", lambda: io.BytesIO(content.getvalue())), files[name])
        history.kept.add(date, "fetched", fingerprint(files), files, entry)
        history.refresh()
