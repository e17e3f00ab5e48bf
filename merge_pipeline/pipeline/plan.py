"""What an edited spec would change of a published day."""

import contextlib
import copy
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_trial
from merge_pipeline.records import paths
from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import ClustersDay, Manifest
from merge_pipeline.records.tables import FILE, ROW, SOURCE
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import MASK
from merge_pipeline.store.folder import Overlay
from merge_pipeline.store.merges import read_merged
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.wording import listed, row_names

EXAMPLES = 5
_ROWS_NAMED = 3
_KEYS_BESIDE_A_CAPTION = 2
Caption = Callable[[Merged, int], str]  # what a cluster is called


@dataclass(frozen=True)
class Difference:
    count: int
    examples: list[str]


@dataclass(frozen=True)
class Plan:
    rows_before: int
    rows_after: int
    entities: dict[str, Difference]  # merged, split, added, removed
    values: dict[str, Difference]  # by field, of entities that keep their id

    @property
    def ids(self) -> dict[str, int]:
        counts = Counter({kind: difference.count for kind, difference in self.entities.items()})
        merged, split = counts["merged"], counts["split"]
        return {"merged": merged, "split": split, "retired": merged + counts["removed"], "new": split + counts["added"]}


def plan(
    spec: Spec, store: Store, published: Manifest, private: Collection[str] = (), caption: Caption | None = None
) -> tuple[Plan, list[CheckResult]]:
    """The differences, and the checks that would fail. The store is left as it was.

    The examples mask the `private` fields. Without a `caption`, entities go by their ids.
    """
    with _on_overlays(spec, store) as trial, open_trial(spec, trial, published.day) as run:
        ending = build_day(run)
        assert ending.merged
        differences = ending.merged.use(functools.partial(_compare, spec, store, published, private, caption))
        clusters = trial.folder.read(paths.clusters_note(published.day), ClustersDay)
        assert clusters
    checks = [check for source in clusters.sources for check in source.checks] + clusters.checks + ending.checks
    return differences, [check for check in checks if not check.passed]


@contextlib.contextmanager
def _on_overlays(spec: Spec, store: Store) -> Iterator[Store]:
    """The spec's store, and through it those of its ancestors, which a trial builds if they are out of date."""
    trials = {one.name: copy.copy(store.of_other(spec, one)) for one in spec.ancestors} | {spec.name: copy.copy(store)}
    with contextlib.ExitStack() as discarding:
        for trial in trials.values():
            trial.folder = overlay = Overlay(trial.folder)
            trial.on_trial = trials
            discarding.callback(overlay.discard)
        yield trials[spec.name]


def _compare(
    spec: Spec, store: Store, published: Manifest, private: Collection[str], caption: Caption | None, new: Merged
) -> Plan:
    named = functools.partial(_named, private=private, caption=caption)
    old = read_merged(store.folder, published)
    comparison = Comparison(spec, old, new)
    is_new = comparison.before < 0
    is_merged = comparison.survivors >= 0
    split = np.flatnonzero(comparison.parents >= 0)

    def pairs(ours: Merged, these: Ints, verb: str, theirs: Merged, those: Ints) -> Difference:
        """Both may have the same key, so the first is told by its rows too."""
        told = zip(named(ours, these), _rows_of(ours, these), named(theirs, those), strict=True)
        return Difference(len(these), [f"{one} {verb} {other}, with {rows}" for one, rows, other in told])

    def alone(merged: Merged, these: Ints) -> Difference:
        return Difference(len(these), named(merged, these))

    entities = {
        "merged": pairs(old, comparison.gone[is_merged], "into", new, comparison.survivors[is_merged]),
        "split": pairs(new, split, "from", old, comparison.parents[split]),
        "added": alone(new, np.flatnonzero(is_new & (comparison.parents < 0))),
        "removed": alone(old, comparison.gone[~is_merged]),
    }
    values = {}
    for change in comparison.field_changes():
        kept = np.flatnonzero(~is_new[change.clusters])
        before, after = (
            texts(_masked(column.take(kept[:EXAMPLES]), change.field in private)) for column in (change.old, change.new)
        )
        shown = zip(named(new, change.clusters[kept]), before, after, strict=True)
        values[change.field] = Difference(
            len(kept), [f"{who}: {was or '(empty)'} -> {now or '(empty)'}" for who, was, now in shown]
        )
    return Plan(old.clusters.count, new.clusters.count, _only_some(entities), _only_some(values))


def _only_some(differences: dict[str, Difference]) -> dict[str, Difference]:
    return {name: difference for name, difference in differences.items() if difference.count}


def _masked(column: pa.Array, is_private: bool) -> pa.Array:
    return pc.if_else(column.is_valid(), MASK, None) if is_private else column


def _rows_of(merged: Merged, clusters: Ints) -> list[str]:
    def of(cluster: int) -> str:
        chosen = np.flatnonzero(merged.clusters.cluster == cluster)
        few = merged.clusters.members.only_columns([SOURCE, FILE, ROW]).take(chosen[:_ROWS_NAMED])
        names = row_names(
            list(zip(map(str, texts(few.source_names)), texts(few.column(FILE)), texts(few.column(ROW)), strict=True))
        )
        return listed([*names, *[f"{len(chosen) - _ROWS_NAMED:,} more"] * (len(chosen) > _ROWS_NAMED)])

    return [of(cluster) for cluster in clusters[:EXAMPLES].tolist()]


def _named(merged: Merged, clusters: Ints, private: Collection[str], caption: Caption | None) -> list[str]:
    if not len(clusters):
        return []
    rows = merged.golden.take(clusters[:EXAMPLES])
    fields = merged.recipe.compared_fields[: _KEYS_BESIDE_A_CAPTION if caption else None]
    described = texts(keys.describe(fields, lambda name: _masked(rows[name], name in private)))
    names = [caption(merged, one) for one in clusters[:EXAMPLES].tolist()] if caption else texts(rows["golden_id"])
    return [f"{name} ({key or 'no key'})" for name, key in zip(names, described, strict=True)]
