"""Writing every published day again without an entity. Nothing is merged again, so no other entity changes."""

import dataclasses

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes
from merge_pipeline.matching.clusters import Clusters, flow_by_source, parse_ids
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.pipeline.publish import count_values
from merge_pipeline.records import Record, paths
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline.records.days import Manifest
from merge_pipeline.records.decisions import Followed, Named
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.sources import Refusal, SourceDay, State
from merge_pipeline.records.tables import ORIGIN, RowSet
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.spec import Spec
from merge_pipeline.stewardship.erasing.mentions import Mentions
from merge_pipeline.stewardship.report.report import render_report
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.merges import (
    read_clusters,
    read_merged,
    read_rows,
    spec_of_keys,
    write_clusters,
    write_own_values,
    write_verdicts,
)
from merge_pipeline.store.publishing import restore_golden_file
from merge_pipeline.store.row_writing import put_rows
from merge_pipeline.store.snapshots import ResultFiles
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.merged import Merged


class Rewriter:
    """`count` is how many erasures there have been. A day or a state that has that count is done."""

    def __init__(self, spec: Spec, store: Store, erasures: list[Erasure], mentions: Mentions, count: int) -> None:
        self.spec = spec
        self.store = store
        self.folder = store.folder
        self.erasures = erasures
        self.mentions = mentions
        self.count = count
        self.ids = parse_ids([golden_id for erasure in erasures for golden_id in erasure.golden_ids])
        self._previous: dict[str, State] = {}  # by source, so that its days go on sharing their rows
        self._states = self._states_by_content()

    def rewrite_all(self) -> None:
        for day in self.store.published_days():
            self._rewrite_day(self.store.require_manifest(day))
        for pruned in filter(None, map(self.store.pruned, self.store.pruned_days())):
            # Once a pruned day has been run again, its publication has these files too.
            files = [] if self.store.manifest(pruned.day) else self._audit(pruned.audit_files)
            self.folder.write(paths.pruned(pruned.day), pruned.model_copy(update={"audit_files": files}))
        self._clear_other_results()

    def _rewrite_day(self, manifest: Manifest) -> None:
        if manifest.clusters.erasures < self.count:
            merged = read_merged(self.folder, manifest)
            kept = np.flatnonzero(~np.isin(merged.clusters.ids, self.ids))
            rewritten = self._without_entity(manifest, merged, kept)
            if len(kept) < merged.clusters.count:
                self.store.folder.delete(paths.golden_note(manifest.day))
            self.store.switch_to(manifest := rewritten)
        self._previous |= {source.source: source.state for source in manifest.clusters.sources if source.state}
        report = render_report(self.store, manifest, read_clusters(self.folder, manifest.clusters))
        self.store.keep_report(manifest.day, report)
        if not self.store.golden_note(manifest):
            restore_golden_file(self.store, manifest)

    def _without_entity(self, manifest: Manifest, merged: Merged, kept: arrays.Ints) -> Manifest:
        before = merged.clusters
        after = merged.only(kept)
        overrides = [
            now
            for then, now in zip(before.overrides, after.clusters.overrides, strict=True)
            if now.clusters or not (then.clusters or self.mentions.occur_in(then.model_dump()))
        ]
        # Or the next holder of its key would be taken for the entity, come back.
        absent = arrays.read_all(before.memory.absent)
        absent = absent.filter(~np.isin(absent["id"], self.ids))
        memory = IdMemory(**{name: column[kept] for name, column in before.memory.columns().items()}, absent=absent)
        clusters = dataclasses.replace(after.clusters, overrides=overrides, remembered=memory)
        filled, wins = count_values(after)
        record = manifest.clusters.model_copy(
            update={
                "erasures": self.count,
                "applied_overrides": overrides,
                "followed": _followed_without(before, self.ids),
                "review_counts": count_by_kind(clusters.review_items),
                "sources": [self._source(source, before, clusters) for source in manifest.clusters.sources],
                "count": clusters.count,
                "flows": flow_by_source(
                    clusters, [tier.label for tier in spec_of_keys(manifest.clusters).merge.match_on]
                ),
                **write_clusters(self.folder, clusters, manifest.clusters),
            }
        )
        files = {
            "verdicts_file": write_verdicts(self.folder, after.verdicts),
            "values_file": write_own_values(self.folder, after),
            "audit_files": self._audit(manifest.audit_files),
        }
        rewritten = manifest.model_copy(update={"clusters": record, "filled": filled, "wins": wins} | files)
        return Manifest.model_validate(self.mentions.scrubbed(rewritten.model_dump(mode="json")))

    def _source(self, source: SourceDay, before: Clusters, after: Clusters) -> SourceDay:
        if not (old := source.state):
            return source
        name = source.source
        prefix = paths.states(source.source)
        previous = self._previous.get(source.source)
        members = arrays.read_all(after.members.sources[name])
        staying = members[ORIGIN].to_numpy()
        erased = np.setdiff1d(before.members.sources[name].column(ORIGIN).to_numpy(), staying, assume_unique=True)
        rows = self._remaining(name, old.rows, staying, erased) if source.day_rows else members
        rejects = ArrowRows(self.folder, old.rejects_file).read()
        changed = {
            "rows": put_rows(self.folder, prefix, rows, previous.rows if previous else None),
            "departed": put_rows(
                self.folder,
                prefix,
                self._remaining(name, old.departed, staying, erased),
                previous.departed if previous else None,
            ),
            "rejects_file": put_table(
                self.folder, prefix, ".rejects", rejects.filter(~self.mentions.are(rejects["value"]))
            ),
            "erasures": self.count,
        }
        state = State.model_validate(self.mentions.scrubbed(old.model_copy(update=changed).model_dump(mode="json")))
        # A row of its own that is another entity's member stays for now. A run must not go on from such a state.
        is_clean = not erased_in_rows(self.spec, name, rows, self.erasures).any()
        for file, cached in self._states.pop((name, old.fingerprint), []) if is_clean else ():
            self.folder.write(file, state.model_copy(update={"previous": cached.previous}))
        self._previous[name] = state
        day_rows = put_rows(self.folder, prefix, members, state.rows) if source.day_rows else None
        return source.model_copy(update={"state": state, "day_rows": day_rows})

    def _remaining(self, source: str, stored: RowSet, staying: Hashes, erased: Hashes) -> pa.Table:
        """Of rows that need not be the day's members: departed ones, and forgotten ones."""
        rows = read_rows(self.folder, stored)
        if not rows.num_rows:
            return rows
        origins = rows[ORIGIN].to_numpy()
        has_its_key = erased_in_rows(self.spec, source, rows, self.erasures)
        has_its_key[has_its_key] = ~np.isin(origins[has_its_key], staying)
        return rows.filter(~(has_its_key | np.isin(origins, erased)))

    def _audit(self, files: list[str]) -> list[str]:
        def without_entity(audit: pa.Table) -> pa.Table:
            return audit.filter(
                ~np.logical_or.reduce([self.mentions.are(audit[c]) for c in ("golden_id", "old", "new")])
            )

        return [
            put_table(self.folder, paths.AUDIT, "", without_entity(ArrowRows(self.folder, f).read())) for f in files
        ]

    def _result_files(self) -> list[tuple[str, str]]:
        of_sources = (ResultFiles(self.folder, source) for source in self.folder.names(paths.STATES))
        return [(results.source, name) for results in of_sources for name in results.names()]

    def _states_by_content(self) -> dict[tuple[str, str], list[tuple[str, State]]]:
        states: dict[tuple[str, str], list[tuple[str, State]]] = {}
        for source, file in self._result_files():
            if (state := self.folder.read_cached(file, State)) and state.erasures < self.count:
                states.setdefault((source, state.fingerprint), []).append((file, state))
        return states

    def _clear_other_results(self) -> None:
        """Their names stay, to show which days are current. A state that no day has is made again if needed."""
        for _, file in self._result_files():
            state = self.folder.read_cached(file, State)
            if refusal := self.folder.read_cached(file, Refusal):
                self.folder.write(file, Refusal.model_validate(self.mentions.scrubbed(refusal.model_dump(mode="json"))))
            elif not state or state.erasures < self.count:
                self.folder.write(file, Record())


def _followed_without(clusters: Clusters, ids: Hashes) -> dict[str, Followed]:
    """The decisions stay on record, or the days since would be matched again. They lose the hashes of its values."""
    origins = set(clusters.members.origin[np.isin(clusters.ids, ids)[clusters.cluster]].tolist())

    def without(record: Followed) -> Followed:
        named = [Named() if origins.intersection([*one.found, *one.seen]) else one for one in record.named]
        is_its = record.entity in ids.tolist()
        return Followed(named=named) if is_its else record.model_copy(update={"named": named})

    return {name: without(record) for name, record in clusters.members.followed.items()}
