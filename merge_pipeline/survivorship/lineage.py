"""Where each golden value came from, read off the verdicts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, TEXT, Ints, Mask
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.decisions import setting
from merge_pipeline.records.recipe import AGGREGATES, FieldRules
from merge_pipeline.records.tables import FILE, ROW
from merge_pipeline.survivorship.merged import Merged, source_ids
from merge_pipeline.survivorship.overrides import reasons
from merge_pipeline.survivorship.verdicts import EMPTY, FIRST_RULE, REMAINS, STALE, WON, Verdicts


def lineage_table(merged: Merged) -> pa.Table:
    return pa.concat_tables(field_lineage(merged, field) for field in merged.recipe.fields)


def field_lineage(merged: Merged, field: str, wanted: Ints | None = None) -> pa.Table:
    """A row for each member behind a value, in cluster order. By default, of the clusters that have a value."""
    clusters = merged.clusters
    verdict = merged.verdict(field)
    members = clusters.members
    by_cluster = clusters.by_cluster
    overridden = np.array(list(setting(clusters.overrides, field)), np.int32)
    if wanted is None:
        is_wanted = arrays.filled(merged.golden.column(field)).copy()
        is_wanted[overridden] = True  # even where the override clears the value
        wanted = np.flatnonzero(is_wanted)
    winners = np.flatnonzero(
        (verdict == WON) & groups.among(by_cluster.cluster, wanted) & ~groups.among(by_cluster.cluster, overridden)
    )
    unsourced = wanted[
        ~groups.among(wanted, by_cluster.cluster[winners])
    ]  # an override, a count of zero, a computed value
    cluster = np.concatenate([by_cluster.cluster[winners], unsourced])
    order = np.argsort(cluster, kind="stable")
    cluster = cluster[order]
    member = np.concatenate([by_cluster.member[winners], np.full(len(unsourced), -1)])[order]
    decided_by = deciding_rule(merged.recipe.rules_of(field), by_cluster.cluster, verdict, clusters.count)
    rule = pc.if_else(
        groups.among(cluster, overridden), pa.scalar("override", TEXT), arrays.plain(decided_by.take(cluster))
    )
    disagreed = groups.varies(clusters.cluster, encoding.encode(members.column(field)), clusters.count)
    return pa.table(
        {
            "golden_id": id_text(clusters.ids[cluster]),
            "field": arrays.labels([field], np.zeros(len(cluster), np.int32)),
            "source": take(members.source_names, member),
            "source_id": take(source_ids(members, merged.recipe), member),
            "file": take(members.column(FILE), member),
            "row": take(members.column(ROW), member),
            "rule": pa.repeat(pa.scalar("compute", TEXT), len(cluster)) if field in merged.recipe.computed else rule,
            "expression": _expressions(merged, field, member),
            "disagreed": disagreed[cluster],
            "reason": reasons(clusters.overrides, field, cluster),
        }
    )


def _expressions(merged: Merged, field: str, member: Ints) -> pa.Array:
    """The golden field's, or else the one by which the member's source computed its value."""
    recipe = merged.recipe
    members = merged.clusters.members
    of_sources = [recipe.computed_on_sources.get(name, {}).get(field) for name in members.sources]
    expressions = pa.array([recipe.computed.get(field, sql) for sql in [*of_sources, None]], TEXT)
    return pc.dictionary_encode(expressions).take(np.append(members.source, len(of_sources))[member])


def verdict_names(rules: list[str]) -> dict[int, str]:
    names = {EMPTY: "only_value", STALE: "evict_stale", REMAINS: "priority"}
    return names | {FIRST_RULE + place: rule for place, rule in enumerate(rules)}


def deciding_rule(field_rules: FieldRules, cluster: Ints, verdict: Verdicts, count: int) -> pa.Array:
    """For each cluster, the rule that removed the last rival."""
    rules = list(field_rules.rules)
    if rules[-1] in (*AGGREGATES, "member_is_preferred"):
        return arrays.labels(rules[-1:], np.zeros(count, np.int32))
    names = verdict_names(rules) | ({EMPTY: rules[0]} if len(rules) == 1 or rules[0] == "from_master" else {})
    last_loss = groups.greatest(cluster, np.where(verdict == WON, np.uint8(EMPTY), verdict), count, EMPTY)
    distinct = list(dict.fromkeys(names.values()))
    return arrays.labels(distinct, np.array([distinct.index(names.get(v, distinct[0])) for v in range(256)])[last_loss])


def wins_by_source(merged: Merged, field: str, has_value: Mask) -> dict[str, int]:
    """How many golden values of the field each source gave, or had a share in."""
    by_cluster = merged.clusters.by_cluster
    names = by_cluster.source_names.dictionary.to_pylist()
    has_value = has_value.copy()
    has_value[list(setting(merged.clusters.overrides, field))] = False
    wins = np.zeros(len(names), np.int64)
    winners = np.flatnonzero(merged.verdict(field) == WON)
    _count_wins(winners, by_cluster.cluster, by_cluster.source_names.indices.to_numpy(), has_value, wins)
    return {name: count for name, count in zip(names, wins.tolist(), strict=True) if count}


@loop
def _count_wins(winners: Ints, cluster: Ints, source: Ints, has_value: Mask, wins: Ints) -> None:
    """Several rows of a source may have a share in an aggregate, which counts once."""
    last_win = np.full(len(wins), NONE)  # for each source, the cluster
    for place in winners:
        ours = source[place]
        is_win = has_value[cluster[place]] & (last_win[ours] != cluster[place])
        wins[ours] += is_win
        last_win[ours] = cluster[place] if is_win else last_win[ours]
