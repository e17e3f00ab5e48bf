"""Which rows could ever meet: those that are connected by shared keys. Only hashes of keys leave the blocks."""

from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.engines.sharded.blocks import Block
from merge_pipeline.members import keys
from merge_pipeline.spec import Spec


def key_hashes(spec: Spec, block: Block, fields: Sequence[str]) -> Hashes:
    """One hash for the fields of each row, and 0 where any is empty."""
    return keys.hashes_in(spec, fields, block.load(fields))


def keyless_hashes(spec: Spec, block: Block) -> Hashes:
    """A row with no key is known by its content."""
    keyed = np.logical_or.reduce([key_hashes(spec, block, tier.fields) != 0 for tier in spec.merge.tiers])
    hashes = np.zeros(len(keyed), np.uint64)
    if not keyed.all():
        hashes[~keyed] = keys.content_hashes(block.load(), np.flatnonzero(~keyed))
    return hashes


def most_telling(spec: Spec, blocks: Sequence[Block], fields: Sequence[str]) -> str:
    """A cluster's key may be put together from several rows, so only a single field is sure to connect them."""
    if len(fields) == 1:
        return fields[0]
    return max(fields, key=lambda field: sum(len(np.unique(key_hashes(spec, block, [field]))) for block in blocks))


def connect(label: Ints | None, hashes: Sequence[Hashes]) -> Ints:
    """Each row's component, once rows with an equal hash are joined too."""
    count = sum(map(len, hashes))
    rows = np.concatenate(
        [
            np.flatnonzero(some).astype(np.int32) + np.int32(start)
            for some, start in zip(hashes, np.cumsum([0, *map(len, hashes)]), strict=False)
        ]
    )
    held = np.concatenate([some[some != 0] for some in hashes])
    leaders = rows[encoding.first_with_same_number(held, np.ones(len(held), bool))]
    return groups.join_sets(np.arange(count, dtype=np.int32) if label is None else label, rows, leaders)


def shard_of(label: Ints, shards: int) -> Ints:
    return (label % shards).astype(np.uint16)
