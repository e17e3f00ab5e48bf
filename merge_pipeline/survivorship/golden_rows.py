"""A golden table that is not stored, but read off its members: the verdicts say whose value each one is."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, Rows
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import as_type, stack
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.survivorship.overrides import setting
from merge_pipeline.survivorship.recipe import Recipe
from merge_pipeline.survivorship.seen_dates import seen_date_names, seen_dates
from merge_pipeline.survivorship.verdicts import winners

_FEW = 30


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
        return few, verdicts.take(np.flatnonzero(groups.among(clusters.roster.cluster, chosen)))
    # Counting is quicker than making the roster.
    starts = np.array([np.count_nonzero(clusters.cluster < one) for one in chosen.tolist()], np.int64)
    which, offset = groups.spread(np.bincount(few.cluster))
    return few, verdicts.take(starts[which] + offset)


def golden_table(clusters: Clusters, fields: dict[str, pa.Array]) -> pa.Table:
    ids, dates = arrays.both(lambda: id_text(clusters.ids), lambda: seen_dates(clusters))
    return pa.table({"golden_id": ids} | fields | {name: dates[name] for name in dates.column_names})


def _schema_of_members(clusters: Clusters, recipe: Recipe) -> pa.Schema:
    types = {name: clusters.members.type_of(name) for name in recipe.fields}
    fields = {name: TEXT if pa.types.is_null(kind) else kind for name, kind in types.items()}
    return pa.schema({"golden_id": TEXT} | fields | dict.fromkeys(seen_date_names(clusters), pa.date32()))
