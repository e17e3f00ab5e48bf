"""One day, merged. A fresh merge and a stored publication are both this, and every table derives from it.

A stored day has no golden table of its own. `GoldenRows` reads it off the members, since the verdicts say whose
value each one is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, Mask, Rows
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import as_type, column_or_nulls, stack
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.records.decisions import setting
from merge_pipeline.records.recipe import MASTER, Recipe
from merge_pipeline.records.tables import FIRST_SEEN
from merge_pipeline.sources.members import Members
from merge_pipeline.survivorship.verdicts import WON, Verdicts, winners

_FEW = 30
_DAYS = np.iinfo(np.int32)


class GoldenRows:
    """`own_values` has the columns of aggregates and of computed fields, and the values that overrides set."""

    def __init__(
        self,
        clusters: Clusters,
        verdicts: Rows,
        recipe: Recipe,
        schema: pa.Schema | None = None,
        own_values: Rows | None = None,
    ) -> None:
        self.clusters = clusters
        self.verdicts = verdicts
        self.recipe = recipe
        self.own_values = own_values
        self.num_rows = clusters.count
        self.schema = _schema_of_members(clusters, recipe) if schema is None else schema
        self._fields = set(recipe.fields)

    def column(self, name: str) -> pa.ChunkedArray:
        if name == "golden_id":
            return pa.chunked_array([id_text(self.clusters.ids)])
        if name not in self._fields:
            return self._seen_dates[name]
        if self.own_values is not None and self.recipe.is_derived(name):
            return self.own_values.column(name)
        verdicts = self.verdicts.column(self.recipe.rules_of(name).fields[0]).to_numpy()
        values = take(self.clusters.members.column(name), winners(verdicts, self.clusters))
        kind = self.schema.field(name).type
        values = values if arrays.value_type(values.type) == kind else as_type(values, kind)
        if self.own_values is not None and (overridden := list(setting(self.clusters.overrides, name))):
            rows = np.arange(self.num_rows)
            rows[overridden] += self.num_rows
            values = stack([values, self.own_values.column(name)]).take(rows)
        return pa.chunked_array([values])

    def take(self, rows: Ints) -> pa.Table:
        chosen, order = np.unique(rows, return_inverse=True)
        return arrays.read_all(self.only(chosen)).take(order)

    def only(self, chosen: Ints) -> "GoldenRows":
        """Of these clusters, which must be in rising order."""
        few, verdicts = clusters_with_verdicts(self.clusters, self.verdicts, chosen)
        own_values = None if self.own_values is None else self.own_values.take(chosen)
        return GoldenRows(few, verdicts, self.recipe, self.schema, own_values)

    @cached_property
    def _seen_dates(self) -> pa.Table:
        return seen_dates(self.clusters)


def clusters_with_verdicts(clusters: Clusters, verdicts: Rows, chosen: Ints) -> tuple[Clusters, pa.Table]:
    """Only these clusters, which must be in rising order."""
    few = clusters.only(chosen)
    if len(chosen) > _FEW:
        return few, verdicts.take(np.flatnonzero(groups.among(clusters.by_cluster.cluster, chosen)))
    # Counting is quicker than sorting by cluster.
    starts = np.array([np.count_nonzero(clusters.cluster < one) for one in chosen.tolist()], np.int64)
    which, offset = groups.spread(np.bincount(few.cluster))
    return few, verdicts.take(starts[which] + offset)


def golden_table(clusters: Clusters, fields: dict[str, pa.Array]) -> pa.Table:
    ids, dates = arrays.both(lambda: id_text(clusters.ids), lambda: seen_dates(clusters), clusters.count)
    return pa.table({"golden_id": ids} | fields | {name: dates[name] for name in dates.column_names})


def _schema_of_members(clusters: Clusters, recipe: Recipe) -> pa.Schema:
    types = {name: clusters.members.type_of(name) for name in recipe.fields}
    fields = {name: TEXT if pa.types.is_null(kind) else kind for name, kind in types.items()}
    return pa.schema({"golden_id": TEXT} | fields | dict.fromkeys(seen_date_names(clusters), pa.date32()))


def seen_date_names(clusters: Clusters) -> list[str]:
    return ["first_seen", "last_seen", *(f"{source}_last_seen" for source in clusters.members.sources)]


def seen_dates(clusters: Clusters) -> pa.Table:
    by_cluster = clusters.by_cluster
    by_source = np.full((len(clusters.members.sources), clusters.count), _DAYS.min, np.int32)
    first_seen, _ = arrays.both(
        lambda: groups.least(clusters.cluster, clusters.members.numbers(FIRST_SEEN), clusters.count, _DAYS.max),
        lambda: _note_last_seen(by_cluster.cluster, by_cluster.source, by_cluster.last_seen, by_source),
        clusters.count,
    )
    columns = [
        arrays.dates(first_seen),
        arrays.dates(by_source.max(axis=0)),
        *(arrays.with_nulls(days, days != _DAYS.min).view(pa.date32()) for days in by_source),
    ]
    return pa.table(columns, seen_date_names(clusters))


@loop
def _note_last_seen(cluster: Ints, source: Ints, last_seen: Ints, by_source: Ints) -> None:
    for place in range(len(cluster)):
        by_source[source[place], cluster[place]] = max(by_source[source[place], cluster[place]], last_seen[place])


@dataclass(frozen=True)
class Merged:
    clusters: Clusters
    golden: Rows  # a row for each cluster, in their order
    # A row for each place in `Clusters.by_cluster`. A column for the master, and for each policy's first field.
    verdicts: Rows
    recipe: Recipe

    def verdict(self, field: str) -> Verdicts:
        return arrays.whole(self.verdicts.column(self.recipe.rules_of(field).fields[0])).to_numpy()

    def has_value(self, field: str) -> Mask:
        return arrays.filled(self.golden.column(field))

    @property
    def is_master(self) -> Mask:
        """By member."""
        flags = np.zeros(self.clusters.members.count, bool)
        flags[self.clusters.by_cluster.member[self.verdict(MASTER) == WON]] = True
        return flags

    def only(self, chosen: Ints) -> "Merged":
        """A few clusters, which must be in rising order, as a small merged day of their own."""
        if len(chosen) == self.clusters.count:
            return self
        if isinstance(self.golden, GoldenRows):
            few = self.golden.only(chosen)
            return Merged(few.clusters, few, few.verdicts, self.recipe)
        clusters, verdicts = clusters_with_verdicts(self.clusters, self.verdicts, chosen)
        return Merged(clusters, self.golden.take(chosen), verdicts, self.recipe)


def source_ids(members: Members, recipe: Recipe) -> pa.Array:
    """Each member's `id` as text, or null if its source has none."""
    columns = (column_or_nulls(rows, recipe.source_ids.get(name, "")) for name, rows in members.sources.items())
    return stack([as_text(column) for column in columns])
