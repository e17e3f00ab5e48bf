"""`distinct: true`, which draws parents out of a file of their children. Cleaned values are compared.

row  plant    capacity    stays
1    Ashta    53          yes
2    Ashta    53.0        no
3    Koman    600         yes
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.hashing import add_cell_hashes, hash_values, mix
from merge_pipeline.records.sources import SnapshotCounts
from merge_pipeline.records.tables import BORN_AT, DELETED, FILE, LEAVES, ROW
from merge_pipeline.sources.cleaning.clean import CleanSnapshot


def without_repeats(snapshot: CleanSnapshot) -> CleanSnapshot:
    """Of all its files at once."""
    rows = snapshot.rows
    hashes = np.zeros(rows.num_rows, np.uint64)
    for name in (name for name in rows.column_names if name not in (FILE, ROW, BORN_AT)):
        add_cell_hashes(hashes, name, rows[name])
    is_repeat = lookup.place_among_equals(hashes) > 0
    if not is_repeat.any():
        return snapshot

    repeats = rows.filter(is_repeat)
    rejects = snapshot.rejects
    of_repeats = lookup.index_in(_places(rejects, "file", "row"), _places(repeats, FILE, ROW)) != arrays.NONE
    rejects = rejects.filter(~of_repeats)
    distinct = rows.filter(~is_repeat)
    distinct = arrays.with_columns(distinct, {BORN_AT: np.arange(distinct.num_rows, dtype=np.int32)})
    return CleanSnapshot(distinct, rejects, _counted(snapshot.counts, distinct, rejects))


def _places(table: pa.Table, file: str, row: str) -> arrays.Hashes:
    return mix(hash_values(table[file]), table[row].to_numpy())


def _counted(before: SnapshotCounts, rows: pa.Table, rejects: pa.Table) -> SnapshotCounts:
    stays = ~arrays.flags(rows, LEAVES)
    deleted = int(np.count_nonzero(arrays.flags(rows, DELETED)))
    filled = {name: int(np.count_nonzero(arrays.filled(rows[name]) & stays)) for name in before.filled}
    rejected = {one["values"]: one["counts"] for one in rejects["field"].combine_chunks().value_counts().to_pylist()}
    counts = {
        "rows": int(np.count_nonzero(stays)),
        "filtered": int(np.count_nonzero(~stays)) - deleted,
        "deleted": deleted,
        "filled": filled,
        "written": {name: count + rejected.get(name, 0) for name, count in filled.items()},
    }
    return before.model_copy(update=counts)
