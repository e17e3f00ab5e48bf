"""The check that a full snapshot's deletions can be carried out. It runs on the way in, while their rows are there."""

import functools

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members import keys
from merge_pipeline.members.layout import DELETED, FILE, LEAVES, ROW
from merge_pipeline.quality.declared import TableSubject
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Finding
from merge_pipeline.spec import Source
from merge_pipeline.wording import counted


def deletion_checks(source: Source) -> list[Check[TableSubject]]:
    check = Check(source.name, "deletions_apply", "Each deletion says which row leaves.", deletions_apply)
    return [check] if not source.sends_changes and any(period.deleted_when for period in source.periods) else []


def deletions_apply(table: TableSubject) -> Finding:
    spec = table.spec
    source = spec.source(table.asset)
    deletions = np.flatnonzero(arrays.mask(table.column(DELETED)))
    if not len(deletions):
        return Finding(True, "The snapshot has no deletion.")
    deleted = table.rows.take(deletions)
    hashes = [keys.hashes_in(spec, fields, deleted) for fields in spec.row_keys(source)]
    names_no_row = ~functools.reduce(np.logical_or, hashes, np.zeros(len(deletions), bool))
    is_live_too = np.zeros(len(deletions), bool)
    if source.id:
        live_ids = keys.key_hashes(spec, [source.id], table.column)[~arrays.mask(table.column(LEAVES))]
        is_live_too = (hashes[0] != 0) & np.isin(hashes[0], live_ids)

    faults = {"without an id or a key": names_no_row, f"whose {source.id} is also in a row that stays": is_live_too}
    found = [f"{counted(int(rows.sum()), 'deletion')} {what}" for what, rows in faults.items() if rows.any()]
    if not found:
        return Finding(True, "Each deletion says which row leaves.")
    failing = deleted.filter(names_no_row | is_live_too)
    # The result is kept with the snapshot, so it has no value that might be made private later.
    places = pa.table({name[1:]: column_or_nulls(failing[:SAMPLE_ROWS], name) for name in (FILE, ROW)})
    return Finding(False, f"Nothing left for {' and '.join(found)}. Correct the file.", failing.num_rows, places)
