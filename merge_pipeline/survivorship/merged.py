"""One day, merged. A fresh merge and a stored publication are both this, and every table derives from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, Mask, Rows
from merge_pipeline.columns.widen import as_type
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.records import Record
from merge_pipeline.sources.layout import FIRST_SEEN
from merge_pipeline.survivorship.verdicts import WON, Verdicts

MASTER = "_master"
_NO_DAY = np.iinfo(np.int32)


class Decision(Record):
    fields: Sequence[str]
    rules: Sequence[str]


class Recipe(Record):
    """Enough of the spec to read a merge's tiers and verdicts after the spec has changed."""

    tiers: Sequence[Sequence[str]]
    fields: Sequence[str]
    normalized: dict[str, Sequence[str]]
    not_decisive: Sequence[str]
    master_rules: Sequence[str]
    decisions: Sequence[Decision]  # none, where the golden record is the master whole

    @property
    def match_fields(self) -> list[str]:
        return list(dict.fromkeys(field for tier in self.tiers for field in tier))

    def decision(self, field: str) -> Decision:
        whole_master = Decision(fields=[MASTER], rules=["member_is_preferred"])
        return next((decision for decision in self.decisions if field in decision.fields), whole_master)


@dataclass(frozen=True)
class Merged:
    clusters: Clusters
    golden: Rows  # a row for each cluster, in their order
    verdicts: Rows  # a row for each seat, and a column for the master and for each decision's first field
    recipe: Recipe

    def verdict(self, field: str) -> Verdicts:
        return arrays.whole(self.verdicts.column(self.recipe.decision(field).fields[0])).to_numpy()

    def has_value(self, field: str) -> Mask:
        if isinstance(self.golden, MasterRows):  # far cheaper than fetching the values
            return arrays.reorder(arrays.filled(self.clusters.members.column(field)), self.golden.masters)
        return arrays.filled(self.golden.column(field))

    @property
    def is_master(self) -> Mask:
        """By member."""
        flags = np.zeros(self.clusters.members.count, bool)
        flags[self.clusters.roster.member[self.verdict(MASTER) == WON]] = True
        return flags


def golden_table(own: pa.Table, fields: dict[str, pa.Array]) -> pa.Table:
    return pa.table({"golden_id": own[0]} | fields | {name: own[name] for name in own.column_names[1:]})


def own_columns(clusters: Clusters) -> pa.Table:
    """The id, and when each cluster was seen."""
    members, roster, count = clusters.members, clusters.roster, clusters.count
    by_source, starts = np.argsort(roster.source, kind="stable"), members.starts

    def last_seen_in(source: int) -> pa.Array:
        seats = by_source[starts[source] : starts[source + 1]]
        latest = groups.greatest(roster.cluster[seats], roster.last_seen[seats], count, _NO_DAY.min)
        return arrays.only(arrays.dates(latest), latest != _NO_DAY.min)

    first_seen = members.numbers(FIRST_SEEN)[roster.member]
    columns = {
        "golden_id": id_text(clusters.ids),
        "first_seen": arrays.dates(groups.least(roster.cluster, first_seen, count, _NO_DAY.max)),
        "last_seen": arrays.dates(groups.greatest(roster.cluster, roster.last_seen, count, _NO_DAY.min)),
    }
    return pa.table(
        columns | {f"{name}_last_seen": last_seen_in(source) for source, name in enumerate(members.sources)}
    )


class MasterRows:
    """The golden table of `member_is_preferred`: the masters' own rows, fetched when a column is asked for."""

    def __init__(self, clusters: Clusters, is_master_seat: Mask, fields: Sequence[str]) -> None:
        self.clusters, self.fields, self.num_rows = clusters, fields, clusters.count
        self._seats = np.flatnonzero(is_master_seat)
        self.masters = clusters.roster.member[self._seats]

    @cached_property
    def _own_columns(self) -> pa.Table:
        return own_columns(self.clusters)

    @cached_property
    def schema(self) -> pa.Schema:
        return self.take(np.arange(min(self.num_rows, 1))).schema

    def column(self, name: str) -> pa.ChunkedArray:
        if name not in self.fields:
            return self._own_columns[name]
        return pa.chunked_array([as_type(self.clusters.members.column(name).take(self.masters), self._type(name))])

    def take(self, rows: Ints) -> pa.Table:
        chosen, order = np.unique(rows, return_inverse=True)
        few = self.clusters.only(chosen)
        # A master is as far into its cluster's seats here as it is there.
        roster = self.clusters.roster
        depth = self._seats[chosen] - np.searchsorted(roster.cluster, chosen.astype(np.int32))
        masters = few.roster.member[np.searchsorted(few.roster.cluster, np.arange(few.count)) + depth]
        fields = {name: as_type(few.members.column(name).take(masters), self._type(name)) for name in self.fields}
        return golden_table(own_columns(few), fields).take(order)

    def _type(self, name: str) -> pa.DataType:
        kind = self.clusters.members.type_of(name)
        return TEXT if pa.types.is_null(kind) else kind


def masters_as_golden(clusters: Clusters, verdicts: Rows, recipe: Recipe) -> Merged:
    is_master = verdicts.column(MASTER).to_numpy() == WON
    return Merged(clusters, MasterRows(clusters, is_master, recipe.fields), verdicts, recipe)
