"""What a reader must be told, to get from one golden table to another."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Mask, Rows
from merge_pipeline.columns.taking import Subset
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.merged import Merged

OWN_COLUMNS = pa.schema(
    {"sequence": pa.int64(), "partition_date": pa.date32()}
    | dict.fromkeys(["change", "golden_id", "merged_into", "split_from"], TEXT)
)
_MANY = 0.1  # of the entities
_ENDINGS = pa.array(["removed", "merged"], TEXT)


def events_between(comparison: Comparison) -> pa.Table:
    """An entity that has gone comes last, and has the values that it last had."""
    old, new = comparison.old, comparison.new
    listed, changes = comparison.changed_entities()
    # Taking rows reads all of their members at once. For many, a column at a time needs less time and memory.
    rows = Subset(new.golden, listed) if len(listed) > _MANY * new.golden.num_rows else new.golden.take(listed)
    events = [with_fields(changes[: len(listed)], rows, new.recipe.fields)]
    if old and len(comparison.gone):
        events.append(with_fields(changes[len(listed) :], old.golden.take(comparison.gone), old.recipe.fields))
    return stack_tables(events)


def restated(earlier_events: pa.Table, merged: Merged) -> pa.Table:
    """For when the golden table that those events lead to is lost, so that there is nothing to compare with."""
    held = earlier_events["golden_id"].filter(is_last_of_its_id(earlier_events) & ~is_an_ending(earlier_events))
    held = arrays.plain(held)
    ids = id_text(merged.clusters.ids)
    change = pc.if_else(pc.is_in(ids, held), pa.scalar("changed", TEXT), pa.scalar("added", TEXT))
    present = with_fields(pa.table({"change": change, "golden_id": ids}), merged.golden, merged.recipe.fields)
    return stack_tables([present, removals(held.filter(pc.invert(pc.is_in(held, ids))))])


def removals(ids: pa.Array) -> pa.Table:
    return pa.table({"change": pa.repeat(pa.scalar("removed", TEXT), len(ids)), "golden_id": ids})


def with_fields(events: pa.Table, golden: Rows, fields: Sequence[str]) -> pa.Table:
    """A field that is named like a column of ours gets an underscore, as in `changes`."""
    own = {name: events[name] for name in OWN_COLUMNS.names if name in events.column_names}
    values = {name + "_" * (name in OWN_COLUMNS.names): golden.column(name) for name in fields}
    return pa.table(own | values)


def is_an_ending(events: pa.Table) -> Mask:
    """Whether a reader drops the entity."""
    return arrays.mask(pc.is_in(events["change"], _ENDINGS))


def is_last_of_its_id(events: pa.Table) -> Mask:
    return np.asarray(~events["golden_id"].to_pandas().duplicated(keep="last"))
