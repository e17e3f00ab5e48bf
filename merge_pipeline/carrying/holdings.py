"""Which of a source's rows hold which keys, before a snapshot and after it."""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.earlier import EarlierRows
from merge_pipeline.carrying.row_keys import RowKeys
from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members.layout import LEAVES
from merge_pipeline.members.several import all_key_hashes


@dataclass(frozen=True)
class Held:
    """Keys beside their rows. A row with several values has several."""

    row: Ints
    key: Hashes

    def where(self, keep: Mask | Ints) -> "Held":
        return Held(self.row[keep], self.key[keep])


@dataclass(frozen=True)
class Holdings:
    earlier: EarlierRows
    new: pa.Table  # with what its rows have inherited
    row_keys: RowKeys
    # For each earlier row:
    goes_on_in: Ints  # the new row that replaces it, or NONE
    is_unmentioned: Mask  # whether a feed of changes still sends it, without having it in this file

    @cached_property
    def stays(self) -> Mask:
        """For each new row."""
        return ~arrays.flags(self.new, LEAVES)

    @cached_property
    def goes_on(self) -> Mask:
        """For each earlier row, whether it is replaced by one that stays."""
        return np.append(self.stays, False)[self.goes_on_in]

    def before(self, tier: int, rows: Ints) -> Held:
        return self._held(tier, self.earlier.table, rows)

    def after(self, tier: int, rows: Ints) -> Held:
        return self._held(tier, self.new, rows)

    def is_kept(self, tier: int, before: Held) -> Mask:
        """For each key of an earlier row, whether the row is still sent with it."""
        successor = np.where(self.goes_on, self.goes_on_in, NONE)[before.row]
        after = self.after(tier, np.unique(successor[successor != NONE]))
        is_held_again = lookup.index_in(mix(before.key, successor), mix(after.key, after.row)) != NONE
        return is_held_again | self.is_unmentioned[before.row]

    def _held(self, tier: int, table: pa.Table, rows: Ints) -> Held:
        spec = self.earlier.spec

        @functools.cache
        def column(name: str) -> pa.Array:
            return arrays.whole(column_or_nulls(table, name).take(rows))

        owner, hashes = all_key_hashes(spec, spec.merge.tiers[tier].fields, column)
        return Held(rows[owner], hashes).where(hashes != 0)
