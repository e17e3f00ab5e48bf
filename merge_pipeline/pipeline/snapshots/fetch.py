"""Sources that have no files: a query, or a table handed over by Dagster. What they give is read as Parquet."""

import datetime as dt
import functools
import io
import zoneinfo
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.pipeline.fingerprints import query_version
from merge_pipeline.pipeline.snapshots.history import History
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.reading.feed import InputFile
from merge_pipeline.sources.reading.paths import UNDATED
from merge_pipeline.spec import Source

_UNKNOWN_QUERY = "fetched"  # the stamp that store format 1 gave every result


@dataclass(frozen=True)
class UpstreamAsset:
    """One of the user's own assets."""

    load: Callable[[dt.date], pa.Table | None]  # None, where that day's partition is not there yet
    versions: Mapping[dt.date, str] | None  # of each partition that has been made. None, if it has no partitions


Fetch = Callable[[], InputFile | None]


def to_fetch(history: History, day: dt.date, upstream: UpstreamAsset | None) -> dict[dt.date, Fetch]:
    """The dates that the day needs to ask for. Each is asked when its turn comes, so one result is held at a time."""
    source = history.source
    if upstream and upstream.versions is not None:
        dates = {day, *(date for date in unseen_partitions(history, upstream.versions) if date < day)}
    elif source.is_live and (upstream or source.query):
        dates = set(filter(None, [_live_date(history, day)]))
    else:
        dates = set(_unasked_dates(history, day) if source.query else ())
    fetch = functools.partial(_load, source, upstream) if upstream else functools.partial(_ask, history)
    return {date: functools.partial(fetch, date) for date in dates}


def unseen_partitions(history: History, versions: Mapping[dt.date, str]) -> list[dt.date]:
    """Those that were made, or made again, after the store last took them in."""

    def is_seen(date: dt.date) -> bool:
        # A snapshot that was kept without its partition's version stands until its own day is run again.
        stamps = (_partition_stamp(history.source, versions[date]), query_version(history.source), _UNKNOWN_QUERY)
        return any(entry.stamp in stamps for entry in history.kept.log.get(date, [])[-1:])

    return sorted(date for date in versions if date >= history.spec.start_date and not is_seen(date))


def _ask(history: History, date: dt.date) -> InputFile:
    from merge_pipeline.sources.reading.database import run_query

    return _as_file(history.source, run_query(history.spec, history.source, date), query_version(history.source))


def _load(source: Source, upstream: UpstreamAsset, date: dt.date) -> InputFile | None:
    table = upstream.load(date)
    stamp = _partition_stamp(source, (upstream.versions or {}).get(date))
    return None if table is None else _as_file(source, table, stamp)


def _partition_stamp(source: Source, version: str | None) -> str:
    return fingerprint(query_version(source), version)


def _live_date(history: History, day: dt.date) -> dt.date | None:
    """What a live source's present content counts as, if the day has any use for it."""
    if history.is_own_day(day):
        return day
    return None if any(history.versions(date, day) for date in history.dates_up_to(day)) else UNDATED


def _unasked_dates(history: History, day: dt.date) -> list[dt.date]:
    """A query with :date answers for any day. What it gave on the day itself stands, until the query is edited."""
    spec = history.spec
    stamps = (query_version(history.source), _UNKNOWN_QUERY)

    def is_answered(date: dt.date) -> bool:
        last = history.kept.log[date][-1] if date in history.kept.log else None
        if not last or last.status != "kept" or last.stamp not in stamps:
            return False
        kept_on = dt.datetime.fromtimestamp(last.kept_at / 1e9, zoneinfo.ZoneInfo(spec.timezone)).date()
        return date < day or (spec.builds(day, on=kept_on) and not spec.builds(day, on=spec.today()))

    return [date for date in spec.days() if date <= day and not is_answered(date)]


def _as_file(source: Source, table: pa.Table, stamp: str) -> InputFile:
    pq.write_table(table, stream := io.BytesIO())
    content = stream.getvalue()
    return InputFile(f"{source.name}.parquet", stamp, lambda: io.BytesIO(content), len(content))
