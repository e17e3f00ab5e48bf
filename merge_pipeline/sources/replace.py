"""Which carried rows a new snapshot replaces, and with which of its rows."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask, day_numbers, whole
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.sources import keys
from merge_pipeline.sources.layout import BORN, BORN_AT, FIRST_SEEN
from merge_pipeline.sources.origins import content_hashes
from merge_pipeline.spec import Source, Spec

NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Pairs:
    old: Ints
    new: Ints
    # Set where only a lower tier agreed: the higher tiers' fields, which were corrected or dropped.
    higher_fields: tuple[str, ...] = ()


@dataclass
class Replacement:
    gone: Mask  # for each old row
    first_seen: Ints  # for each new row, the earliest of the rows that it replaced, or NEVER
    codes: dict[str, Ints]  # match fields of the old rows, then the new
    pairs: list[Pairs] = field(default_factory=list)


def age(rows: pa.Table) -> Ints:
    return (day_numbers(rows[BORN]).astype(np.int64) << 32) + whole(rows[BORN_AT]).to_numpy()


def replace(spec: Spec, source: Source, old: pa.Table, new: pa.Table, in_previous_snapshot: Mask) -> Replacement:
    def both(name: str) -> pa.Array:
        return stack([column_or_nulls(old, name), column_or_nulls(new, name)])

    split = old.num_rows
    codes = keys.field_codes(spec, both)
    tiers = [groups.encode(both(source.id))] if source.id else []
    first_tier = len(tiers)
    tiers += keys.tier_codes(spec, codes)
    if source.source_column:  # each of the file's sources replaces only its own rows
        voice = groups.encode(both(source.source_column)) + 1
        tiers = [groups.combine([voice, key]) for key in tiers]
    best = keys.best_tier([key >= 0 for key in tiers], split + new.num_rows)
    old_best, new_best = best[:split], best[split:]
    old_age, old_first_seen = age(old), day_numbers(old[FIRST_SEEN])
    result = Replacement(old_best == len(tiers), np.full(new.num_rows, NEVER, np.int32), codes)

    def pair_up(old_rows: Ints, old_key: Ints, new_rows: Ints, new_key: Ints) -> None:
        """Under each key, the oldest carried row goes on in the first of `new_rows`, and so on."""
        earliest = groups.least(old_key, old_first_seen[old_rows], groups.size(old_key, new_key), NEVER)
        result.first_seen[new_rows] = np.minimum(result.first_seen[new_rows], earliest[new_key])
        result.pairs.append(_zip_by_key(old_rows, old_key, old_age, new_rows, new_key))
        result.gone[old_rows] = True

    # The same key at the carried row's best tier.
    for tier, key in enumerate(tiers):
        old_key, new_key = np.where(old_best == tier, key[:split], -1), key[split:]
        old_rows, new_rows = (
            np.flatnonzero(groups.among(old_key, new_key)),
            np.flatnonzero(groups.among(new_key, old_key)),
        )
        is_busy = (new_best[new_rows] != tier).astype(np.int8) + (result.first_seen[new_rows] != NEVER)
        new_rows = new_rows[np.argsort(is_busy, kind="stable")]
        pair_up(old_rows, old_key[old_rows], new_rows, new_key[new_rows])

    # A keyless row ends with its snapshot, but one that comes again unchanged is still the same row.
    old_rows, new_rows = np.flatnonzero(old_best == len(tiers)), np.flatnonzero(new_best == len(tiers))
    content = groups.encode(np.concatenate([content_hashes(old, old_rows), content_hashes(new, new_rows)]))
    pair_up(old_rows, content[: len(old_rows)], new_rows, content[len(old_rows) :])

    # One leftover on each side that share a lower key.
    for number, key in enumerate(tiers[first_tier:]):
        old_rows = np.flatnonzero(~result.gone & in_previous_snapshot & (old_best >= first_tier) & (key[:split] >= 0))
        new_rows = np.flatnonzero((result.first_seen == NEVER) & (key[split:] >= 0))
        old_key, new_key = key[old_rows], key[split + new_rows]
        count = groups.size(old_key, new_key)
        one_to_one = (groups.tally(old_key, count) == 1) & (groups.tally(new_key, count) == 1)
        old_rows = old_rows[one_to_one[old_key]]
        new_rows = groups.first(new_key, new_rows, count)[key[old_rows]]
        higher = dict.fromkeys(name for tier in spec.merge.tiers[:number] for name in tier.fields)
        result.pairs.append(Pairs(old_rows, new_rows, tuple(higher)))
        result.first_seen[new_rows] = old_first_seen[old_rows]
        result.gone[old_rows] = True
    return result


def _zip_by_key(old_rows: Ints, old_key: Ints, old_age: Ints, new_rows: Ints, new_key: Ints) -> Pairs:
    count = groups.size(old_key, new_key)
    # Most keys have one row a side. Only the others need sorting.
    crowded = (groups.tally(old_key, count) > 1) | (groups.tally(new_key, count) > 1)
    partner = groups.first(new_key, new_rows, count)[old_key]
    olds, news = np.flatnonzero(crowded[old_key]), np.flatnonzero(crowded[new_key])
    olds = olds[np.argsort(old_age[old_rows[olds]], kind="stable")]
    old_seat, new_seat = (
        (key.astype(np.int64) << 32) + groups.place_among_equals(key) for key in (old_key[olds], new_key[news])
    )
    partner[olds] = np.append(new_rows[news], -1)[groups.index_in(old_seat, new_seat)]
    return Pairs(old_rows[partner >= 0], partner[partner >= 0])
