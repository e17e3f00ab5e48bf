"""Taking an entity out of the events, once the published days are without it.

    before                          after
    1  added    g1  Ann
    2  added    g2  Bob, boss g1    2  added    g2  Bob
    3  changed  g1  Anne
                                    5  changed  g2  Bob     since the latest day has changed
                                    6  removed  g1

The events also tell of publications that were replaced. There the entity may have had another id, or may have given its
values to someone whom it was wrongly matched with.
"""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.records import paths
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.sources.cleaning.erased import emptied
from merge_pipeline.spec import Spec
from merge_pipeline.stewardship.erasing.crossings import ids_with_its_keys, still_published
from merge_pipeline.stewardship.erasing.mentions import Mentions
from merge_pipeline.store.arrow_files import write_arrow
from merge_pipeline.store.events import batch_numbers, note_latest, read_batch, write_batches
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.events import OWN_COLUMNS


def erase_from_events(spec: Spec, store: Store, erasure: Erasure, mentions: Mentions) -> None:
    """Its removal is added before its events go, so an interruption never leaves a reader holding it."""
    if not store.published_days():
        return
    write_batches(store)
    holders = {one for _, batch in _batches(store) for one in ids_with_its_keys(spec, erasure, batch)}
    ids = {*erasure.golden_ids, *holders - still_published(store, holders)}
    if unannounced := _without_a_bare_removal(store, ids):
        note_latest(store, unannounced)
        write_batches(store)

    quotes = _quotes_to_blank(store, ids, mentions) | dict.fromkeys(["merged_into", "split_from"], ids)
    for number, batch in _batches(store):
        kept = batch.filter(~_is_among(batch["golden_id"], ids) | _is_a_bare_removal(batch))
        blanked = {name: emptied(kept[name], _is_among(kept[name], quotes.get(name, ()))) for name in kept.column_names}
        cleared = pa.table(blanked).replace_schema_metadata(batch.schema.metadata)
        if not cleared.equals(batch):
            with store.folder.create(paths.events(number)) as file:
                # `take` copies, where a slice would be written with the bytes of its neighbours.
                write_arrow(file, [cleared.take(np.arange(cleared.num_rows))], "zstd")


def _batches(store: Store) -> Iterator[tuple[int, pa.Table]]:
    return ((number, read_batch(store, number)) for number in batch_numbers(store))


def _without_a_bare_removal(store: Store, ids: Collection[str]) -> list[str]:
    """Those that have events, the last of which is not that."""
    ends_bare: dict[str, bool] = {}
    for _, batch in _batches(store):
        own = batch.filter(_is_among(batch["golden_id"], ids))
        ends_bare.update(zip(own["golden_id"].to_pylist(), _is_a_bare_removal(own).tolist(), strict=True))
    return sorted(golden_id for golden_id, is_bare in ends_bare.items() if not is_bare)


def _quotes_to_blank(store: Store, ids: Collection[str], mentions: Mentions) -> dict[str, set[str]]:
    """By field, its values in other entities' events. One that a published day still has is that other's own."""
    found: dict[str, set[str]] = {}
    for _, batch in _batches(store):
        others = batch.filter(~_is_among(batch["golden_id"], ids))
        for field in _fields(batch):
            quoting = as_text(others[field]).filter(mentions.are_among(others[field], field))
            found.setdefault(field, set()).update(pc.unique(quoting).to_pylist())
    for day in store.published_days() if any(found.values()) else ():
        golden = Publication.open(store, day).merged.golden
        for field in (field for field in found if found[field]):
            published = as_text(column_or_nulls(golden, field.removesuffix("_")))
            found[field] -= set(published.filter(_is_among(published, found[field])).to_pylist())
    return found


def _is_a_bare_removal(events: pa.Table) -> Mask:
    is_empty = (~arrays.filled(events[field]) for field in _fields(events))
    return np.logical_and.reduce([_is_among(events["change"], ["removed"]), *is_empty])


def _fields(events: pa.Table) -> list[str]:
    return [name for name in events.column_names if name not in OWN_COLUMNS.names]


def _is_among(column: pa.Array | pa.ChunkedArray, values: Collection[str]) -> Mask:
    return arrays.mask(pc.is_in(as_text(column), pa.array(list(values), TEXT)))
