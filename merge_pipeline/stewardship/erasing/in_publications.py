"""Writing every published day again without an entity. Nothing is matched again, so every other id stays.

Where an entity that stays loses a reference or a row, the day's values are chosen again. Otherwise none changes.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes, Mask
from merge_pipeline.matching.clusters import Clusters, flow_by_source, id_text, parse_ids
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.pipeline.publish import count_values
from merge_pipeline.records import Record, paths
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline.records.days import TO_SEND_AGAIN, ClustersDay, Manifest
from merge_pipeline.records.decisions import Followed, Named
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.records.sources import EMPTIED, Refusal, Resolved, SourceDay, State
from merge_pipeline.records.tables import ORIGIN, RowSet, StoredSchema
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.spec import Spec
from merge_pipeline.stewardship.erasing.descendants import fields_with_cells, rows_of_parents
from merge_pipeline.stewardship.erasing.in_references import without_cells, without_ids, without_quotes
from merge_pipeline.stewardship.erasing.mentions import Mentions
from merge_pipeline.stewardship.report.report import render_report
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.merges import (
    put_resolutions,
    read_clusters,
    read_members,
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
from merge_pipeline.survivorship.choosing import choose_values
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
        self.parents_ids = [golden_id for erasure in erasures for golden_id in erasure.parents_ids]
        # The specs whose other golden rows can have the entity's values.
        self.quoting = {
            one.name for one in spec.ancestors if fields_with_cells(one) or any(source.golden for source in one.sources)
        }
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
            rewritten, is_chosen_again = self._without_entity(manifest)
            # On every day, since the dictionaries of an older golden file may hold values that none of its rows has.
            self.folder.delete(paths.golden_note(manifest.day))
            if is_chosen_again and self.folder.exists(paths.sql_note(manifest.day)):
                self.folder.write(paths.sql_note(manifest.day), TO_SEND_AGAIN)
            self.store.switch_to(manifest := rewritten)
        self._previous |= {source.source: source.state for source in manifest.clusters.sources if source.state}
        report = render_report(self.store, manifest, read_clusters(self.folder, manifest.clusters))
        self.store.keep_report(manifest.day, report)
        if not self.store.golden_note(manifest):
            restore_golden_file(self.store, manifest)

    def _without_entity(self, manifest: Manifest) -> tuple[Manifest, bool]:
        """And whether the values of the entities that stay had to be chosen again."""
        before = read_clusters(self.folder, manifest.clusters.as_written())
        is_erased = np.isin(before.ids, self.ids)[before.cluster]
        leaves = is_erased | rows_of_parents(manifest, before.members, self.parents_ids)
        clusters = self._staying(before, leaves)
        gone = np.concatenate([self.ids, parse_ids(self.parents_ids), np.setdiff1d(before.ids, clusters.ids)])

        sources = []
        is_chosen_again = bool((leaves != is_erased).any())
        for source in manifest.clusters.sources:
            staying = arrays.read_all(clusters.members.sources[source.source])
            members = self._without_ties(source, staying)
            resolved, has_lost_any = self._resolved(source, members, leaves[before.members.spans[source.source]], gone)
            if source.golden_of and not members.equals(staying):  # The parent may give other values in their place.
                resolved = resolved.model_copy(update={"inputs": "", "content": ""})
            sources.append(self._source(resolved, before, members))
            is_chosen_again |= has_lost_any or not members.equals(staying)
        overrides = [one.model_copy(update={"values": _without(gone, one.values)}) for one in clusters.overrides]
        is_chosen_again |= overrides != clusters.overrides
        followed = _followed_without(before, self.ids)
        clusters = dataclasses.replace(
            clusters, members=read_members(self.folder, sources, followed), overrides=overrides
        )

        if is_chosen_again and clusters.count:
            after = choose_values(self.spec, clusters, manifest.day)
        else:
            after = read_merged(self.folder, manifest).only(np.unique(before.cluster[~leaves]))
        tiers = [tier.label for tier in spec_of_keys(manifest.clusters).merge.match_on]
        record = {
            "erasures": self.count,
            "applied_overrides": overrides,
            "followed": followed,
            "present_ids": {field: _without(gone, ids) for field, ids in manifest.clusters.present_ids.items()},
            "review_counts": count_by_kind(clusters.review_items),
            "sources": sources,
            "count": clusters.count,
            "flows": flow_by_source(clusters, tiers),
            **write_clusters(self.folder, clusters, manifest.clusters),
        }
        return self._described(manifest, manifest.clusters.model_copy(update=record), after), is_chosen_again

    def _staying(self, before: Clusters, leaves: Mask) -> Clusters:
        after = before.without_members(leaves)
        overrides = [
            now
            for then, now in zip(before.overrides, after.overrides, strict=True)
            if now.clusters or not (then.clusters or self.mentions.occur_in(then.model_dump()))
        ]
        # Or the next holder of its key would be taken for the entity, come back.
        absent = arrays.read_all(before.memory.absent)
        absent = absent.filter(~np.isin(absent["id"], self.ids))
        kept = np.unique(before.cluster[~leaves])
        memory = IdMemory(**{name: column[kept] for name, column in before.memory.columns().items()}, absent=absent)
        return dataclasses.replace(after, overrides=overrides, remembered=memory)

    def _described(self, manifest: Manifest, clusters: ClustersDay, after: Merged) -> Manifest:
        filled, wins = count_values(after)
        changed = {
            "clusters": clusters,
            "recipe": after.recipe,
            "golden_columns": StoredSchema.of(after.golden.schema),
            "filled": filled,
            "wins": wins,
            "verdicts_file": write_verdicts(self.folder, after.verdicts),
            "values_file": write_own_values(self.folder, after),
            "audit_files": self._audit(manifest.audit_files),
        }
        return Manifest.model_validate(
            self.mentions.scrubbed(manifest.model_copy(update=changed).model_dump(mode="json"))
        )

    def _without_ties(self, source: SourceDay, rows: pa.Table) -> pa.Table:
        rows = without_cells(self.spec, source.source, rows, self.erasures, self.mentions)
        if not (source.golden_of and self.parents_ids):
            return rows
        return without_quotes(rows, self.mentions if source.golden_of in self.quoting else Mentions(self.parents_ids))

    def _resolved(self, source: SourceDay, members: pa.Table, leaves: Mask, gone: Hashes) -> tuple[SourceDay, bool]:
        """With the references of the members that stay, and whether any of those is empty now."""
        references = {}
        has_lost_any = False
        for field, resolved in source.references.items():
            before = ArrowRows(self.folder, resolved.file).read().filter(~leaves)
            after = without_ids(before, members[field], gone)
            has_lost = not after["id"].equals(before["id"])
            has_lost_any |= has_lost
            version = EMPTIED if has_lost and field in self.spec.fields_matched_on else resolved.version
            references[field] = Resolved(file=put_resolutions(self.folder, after), version=version)
        return source.model_copy(update={"references": references}), has_lost_any

    def _source(self, source: SourceDay, before: Clusters, members: pa.Table) -> SourceDay:
        if not (old := source.state):
            return source
        name = source.source
        prefix = paths.states(source.source)
        previous = self._previous.get(source.source)
        staying = members[ORIGIN].to_numpy()
        erased = np.setdiff1d(before.members.sources[name].column(ORIGIN).to_numpy(), staying, assume_unique=True)
        rows = self._remaining(source, old.rows, staying, erased) if source.day_rows else members
        departed = self._remaining(source, old.departed, staying, erased)
        rejects = ArrowRows(self.folder, old.rejects_file).read()
        changed = {
            "rows": put_rows(self.folder, prefix, rows, previous.rows if previous else None),
            "departed": put_rows(self.folder, prefix, departed, previous.departed if previous else None),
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

    def _remaining(self, source: SourceDay, stored: RowSet, staying: Hashes, erased: Hashes) -> pa.Table:
        """Of rows that need not be the day's members: departed ones, and forgotten ones."""
        rows = read_rows(self.folder, stored)
        if not rows.num_rows:
            return rows
        origins = rows[ORIGIN].to_numpy()
        has_its_key = erased_in_rows(self.spec, source.source, rows, self.erasures)
        has_its_key[has_its_key] = ~np.isin(origins[has_its_key], staying)
        return self._without_ties(source, rows.filter(~(has_its_key | np.isin(origins, erased))))

    def _audit(self, files: list[str]) -> list[str]:
        def without_entity(audit: pa.Table) -> pa.Table:
            columns = [audit[name] for name in ("golden_id", "old", "new")]
            tests = (self.mentions.are, self.mentions.are_among)
            return audit.filter(~np.logical_or.reduce([mentions(column) for column in columns for mentions in tests]))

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


def _without(gone: Hashes, values: Mapping[str, str | None]) -> dict[str, str | None]:
    """With none in place of each of those golden ids."""
    ids = set(id_text(gone).to_pylist())
    return {name: None if value in ids else value for name, value in values.items()}


def _followed_without(clusters: Clusters, ids: Hashes) -> dict[str, Followed]:
    """The decisions stay on record, or the days since would be matched again. They lose the hashes of its values."""
    origins = set(clusters.members.origin[np.isin(clusters.ids, ids)[clusters.cluster]].tolist())

    def without(record: Followed) -> Followed:
        named = [Named() if origins.intersection([*one.found, *one.seen]) else one for one in record.named]
        is_its = record.entity in ids.tolist()
        return Followed(named=named) if is_its else record.model_copy(update={"named": named})

    return {name: without(record) for name, record in clusters.members.followed.items()}
