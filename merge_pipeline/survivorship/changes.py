"""What differs between two merges: entities in `changes`, values in `audit`."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.succession import Succession
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.records.tables import MISSING
from merge_pipeline.spec import Spec
from merge_pipeline.survivorship.lineage import field_lineage
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.overrides import reasons


class Change(IntEnum):
    ADDED = 0
    CHANGED = 1
    SPLIT = 2
    MERGED = 3
    REMOVED = 4
    VANISHED = 5
    RETURNED = 6


AUDIT = pa.schema(
    {"day": pa.date32(), "run_time": pa.timestamp("us", "UTC")}
    | dict.fromkeys(["golden_id", "field", "old", "new", "source", "rule", "reason"], TEXT)
)


@dataclass(frozen=True)
class FieldChange:
    field: str
    clusters: Ints  # of the new merge
    old: pa.Array
    new: pa.Array


class Comparison:
    def __init__(self, spec: Spec, old: Merged | None, new: Merged) -> None:
        self.spec = spec
        self.old = old
        self.new = new
        self.old_ids = old.clusters.ids if old else new.clusters.ids[:0]
        self.before = lookup.locate(new.clusters.ids, self.old_ids)  # each new cluster's old self, or -1
        self.gone = np.flatnonzero(~groups.among(np.arange(len(self.old_ids)), self.before))

    @cached_property
    def _succession(self) -> Succession:
        assert self.old
        return Succession(Keyed(self.spec, self.old.clusters), Keyed(self.spec, self.new.clusters))

    @cached_property
    def survivors(self) -> Ints:
        """For each cluster that is gone, the new one that it merged into, or -1."""
        return self._succession.successor[self.gone] if len(self.gone) else self.gone

    @cached_property
    def parents(self) -> Ints:
        """For each new cluster with a new id, the old one that it split from, or -1."""
        if not self.old or (self.before >= 0).all():
            return np.full(len(self.before), -1)
        return np.where(self.before < 0, self._succession.parents(), -1)

    def field_changes(self) -> Iterator[FieldChange]:
        """A new entity's values count as changed from empty."""
        for field in dict.fromkeys([*self.new.recipe.fields, *(self.old.recipe.fields if self.old else ())]):
            new = arrays.plain(column_or_nulls(self.new.golden, field))
            old = take(arrays.plain(column_or_nulls(self.old.golden, field)), self.before) if self.old else None
            old = pa.nulls(len(new)) if old is None else old
            changed = np.flatnonzero(differ(old, new))
            yield FieldChange(field, changed, old.take(changed), new.take(changed))

    def changed_entities(self) -> tuple[Ints, pa.Table]:
        """The new clusters that differ, and a row for each of those and then for each that is gone."""
        of_fields = self.field_changes() if self.old else ()
        changed = [(change.field, change.clusters[self.before[change.clusters] >= 0]) for change in of_fields]
        cluster = arrays.end_to_end([clusters for _, clusters in changed])
        names = arrays.labels([f for f, _ in changed], np.repeat(np.arange(len(changed)), [len(c) for _, c in changed]))
        fields = encoding.lists(cluster, arrays.plain(names), len(self.before) + 1)  # the last is empty
        kind = self._kinds(has_changed=groups.among(np.arange(len(self.before)), cluster))
        listed = np.flatnonzero(kind >= 0)
        kind = np.append(kind[listed], np.where(self.survivors >= 0, Change.MERGED, Change.REMOVED))
        new_ids = id_text(self.new.clusters.ids)
        old_ids = id_text(self.old_ids)
        parents = np.where(kind[: len(listed)] == Change.SPLIT, self.parents[listed], -1)
        columns = {
            "golden_id": stack([new_ids.take(listed), old_ids.take(self.gone)]),
            "change": arrays.labels([change.name.lower() for change in Change], kind),
            "fields": fields.take(np.concatenate([listed, np.full(len(self.gone), len(self.before))])),
            "merged_into": stack([pa.nulls(len(listed), TEXT), take(new_ids, self.survivors)]),
            "split_from": stack([take(old_ids, parents), pa.nulls(len(self.gone), TEXT)]),
        }
        return listed, pa.table(columns)

    def changes(self, since: dt.date | None) -> pa.Table:
        listed, table = self.changed_entities()
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns["since"] = pa.repeat(pa.scalar(since, pa.date32()), table.num_rows)
        for field in self.new.recipe.compared_fields:
            was = column_or_nulls(self.old.golden, field).take(self.gone) if self.old else pa.nulls(0)
            columns[f"{field}_" if field in columns else field] = stack(
                [self.new.golden.column(field).take(listed), was]
            )
        return pa.table(columns)

    def _kinds(self, has_changed: Mask) -> Ints:
        """For each new cluster, what happened to it, or -1."""
        is_new = self.before < 0
        is_missing = _is_missing(self.new.clusters)
        was_missing = np.zeros(len(is_new), bool)
        was_gone = np.zeros(len(is_new), bool)
        if self.old:
            was_missing = np.append(_is_missing(self.old.clusters), False)[self.before]
            absent = self.old.clusters.memory.absent
            gone = absent.column("id").to_numpy()[~arrays.mask(absent.column("is_merged"))]
            was_gone[is_new] = lookup.index_in(self.new.clusters.ids[is_new], gone) >= 0
        happened = {
            Change.RETURNED: was_gone | (was_missing & ~is_missing),
            Change.SPLIT: self.parents >= 0,
            Change.ADDED: is_new,
            Change.VANISHED: is_missing & ~was_missing,
            Change.CHANGED: has_changed,
        }
        return np.select(list(happened.values()), list(happened), -1)

    def audit(self, day: dt.date, run_time: dt.datetime) -> pa.Table:
        def rows(ids: pa.Array, field: str, *columns: pa.Array) -> pa.Table:
            same = (pa.repeat(pa.scalar(v, t), len(ids)) for v, t in zip((day, run_time), AUDIT.types, strict=False))
            name = pa.repeat(pa.scalar(field, TEXT), len(ids))
            return pa.table([*same, ids, name, *map(as_text, columns)], schema=AUDIT)

        tables = [AUDIT.empty_table()]
        for change in filter(lambda change: len(change.clusters), self.field_changes()):
            ids = id_text(self.new.clusters.ids[change.clusters])
            tables.append(rows(ids, change.field, change.old, change.new, *self._provenance(change, ids)))
        former = self.old.golden.take(self.gone) if self.old and len(self.gone) else pa.table({})
        for field in self.old.recipe.fields if self.old and len(self.gone) else ():
            values = arrays.whole(former[field])
            had = arrays.filled(values)
            nothing = pa.nulls(int(had.sum()))
            why = reasons(self.new.clusters.overrides, None, self.survivors[had])
            rule = arrays.labels(["removed", "merged"], (self.survivors[had] >= 0).astype(np.int32))
            tables.append(
                rows(id_text(self.old_ids[self.gone[had]]), field, values.filter(had), nothing, nothing, rule, why)
            )
        return pa.concat_tables(tables)

    def _provenance(self, change: FieldChange, ids: pa.Array) -> list[pa.Array]:
        """The sources of each new value, the rule that decided it, and an override's reason."""
        if change.field not in self.new.recipe.fields:
            return [pa.nulls(len(ids))] * 3
        lineage = field_lineage(self.new, change.field, change.clusters)
        value, leaders = groups.renumber(encoding.encode(lineage["golden_id"]))
        sources = pc.binary_join(
            encoding.lists(value, arrays.plain(lineage["source"]), len(ids)), pa.scalar(", ", TEXT)
        )
        return [
            arrays.only(sources, pc.not_equal(sources, "")),
            *(lineage[n].take(leaders) for n in ("rule", "reason")),
        ]


def _is_missing(clusters: Clusters) -> Mask:
    """For each cluster, whether every source that had it has since sent a file without it."""
    is_sent = ~arrays.mask(clusters.members.column(MISSING))
    return ~groups.among(np.arange(clusters.count), clusters.cluster[is_sent])


def differ(old: pa.Array, new: pa.Array) -> Mask:
    both = stack([old, new])
    both = as_text(both) if pa.types.is_nested(both.type) or pa.types.is_null(both.type) else both
    return (arrays.filled(old) != arrays.filled(new)) | arrays.mask(pc.not_equal(both[: len(old)], both[len(old) :]))
