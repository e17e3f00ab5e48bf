"""What a snapshot's rows take over from the rows that they replace."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.carrying.earlier import EarlierRows
from merge_pipeline.carrying.origins import mint_origins
from merge_pipeline.carrying.replace import Replacement, oldest_predecessor
from merge_pipeline.carrying.row_keys import RowKeys
from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import NONE, TEXT, Ints, day_numbers, whole, with_columns
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.members import keys
from merge_pipeline.members.layout import BORN, BORN_AT, CORRECTED, FIRST_SEEN, LAST_SEEN, LEAVES, ORIGIN, SNAPSHOT


def inherit_identity(earlier: EarlierRows, new: pa.Table, replacement: Replacement, predecessor: Ints) -> pa.Table:
    old = earlier.table
    origins = np.append(whole(old[ORIGIN]).to_numpy(), np.uint64(0))[predecessor]
    born = with_columns(new, {BORN: new[SNAPSHOT]})
    leaves = arrays.flags(new, LEAVES)
    # Minted apart, so that a row's origin does not depend on the rows that a filter leaves out.
    for chosen in (~leaves, leaves):
        newborn = np.flatnonzero((predecessor < 0) & chosen)
        origins[newborn] = mint_origins(earlier.spec, earlier.source, born.take(newborn))
    identity = {
        FIRST_SEEN: arrays.dates(np.minimum(replacement.first_seen, day_numbers(new[LAST_SEEN]))),
        BORN: pc.coalesce(take(whole(old[BORN]), predecessor), new[SNAPSHOT]),
        BORN_AT: pc.coalesce(take(whole(old[BORN_AT]), predecessor), new[BORN_AT]),
        ORIGIN: pa.array(origins),
    }
    return with_columns(new, identity)


def inherit_keys(earlier: EarlierRows, new: pa.Table, replacement: Replacement, row_keys: RowKeys) -> pa.Table:
    """A row keeps a sticky key that it leaves empty, and the higher keys that a correction leaves empty."""
    columns = {}
    for name, codes in row_keys.fields.items():
        hands_on = np.full(earlier.count, earlier.spec.field(name).sticky)
        for correction in replacement.corrections:
            hands_on[correction.old] |= name in correction.higher_fields
        givers = np.flatnonzero(hands_on & (replacement.goes_on_in != NONE) & (codes.old != NONE))
        if len(givers := givers[codes.new[replacement.goes_on_in[givers]] == NONE]):
            given_to = np.full(earlier.count, NONE, np.int32)
            given_to[givers] = replacement.goes_on_in[givers]
            giver = oldest_predecessor(earlier, given_to, new.num_rows)
            rows = np.where(giver >= 0, giver, earlier.count + np.arange(new.num_rows))
            columns[name] = stack([earlier.table[name], column_or_nulls(new, name)]).take(rows)
    return with_columns(new, columns)


def note_corrections(earlier: EarlierRows, new: pa.Table, replacement: Replacement, row_keys: RowKeys) -> pa.Table:
    """A row whose higher key was corrected says what it was, for `review`."""
    descriptions: list[pa.Array] = []
    position = np.full(new.num_rows, -1)
    for pairs in replacement.corrections:
        changed = np.zeros(len(pairs.old), bool)
        for name in pairs.higher_fields:
            before = row_keys.fields[name].old[pairs.old]
            after = row_keys.fields[name].new[pairs.new]
            changed |= (before >= 0) & (after >= 0) & (before != after)
        if changed.any():
            position[pairs.new[changed]] = sum(len(some) for some in descriptions) + np.arange(changed.sum())
            replaced = earlier.table.take(pairs.old[changed])
            descriptions.append(keys.describe(list(row_keys.fields), functools.partial(column_or_nulls, replaced)))
    if not descriptions:
        return new
    return with_columns(new, {CORRECTED: take(whole(pa.chunked_array(descriptions, TEXT)), position)})
