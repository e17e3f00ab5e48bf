"""A day into the SQL table of versions.

A day speaks for the time until the next published one. Writing it replaces what the table says of that time, and
joins up equal neighbours. So the order of days does not matter, and an old day can be corrected:

    before                  day 2 is now blue, and day 3 follows
    red   day 1 to null     red   day 1 to day 2     cut short
                            blue  day 2 to day 3     new
                            red   day 3 to null      copied, since day 3 may have been pruned from the store
"""

import datetime as dt
import itertools
from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from merge_pipeline.columns.arrays import with_columns
from merge_pipeline.destinations.sql_loading import day_in, load
from merge_pipeline.destinations.sql_tables import VERSION_COLUMN
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.store.history import versions_of
from merge_pipeline.survivorship.merged import Merged

# Days are ordinals here, so that "for ever" can be compared.
_FOR_EVER = dt.date.max.toordinal() + 1
_PART = ["id", "hash", "start", "stop", "row", "copy_of"]  # its values are in the day's `row`, or a held version
_IDS_AT_ONCE = 900  # which every database takes in one IN


def as_versions(merged: Merged) -> pa.Table:
    """The day's rows, with the dates still to be filled in."""
    rows, hashes = versions_of(merged)
    no_dates = pa.nulls(rows.num_rows, pa.date32())
    own = {"valid_from": no_dates, "valid_to": no_dates, VERSION_COLUMN: pc.utf8_slice_codeunits(id_text(hashes), 1)}
    return with_columns(rows, own)


def write_history(
    connection: sa.Connection, table: sa.Table, rows: pa.Table, day: dt.date, next_day: dt.date | None
) -> None:
    start = day.toordinal()
    stop = next_day.toordinal() if next_day else _FOR_EVER
    held = _touching(connection, table, day, next_day)
    today = pd.DataFrame({"id": rows["golden_id"].to_pandas(), "hash": rows[VERSION_COLUMN].to_pandas()})
    parts = [
        held[held["start"] < start].assign(stop=start),
        today.assign(start=start, stop=stop, row=range(len(today))),
        held[held["stop"] > stop].assign(copy_of=lambda some: some["start"], start=stop),
    ]
    wanted = _joined_up(pd.concat([part for part in parts if len(part)] or parts[1:2]).reindex(columns=_PART))
    both = wanted.merge(held, "outer", ["id", "start", "hash"], suffixes=("", "_held"), indicator="side")
    new, kept, gone = (both[both["side"] == side] for side in ("left_only", "both", "right_only"))

    for (copy_of, end), ids in _batches(new[new["row"].isna()], ["copy_of", "stop"]):
        dates = {"valid_from": day_in(table.c.valid_from, next_day), "valid_to": day_in(table.c.valid_to, _day(end))}
        copies = sa.select(*(dates.get(name, column) for name, column in table.c.items()))
        connection.execute(table.insert().from_select(list(table.c), copies.where(_are(table, ids, copy_of))))
    for (since,), ids in _batches(gone, ["start"]):
        connection.execute(table.delete().where(_are(table, ids, since)))
    for (since, end), ids in _batches(kept[kept["stop"] != kept["stop_held"]], ["start", "stop"]):
        connection.execute(
            table.update().where(_are(table, ids, since)).values(valid_to=day_in(table.c.valid_to, _day(end)))
        )
    new = new[new["row"].notna()]
    ends = pa.array(map(_day, new["stop"]), pa.date32())
    dates = {"valid_from": pa.repeat(pa.scalar(day), len(new)), "valid_to": ends}
    load(connection, table, with_columns(rows.take(new["row"].to_numpy("int64")), dates))


def _touching(connection: sa.Connection, table: sa.Table, day: dt.date, next_day: dt.date | None) -> pd.DataFrame:
    """The versions that hold at some time from the day to the next, or that end as it starts."""
    since = table.c.valid_from
    until = table.c.valid_to
    query = sa.select(table.c.golden_id, table.c[VERSION_COLUMN], since, until)
    query = query.where(until.is_(None) | (until >= day_in(until, day)))
    found = connection.execute(query.where(since <= day_in(since, next_day)) if next_day else query)
    versions = [(id_, hash_, one.toordinal(), end.toordinal() if end else _FOR_EVER) for id_, hash_, one, end in found]
    return pd.DataFrame(versions, columns=["id", "hash", "start", "stop"]).astype({"start": "int64", "stop": "int64"})


def _joined_up(parts: pd.DataFrame) -> pd.DataFrame:
    """A part that goes on from the one before with the same values is no version of its own."""
    parts = parts.sort_values(["id", "start"], ignore_index=True)
    before = parts.shift()
    goes_on = (parts["id"] == before["id"]) & (parts["hash"] == before["hash"]) & (parts["start"] == before["stop"])
    return parts.assign(stop=parts["stop"].groupby((~goes_on).cumsum()).transform("max"))[~goes_on]


def _batches(versions: pd.DataFrame, by: list[str]) -> Iterator[tuple[Sequence[int], list[str]]]:
    for days, some in versions.groupby(by):
        ids = iter(some["id"])
        while batch := list(itertools.islice(ids, _IDS_AT_ONCE)):
            yield [int(day) for day in days], batch


def _are(table: sa.Table, ids: list[str], since: int) -> sa.ColumnElement[bool]:
    return table.c.golden_id.in_(ids) & (table.c.valid_from == day_in(table.c.valid_from, _day(since)))


def _day(ordinal: int) -> dt.date | None:
    return None if ordinal == _FOR_EVER else dt.date.fromordinal(int(ordinal))
