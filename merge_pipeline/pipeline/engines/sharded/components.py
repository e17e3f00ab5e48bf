"""Which rows could ever meet: those that are connected by shared keys. Only hashes of keys leave the blocks."""

from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Hashes, Ints
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.pipeline.engines.sharded.blocks import Block
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec

Links = tuple[Ints, Ints]  # rows, and for each a row that must share its shard


def key_hashes(spec: Spec, block: Block, fields: Sequence[str]) -> Hashes:
    """One hash for the fields of each row, and 0 where any is empty."""
    return keys.hashes_in(spec, fields, block.load(fields))


def keyless_hashes(block: Block, of_tiers: Sequence[Hashes]) -> Hashes:
    """A row with no key is known by its content."""
    keyed = np.logical_or.reduce([hashes != 0 for hashes in of_tiers])
    hashes = np.zeros(len(keyed), np.uint64)
    if not keyed.all():
        hashes[~keyed] = keys.content_hashes(block.load(), np.flatnonzero(~keyed))
    return hashes


def most_telling(spec: Spec, blocks: Sequence[Block], fields: Sequence[str]) -> str:
    """A cluster's key may be put together from several rows, so only a single field is sure to connect them."""
    if len(fields) == 1:
        return fields[0]
    return max(fields, key=lambda field: sum(len(np.unique(key_hashes(spec, block, [field]))) for block in blocks))


def links(hashes: Sequence[Hashes]) -> Links:
    """The rows whose hash an earlier row has too, and that earlier row. `hashes` has those of each block."""
    held = np.concatenate(hashes)
    first = encoding.first_with_same_number(held, held != 0)
    rows = np.flatnonzero((first != NONE) & (first != np.arange(len(first), dtype=np.int32))).astype(np.int32)
    return rows, first[rows]


def shard_of(count: int, key_links: Sequence[Links], other_links: Sequence[Links], shards: int) -> Ints:
    """For each of `count` rows. Those that are linked, even by way of others, share one.

    Components fill the shards in the order of their first rows, so that neighbours mostly stay together.
    """
    component: Ints = np.arange(count, dtype=np.int32)
    if key_links:
        rows, first_holders = key_links[0]
        component[rows] = first_holders  # one key's links need no search
    for rows, others in (*key_links[1:], *other_links):
        component = groups.join_sets(component, rows, others)

    rows_so_far = np.bincount(component)
    np.cumsum(rows_so_far, out=rows_so_far)
    even_cuts = np.arange(1, shards) * count // shards
    first_components = np.searchsorted(rows_so_far, even_cuts, side="right")
    shard = np.repeat(np.arange(shards, dtype=np.uint16), np.diff(first_components, prepend=0, append=len(rows_so_far)))
    return take_numbers(shard, component)
