"""Which rows could ever meet: those that are connected by shared keys. Only hashes of keys leave the blocks."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, whole
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.pipeline.engines.sharded.blocks import Block
from merge_pipeline.records.tables import KEY_HISTORY, others_column
from merge_pipeline.sources import keys
from merge_pipeline.sources.key_history import keys_ever_held
from merge_pipeline.spec import Spec

Links = tuple[Ints, Ints]  # rows, and for each a row that must share its shard


@dataclass(frozen=True)
class BlockKeys:
    """The keys that a block's rows have in some fields."""

    first: Hashes  # for each row, and 0 where any of the fields is empty
    # A row may have further values, and former ones. These are beside its position among all the rows.
    position: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    further: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))


def key_hashes(spec: Spec, block: Block, fields: Sequence[str]) -> BlockKeys:
    keeps_former = any(spec.merge.tiers[tier].fields == tuple(fields) for tier in spec.contact_tiers)
    table = block.load([*fields, *map(others_column, fields), *[KEY_HISTORY] * keeps_former])
    column_of = functools.partial(column_or_nulls, table)
    rows, further = keys_ever_held(whole(column_of(KEY_HISTORY)))
    if any(keys.has_several(name, column_of) for name in fields):
        owners, hashes = keys.all_key_hashes(spec, fields, column_of)
        rows = np.append(rows, owners[hashes != 0])
        further = np.append(further, hashes[hashes != 0])
    return BlockKeys(keys.hashes_in(spec, fields, table), (block.position + rows).astype(np.int32), further)


def keyless_hashes(block: Block, of_tiers: Sequence[BlockKeys]) -> BlockKeys:
    """A row with no key is known by its content."""
    keyed = np.logical_or.reduce([np.zeros(block.num_rows, bool), *(one.first != 0 for one in of_tiers)])
    hashes = np.zeros(len(keyed), np.uint64)
    if not keyed.all():
        hashes[~keyed] = keys.content_hashes(block.load(), np.flatnonzero(~keyed))
    return BlockKeys(hashes)


def most_telling(spec: Spec, blocks: Sequence[Block], fields: Sequence[str]) -> str:
    """A cluster's key may be put together from several rows, so only a single field is sure to connect them."""
    if len(fields) == 1:
        return fields[0]
    return max(fields, key=lambda name: sum(len(np.unique(key_hashes(spec, one, [name]).first)) for one in blocks))


def links(of_blocks: Sequence[BlockKeys]) -> tuple[Links, Links]:
    """From each row to the first holder of its first key, which is an earlier row. Then the same for further keys."""
    count = sum(len(one.first) for one in of_blocks)
    owners = np.concatenate([one.position for one in of_blocks])
    held = np.concatenate([*(one.first for one in of_blocks), *(one.further for one in of_blocks)])
    first, of_further = np.split(encoding.first_with_same_number(held, held != 0), [count])
    rows = np.flatnonzero((first != NONE) & (first != np.arange(count, dtype=np.int32))).astype(np.int32)
    holders = np.where(of_further < count, of_further, owners[np.maximum(of_further - count, 0)])
    return (rows, first[rows]), (owners, holders)


def component_of(count: int, key_links: Sequence[tuple[Links, Links]], other_links: Sequence[Links]) -> Ints:
    """For each of `count` rows, the first that it is linked with, even by way of others."""
    component: Ints = np.arange(count, dtype=np.int32)
    of_keys = list(itertools.chain(*key_links))
    for rows, first_holders in of_keys[:1]:
        component[rows] = first_holders  # one key's links need no search
    for rows, others in (one for one in (*of_keys[1:], *other_links) if len(one[0])):
        component = groups.join_sets(component, rows, others)
    return component


def shard_of(component: Ints, shards: int) -> Ints:
    """Components fill the shards in the order of their first rows, so that neighbours mostly stay together."""
    rows_so_far = np.bincount(component)
    np.cumsum(rows_so_far, out=rows_so_far)
    even_cuts = np.arange(1, shards) * len(component) // shards
    first_components = np.searchsorted(rows_so_far, even_cuts, side="right")
    shard = np.repeat(np.arange(shards, dtype=np.uint16), np.diff(first_components, prepend=0, append=len(rows_so_far)))
    return take_numbers(shard, component)
