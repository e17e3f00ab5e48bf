"""One day of the spec that a reference names, and which of its entities holds a value.

member   tax_id   entity        cell   gives
crm 1    T1       g1            T1     g1, since both of its holders are g1's
shop 1   T1       g1            T2     nothing, since two entities have it
crm 2    T2       g2            T3     nothing, since none has it
shop 2   T2       g3
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, Rows
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.columns.text import fold_case
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.identity.retired import merged_ids
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.recipe import GOLDEN_ID, Lookup
from merge_pipeline.records.tables import RETIRED, SOURCE
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.cells import as_key_of
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class _Holders:
    """Each array has an entry for each value that a member holds."""

    value: Hashes
    golden_id: Hashes
    is_shared: Mask  # at a value's first entry, whether several entities hold it


@dataclass(frozen=True)
class Target:
    spec: Spec
    clusters: Clusters | None  # none, on a day before it had any row
    erasures: Sequence[Erasure] = ()
    retired: Rows = field(default_factory=RETIRED.empty_table)
    _holders: dict[tuple[Lookup, bool], _Holders] = field(default_factory=dict)
    _indexing: threading.Lock = field(default_factory=threading.Lock)

    def find(self, sought: Lookup, cells: pa.Array, systems: pa.Array | None) -> tuple[Hashes, Mask]:
        """For each cell, the id of the one entity that holds its value, or 0. And whether several do.

        Where a column names the source of each row on both sides, `systems` has it, since each has ids of its own.
        """
        is_by_system = systems is not None and bool(sought.source and self.spec.source(sought.source).source_column)
        values = keys.hashes_in(self.spec, [sought.field], as_key_of(self.spec, sought.field, cells))
        with self._indexing:
            if (sought, is_by_system) not in self._holders:
                self._holders[sought, is_by_system] = self._index(sought, is_by_system)
        holders = self._holders[sought, is_by_system]
        place = lookup.index_in(_within(systems, values) if is_by_system else values, holders.value)
        is_shared = take_flags(holders.is_shared, place)
        return take_numbers(holders.golden_id, place) * ~is_shared, is_shared

    def were_erased(self, sought: Lookup, cells: pa.Array) -> Mask:
        if sought.field == GOLDEN_ID:
            erased = pa.array([one for erasure in self.erasures for one in erasure.golden_ids], arrays.TEXT)
            return lookup.index_in(fold_case(arrays.plain(cells)), fold_case(erased)) != NONE
        return erased_in_rows(self.spec, sought.source or "", as_key_of(self.spec, sought.field, cells), self.erasures)

    def present_ids(self, written: Sequence[str]) -> dict[str, str | None]:
        """Each id itself, or the one that it was merged into, or None if its entity is gone."""
        ids, _ = self.find(Lookup(field=GOLDEN_ID), pa.array(written, arrays.TEXT), None)
        return dict(zip(written, id_text(ids, ids != 0).to_pylist(), strict=True))

    def _index(self, sought: Lookup, is_by_system: bool) -> _Holders:
        values, ids = np.zeros((2, 0), np.uint64)
        if self.clusters and sought.field == GOLDEN_ID:
            retired, survivors = merged_ids(self.retired, self.clusters.ids)
            as_text = pa.table({GOLDEN_ID: id_text(np.append(self.clusters.ids, retired))})
            values, ids = keys.hashes_in(self.spec, [GOLDEN_ID], as_text), np.append(self.clusters.ids, survivors)
        elif self.clusters:
            members = self.clusters.members
            names = [name for name in members.sources if sought.source in (None, name)]
            held = [self._held(members.sources[name], sought.field, is_by_system) for name in names]
            owners = arrays.end_to_end(
                members.spans[name].start + rows for name, (rows, _) in zip(names, held, strict=True)
            )
            values = np.concatenate([values, *(hashes for _, hashes in held)])
            ids = self.clusters.ids[self.clusters.cluster[owners]]
        first = lookup.index_in(values, values)
        return _Holders(values, ids, groups.marked(first[ids != ids[first]], len(values)))

    def _held(self, rows: Rows, name: str, is_by_system: bool) -> tuple[Ints, Hashes]:
        owners, hashes = keys.all_key_hashes(self.spec, [name], partial(column_or_nulls, rows))
        if is_by_system:
            hashes = _within(column_or_nulls(rows, SOURCE).take(owners), hashes)
        return owners[hashes != 0], hashes[hashes != 0]


def _within(systems: pa.Array, values: Hashes) -> Hashes:
    return mix(values, hash_values(systems)) * (values != 0)
