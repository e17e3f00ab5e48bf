"""The ids that are out of use on a day, and what became of each. A day hands them on to the next.

id   survivor
g3   g2         g3 leads to g1, wherever its rows have gone since
g2   g1
g4   0          its entity is gone
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Rows
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.identity.succession import Succession
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.tables import ORIGIN, RETIRED


def newly_retired(known: Succession, ids: Hashes) -> pa.Table:
    """The ids of the old merge's clusters that the new one, which has these `ids`, lacks."""
    old_ids = known.old.merge.clusters.ids
    gone = np.flatnonzero(lookup.locate(old_ids, ids) == NONE)
    return pa.table([old_ids[gone], take_numbers(ids, known.successor[gone])], schema=RETIRED)


def still_retired(tables: Sequence[Rows], ids: Hashes) -> pa.Table:
    """Each id that is not one of `ids`, as the first table that has it tells it."""
    retired = pa.concat_tables([RETIRED.empty_table(), *map(arrays.read_all, tables)])
    their_ids = retired["id"].to_numpy()
    is_first = lookup.index_in(their_ids, their_ids) == np.arange(len(their_ids))
    return retired.filter(is_first & (lookup.index_in(their_ids, ids) == NONE))


def retired_by_rows(clusters: Clusters) -> pa.Table:
    """For a day that was stored without its retired ids. Each is taken to have gone where one of its rows is."""
    absent = arrays.read_all(clusters.memory.absent)
    origins, ids, is_merged = (absent[name].to_numpy()[::-1] for name in (ORIGIN, "id", "is_merged"))
    newest_first = np.append(clusters.members.origin, origins)
    their_ids = np.append(clusters.ids[clusters.cluster], ids)
    survivors = their_ids[lookup.index_in(origins.copy(), newest_first)] * is_merged
    return still_retired([pa.table([ids, survivors], schema=RETIRED)], clusters.ids)


def merged_ids(retired: Rows, ids: Hashes) -> tuple[Hashes, Hashes]:
    """The retired ids that lead to one of `ids`, through however many merges, and the one that each leads to."""
    table = arrays.read_all(retired)
    merged, survivors = (table[name].to_numpy() for name in RETIRED.names)
    # Each round doubles how far an id has been followed, so these are enough for the longest chain.
    for _ in range(len(merged).bit_length()):
        again = lookup.index_in(survivors, merged)
        if (again == NONE).all():
            break
        survivors = np.where(again != NONE, survivors[again], survivors)
    is_present = lookup.index_in(survivors, ids) != NONE
    return merged[is_present], survivors[is_present]
