"""Following the rows that have no key and no id from one snapshot to the next, by their values.

    name         street         zip    exported
    Pine School  5 Oak Avenue   60630  1 Mar       before
    Pine School  5 Oak Ave      60630  2 Mar       the same row, if it also agrees on a third field

A row goes on in one that is the same. `exported` is left out of that, since it changes in most rows. Failing that, the
two may differ in one field, if they agree on three and no other row has one of those values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, Rows, day_numbers, end_to_end
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.records.tables import BORN, BORN_AT, LEAVES, MISSING, ORIGIN, ROW, fields_in
from merge_pipeline.sources import keys
from merge_pipeline.spec import Source, Spec

FEWEST_SAME = 3
_SAMPLE = 2000  # rows, from which to learn what changes in most


def is_keyless(spec: Spec, source: Source, rows: Rows) -> Mask:
    has_key = np.zeros(rows.num_rows, bool)
    for fields in spec.row_keys(source):
        has_key |= np.logical_and.reduce([arrays.filled(column_or_nulls(rows, field)) for field in fields])
    return ~has_key


def follow_keyless(spec: Spec, source: Source, carried: Rows, new: Rows) -> Hashes:
    """For each new row, the origin of the keyless row that goes on in it, or 0. It reads one column at a time."""
    follows = np.zeros(new.num_rows, np.uint64)
    ours = np.flatnonzero(is_keyless(spec, source, carried))
    stays = ~arrays.flags(new, LEAVES)
    if not len(ours) or not stays.any():
        return follows
    few = carried.take(ours)
    oldest_first = np.lexsort((few[BORN_AT].to_numpy(), day_numbers(few[BORN])))
    ours = ours[oldest_first]
    theirs = np.flatnonzero(stays & is_keyless(spec, source, new))

    contents = (keys.content_hashes(few, oldest_first), keys.content_hashes(new.take(theirs), np.arange(len(theirs))))
    goes_on_in = np.append(theirs, NONE)[_with_the_same(*contents)]
    if (goes_on_in == NONE).any():
        stays[goes_on_in[goes_on_in != NONE]] = False
        goes_on_in[goes_on_in == NONE] = _Snapshots(source, carried, new).edited(ours[goes_on_in == NONE], stays)
    goes_on = goes_on_in != NONE
    follows[goes_on_in[goes_on]] = few[ORIGIN].to_numpy()[oldest_first][goes_on]
    return follows


@dataclass(frozen=True)
class _Pairs:
    """Old rows beside new ones. Each mask has a line for each field."""

    old: Ints
    new: Ints
    is_same: Mask
    differs: Mask
    is_rare: Mask  # whether it is the same, and no other row has it


class _Snapshots:
    def __init__(self, source: Source, carried: Rows, new: Rows) -> None:
        self.source = source
        self.carried = carried
        self.new = new
        self.was_sent = ~arrays.flags(carried, MISSING)
        names = dict.fromkeys(fields_in([*carried.schema.names, *new.schema.names]))
        self.fields = [name for name in names if name not in (*source.constants, source.source_column)]

    def edited(self, ours: Ints, is_free: Mask) -> Ints:
        """For each of these old rows, the free new row that it goes on in, or NONE."""
        previous = np.flatnonzero(self.was_sent)
        sample = previous[:: -(-len(previous) // _SAMPLE)]
        found = self._sharing_a_rare_value(np.union1d(ours, sample))
        goes_on_in = np.full(self.carried.num_rows, NONE)

        is_steady = self._steady_fields(found, sample)
        if not is_steady.all():
            old, new = self._contents(is_steady)
            theirs = np.flatnonzero(is_free & (new != 0))
            goes_on_in[ours] = np.append(theirs, NONE)[_with_the_same(old[ours], new[theirs])]

        fits = np.isin(found.old, ours[goes_on_in[ours] == NONE]) & is_free[found.new]
        fits &= ~np.isin(found.new, goes_on_in[ours])
        fits &= found.is_same[is_steady].sum(axis=0) >= FEWEST_SAME
        fits &= found.differs[is_steady].sum(axis=0) <= 1
        fits &= found.is_rare[is_steady].any(axis=0)
        old_rows = found.old[fits]
        new_rows = found.new[fits]
        is_only = (np.bincount(old_rows)[old_rows] == 1) & (np.bincount(new_rows)[new_rows] == 1)
        goes_on_in[old_rows[is_only]] = new_rows[is_only]
        return goes_on_in[ours]

    def _sharing_a_rare_value(self, asked: Ints) -> _Pairs:
        row_numbers = [hash_values(arrays.nulls_where_negative(self.new.column(ROW).to_numpy() - n)) for n in (0, 1)]
        partners = np.full((len(self.fields), len(asked)), NONE)
        for partner, (old, new) in zip(partners, self._values(self.fields), strict=True):
            # Files of wholly different rows have the same row numbers.
            if not any(np.array_equal(new, numbers) for numbers in row_numbers):
                is_rare = lookup.only_holder(old[asked], old[self.was_sent]) != NONE
                partner[is_rare] = lookup.only_holder(old[asked[is_rare]], new)
        place = end_to_end(np.flatnonzero(partner != NONE) for partner in partners)
        place, new_rows = pairs.distinct(place, partners[partners != NONE])

        old_rows = asked[place]
        values = [(old[old_rows], new[new_rows]) for old, new in self._values(self.fields)]
        old_values, new_values = np.reshape(np.array(values, np.uint64), (len(values), 2, len(place))).swapaxes(0, 1)
        is_same = (old_values == new_values) & (old_values != 0)
        return _Pairs(old_rows, new_rows, is_same, old_values != new_values, partners[:, place] == new_rows)

    def _steady_fields(self, found: _Pairs, sample: Ints) -> Mask:
        """The fields that most rows kept, judged by each sampled row and its likeliest partner."""
        same_count = found.is_same.sum(axis=0)
        counts = np.isin(found.old, sample) & (same_count >= FEWEST_SAME)
        best = groups.argmin(np.where(counts, found.old, NONE), -same_count, self.carried.num_rows)
        best = best[best != NONE]
        is_steady = 2 * found.differs[:, best].sum(axis=1) <= len(best)
        if is_steady.all() or 2 * len(best) > len(sample):
            return is_steady
        # These few partners may be chance. They are not, if most rows come again apart from those fields.
        old, new = self._contents(is_steady)
        again = np.intersect1d(old[self.was_sent & (old != 0)], new)
        every = np.ones(len(self.fields), bool)
        return is_steady if 2 * len(again) > len(np.unique(self._contents(every)[0][self.was_sent])) else every

    def _contents(self, is_used: Mask) -> tuple[Hashes, Hashes]:
        """A hash of each old and each new row in these fields. It is 0 for a row that has too few values there."""
        hashes = np.zeros(self.carried.num_rows + self.new.num_rows, np.uint64)
        counts = np.zeros(len(hashes), np.int32)
        fields = [field for field, used in zip(self.fields, is_used, strict=True) if used]
        for field, of_sides in zip(fields, self._values(fields), strict=True):
            values = np.concatenate(of_sides)
            hashes += mix(values, hash_word(field)) * (values != 0)
            counts += values != 0
        old, new = np.split(hashes * (counts >= FEWEST_SAME), [self.carried.num_rows])
        return old, new

    def _values(self, fields: Sequence[str]) -> Iterator[tuple[Hashes, Hashes]]:
        """For each field, the hashes of the old and of the new values. An empty one has 0."""

        def hashes(rows: Rows, field: str) -> Hashes:
            values = hash_values(column_or_nulls(rows, field))
            if self.source.source_column:  # each of the sources that it names has values of its own
                return mix(values, hash_values(column_or_nulls(rows, self.source.source_column))) * (values != 0)
            return values

        return ((hashes(self.carried, field), hashes(self.new, field)) for field in fields)


def _with_the_same(ours: Hashes, theirs: Hashes) -> Ints:
    """For each of ours, the place of an equal one of theirs, or NONE. Twins pair up in their order."""
    return lookup.index_in(*(mix(hashes, lookup.place_among_equals(hashes)) for hashes in (ours, theirs)))
