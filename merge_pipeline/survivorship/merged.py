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
    master_rules: Sequence[str]
    decisions: Sequence[Decision]  # none, where the golden record is the master whole

    @property
    def match_fields(self) -> list[str]:
        return list(dict.fromkeys(field for tier in self.tiers for field in tier))

    @property
    def tier_labels(self) -> list[str]:
        return ["+".join(tier) for tier in self.tiers]

    def decision(self, field: str) -> Decision:
        whole_master = Decision(fields=[MASTER], rules=["member_is_preferred"])
        return next((decision for decision in self.decisions if field in decision.fields), whole_master)


@dataclass(frozen=True)
class Merged:
    clusters: Clusters
    golden: Rows  # a row for each cluster, in their order
    verdicts: Rows  # a row for each member, and a column for the master and for each decision's first field
    recipe: Recipe

    def verdict(self, field: str) -> Verdicts:
        return arrays.whole(self.verdicts.column(self.recipe.decision(field).fields[0])).to_numpy()

    @property
    def is_master(self) -> Mask:
        return self.verdict(MASTER) == WON


def golden_table(clusters: Clusters, fields: dict[str, pa.Array]) -> pa.Table:
    return pa.table({"golden_id": id_text(clusters.ids)} | fields | _seen(clusters))


def _seen(clusters: Clusters) -> dict[str, pa.Array]:
    members, cluster, count = clusters.members, clusters.cluster, clusters.count
    last_seen = members.last_seen
    seen = {
        "first_seen": arrays.dates(groups.least(cluster, members.numbers(FIRST_SEEN), count, _NO_DAY.max)),
        "last_seen": arrays.dates(groups.greatest(cluster, last_seen, count, _NO_DAY.min)),
    }
    for name, span in members.spans.items():
        latest = groups.greatest(cluster[span], last_seen[span], count, _NO_DAY.min)
        seen[f"{name}_last_seen"] = arrays.dates(latest, missing=latest == _NO_DAY.min)
    return seen


class MasterRows:
    """The golden table of `member_is_preferred`: the masters' own rows, fetched when a column is asked for."""

    def __init__(self, clusters: Clusters, is_master: Mask, fields: Sequence[str]) -> None:
        self.clusters, self.fields, self.num_rows = clusters, fields, clusters.count
        masters = np.flatnonzero(is_master)
        self.masters = groups.first(clusters.cluster[masters], masters, clusters.count)

    @cached_property
    def _own_columns(self) -> pa.Table:
        return golden_table(self.clusters, {})

    @cached_property
    def schema(self) -> pa.Schema:
        return self.take(np.arange(min(self.num_rows, 1))).schema

    def column(self, name: str) -> pa.ChunkedArray:
        if name not in self.fields:
            return self._own_columns[name]
        return pa.chunked_array([as_type(self.clusters.members.column(name).take(self.masters), self._type(name))])

    def take(self, rows: Ints) -> pa.Table:
        chosen, order = np.unique(self.masters[rows], return_inverse=True)
        masters, own = self.clusters.members.take(chosen), self._own_columns.take(rows)
        fields = {name: as_type(masters.column(name).take(order), self._type(name)) for name in self.fields}
        return pa.table({"golden_id": own[0]} | fields | {name: own[name] for name in own.column_names[1:]})

    def _type(self, name: str) -> pa.DataType:
        kind = self.clusters.members.type_of(name)
        return TEXT if pa.types.is_null(kind) else kind


def masters_as_golden(clusters: Clusters, verdicts: Rows, recipe: Recipe) -> Merged:
    is_master = verdicts.column(MASTER).to_numpy() == WON
    return Merged(clusters, MasterRows(clusters, is_master, recipe.fields), verdicts, recipe)
