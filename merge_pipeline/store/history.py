"""Every version of every entity (a slowly changing dimension of type 2), from the published days.

day 1   g1 red     golden_id  color  valid_from  valid_to
day 2   g1 red     g1         red    day 1       day 3
day 3   g1 blue    g1         blue   day 3       null
"""

import datetime as dt
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.errors import MergeError
from merge_pipeline.survivorship.merged import Merged

_STILL_HOLDS = np.iinfo(np.int32).max
DATES = ("valid_from", "valid_to")


def versions_of(merged: Merged) -> tuple[pa.Table, Hashes]:
    """The golden rows without their seen dates, and a hash of each one's values. An empty field does not change it."""
    for field in set(DATES).intersection(merged.recipe.fields):
        raise MergeError(f"'{field}' is one of the history's own columns. Give the field another name under `columns`.")
    names = ["golden_id", *merged.recipe.fields]
    rows = pa.table(arrays.in_parallel(merged.golden.column, names, merged.golden.num_rows), names)
    hashes = np.zeros(rows.num_rows, np.uint64)
    for field in merged.recipe.fields:
        hashes += mix(hash_values(rows[field]), hash_word(field)) * arrays.filled(rows[field])
    return rows, hashes


def history(days: Iterable[tuple[dt.date, Merged]]) -> pa.Table:
    """`days` are in rising order."""
    tables = []
    valid_to = np.zeros(0, np.int32)
    # Of the versions that hold on the day before:
    ids = hashes = np.zeros(0, np.uint64)
    version: Ints = np.zeros(0, np.int64)
    for day, merged in days:
        rows, new_hashes = versions_of(merged)
        before = lookup.locate(merged.clusters.ids, ids)
        is_new = (before < 0) | (np.append(hashes, np.uint64(0))[before] != new_hashes)
        valid_to[np.setdiff1d(version, version[before[~is_new]], assume_unique=True)] = arrays.day_number(day)
        version = np.append(version, -1)[before]
        version[is_new] = len(valid_to) + np.arange(count := np.count_nonzero(is_new))
        valid_to = np.append(valid_to, np.full(count, _STILL_HOLDS, np.int32))
        tables.append(rows.filter(is_new).append_column("valid_from", pa.repeat(pa.scalar(day), count)))
        ids = merged.clusters.ids
        hashes = new_hashes
    table = stack_tables(tables)
    ends = arrays.with_nulls(valid_to, valid_to != _STILL_HOLDS).view(pa.date32())
    table = arrays.with_columns(table.drop_columns("valid_from"), {"valid_from": table["valid_from"], "valid_to": ends})
    return table.sort_by([("golden_id", "ascending"), ("valid_from", "ascending")])
