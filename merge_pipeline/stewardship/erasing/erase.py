"""An erasure, step by step.

Its hashes are recorded first, so from then on no run takes the rows in or publishes them. Every later step can be
repeated. The copies of snapshots go last, since the other steps learn from them which values to look for. At the end,
everything is searched for the entity once more. The specs that need this one take the same steps. See descendants.py.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from merge_pipeline.errors import MergeError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.pipeline.children import Descendants, descendants
from merge_pipeline.pipeline.run import running_days
from merge_pipeline.records import paths
from merge_pipeline.records.erasures import Erasure, Erasures
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.sources.cleaning.erased import erased_in_rows
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.stewardship.erasing.descendants import (
    Erased,
    cause_of,
    cells_that_name,
    erasure_in_child,
    fields_with_cells,
    handed_down,
)
from merge_pipeline.stewardship.erasing.find import Entity, find_again
from merge_pipeline.stewardship.erasing.in_bucket import delete_old_versions, is_on_s3
from merge_pipeline.stewardship.erasing.in_copies import erase_from_copies, search_cells
from merge_pipeline.stewardship.erasing.in_dagster import erase_from_history
from merge_pipeline.stewardship.erasing.in_events import erase_from_events
from merge_pipeline.stewardship.erasing.in_publications import Rewriter
from merge_pipeline.stewardship.erasing.in_sql import erase_from_sql
from merge_pipeline.stewardship.erasing.leftovers import keys_in_removed_sources, left_in_store
from merge_pipeline.stewardship.erasing.mentions import Mentions, own_values
from merge_pipeline.store.fence import clear_scratch
from merge_pipeline.store.log import log_files, read_log
from merge_pipeline.store.ownership import claim
from merge_pipeline.store.store import Store, history_folder

_SWEPT = (
    paths.CACHE,
    paths.PUBLICATIONS,
    paths.STATES,
    paths.AUDIT,
    paths.DRAFTS,
    paths.NOTES,
    paths.SNAPSHOTS,
    paths.GOLDEN,
    paths.REPORTS,
    paths.SCRATCH,
)
Query = Mapping[str, str]


@dataclass(frozen=True)
class Outcome:
    left: list[str]  # where the entity still is, or may be
    not_reached: list[str]  # where we cannot look
    descendants: Sequence[Spec] = ()  # the other specs that it was taken out of


def erase(spec: Spec, store: Store, entity: Entity) -> Outcome:
    others = _descendants(spec, store)
    claim(spec, store)
    with store.folder.lock("erase"):
        if not all(one.is_finished for one in store.erasures()):
            raise MergeError("another erasure was interrupted meanwhile. Run the same command again.")
        return _with_descendants(_begin(Erased(spec, store, entity), {}), others, {})


def erase_again(spec: Spec, store: Store, erasure: Erasure, query: Query) -> Outcome:
    """One that was interrupted, or that left something. Its values are gone, so only the query's can be looked for."""
    others = _descendants(spec, store)
    claim(spec, store)
    with store.folder.lock("erase"):
        _record(store, store.erasures())
        return _with_descendants(Erased(spec, store, find_again(spec, store, erasure)), others, query)


def erasures_of(spec: Spec, store: Store, query: Query) -> list[Erasure]:
    """The earlier ones that the query fits."""
    if "golden_id" in query:
        return [erasure for erasure in store.erasures() if query["golden_id"] in erasure.golden_ids]
    cleaned = {name: clean_column(pa.array([text]), spec.field(name), True, Spelling()) for name, text in query.items()}
    row = pa.table({name: one.values for name, one in cleaned.items()})
    return [
        erasure
        for erasure in store.erasures()
        if any(erased_in_rows(spec, source.name, row, [erasure])[0] for source in spec.sources)
    ]


def _record(store: Store, erasures: list[Erasure]) -> None:
    """This also stops every run that is under way. See store/fence.py."""
    store.folder.write(paths.ERASURES, Erasures(erasures=erasures))
    clear_scratch(store.folder)


def _descendants(spec: Spec, store: Store) -> Descendants:
    found = descendants(spec, store)
    for file, error in found.broken.items():
        raise MergeError(
            f"{file.name} needs this spec, and has errors. Nothing was erased. Correct them first:\n{error}"
        )
    for child in found.specs:
        if not all(one.is_finished or one.cause for one in store.of_other(spec, child).erasures()):
            raise MergeError(f"an erasure in {child.name} was interrupted. Nothing was erased. Finish that one first.")
    return found


def _begin(own: Erased, in_parents: Mapping[str, Erased]) -> Erased:
    """Records the erasure, with the cells that name what the spec and its parents lose."""
    earlier = own.store.erasures()
    cells = cells_that_name(own.spec, {**in_parents, own.spec.name: own}, len(earlier) + 1)
    erasure = own.entity.erasure.model_copy(update={"cells": cells})
    _record(own.store, [*earlier, erasure])
    return dataclasses.replace(own, entity=dataclasses.replace(own.entity, erasure=erasure))


def _with_descendants(first: Erased, others: Descendants, query: Query) -> Outcome:
    """All are recorded from the top down, and carried out from the bottom up. So the entity's values go last."""
    cause = cause_of(first.spec, first.entity.erasure)
    erased = {first.spec.name: first}
    with contextlib.ExitStack() as locks:
        for child in others.specs:
            claim(child, store := first.store.of_other(first.spec, child))
            locks.enter_context(store.folder.lock("erase"))
            known = next((one for one in store.erasures() if one.cause == cause), None)
            erasure = known or erasure_in_child(child, store, erased, cause)
            own = Erased(child, store, find_again(child, store, erasure))
            erased[child.name] = own if known else _begin(own, erased)

        inherited = handed_down(list(erased.values()) if others.specs else [])
        outcomes = [_carry_out(erased[child.name], {}, inherited) for child in reversed(others.specs)]
    outcomes.insert(0, _carry_out(first, query, Mentions(())))
    lost = [f"the spec {name}, which has moved, or needs this one no more" for name in others.lost]
    not_reached = dict.fromkeys([*(what for one in outcomes for what in one.not_reached), *lost])
    return Outcome([where for one in outcomes for where in one.left], list(not_reached), others.specs)


def _carry_out(erased: Erased, query: Query, inherited: Mentions) -> Outcome:
    """`inherited` are the entity's values in other specs. A spec that only refers to it has none but its cells."""
    spec, store, entity = erased.spec, erased.store, erased.entity
    _wait_for_uploads(store)
    erasure = entity.erasure
    erasures = store.erasures()
    values = own_values(store, entity)
    with_cells, cells = search_cells(spec, store, erasure)
    ids = {*erasure.golden_ids, *erasure.parents_ids}
    named = Mentions(ids.union(cells, *values.values(), keys_in_removed_sources(spec, store, erasure)))
    everywhere = named.with_those_of(inherited)
    is_a_reader = bool(erasure.cause) and any(source.golden for source in spec.sources)
    mentions = everywhere if is_a_reader else named
    erase_from_history(history_folder(spec.folder, store.location), everywhere)
    for day in store.days_in(paths.NOTES):
        if failure := store.failure(day):  # A child's may quote its parent's.
            message = everywhere.masked(failure.message)
            store.folder.write(paths.failure(day), failure.model_copy(update={"message": message}))
    for name, entry in zip(files := log_files(store), read_log(store, files), strict=True):
        if (reason := mentions.masked(entry.reason)) != entry.reason:
            store.folder.write(name, entry.model_copy(update={"reason": reason}))
    Rewriter(spec, store, [erasure], mentions, len(erasures)).rewrite_all()
    erase_from_events(spec, store, erasure, mentions)
    erase_from_copies(spec, store, erasures, entity.in_copies.copies | with_cells)
    _sweep(store)
    in_cells = dict.fromkeys(fields_with_cells(spec), cells.union(inherited.telling()))
    quoted = Mentions(ids if is_a_reader or spec.references else (), in_cells)
    quoted = quoted.with_those_of(inherited) if is_a_reader else quoted
    try:
        left = erase_from_sql(spec, spec.publish, store, erasure, quoted) if spec.publish else []
    except MergeError as error:
        done = "It is erased from the store. " * (not erasure.cause)
        raise MergeError(f"{error}\n{done}Run the same command again to finish.") from None
    if not erasure.is_finished:
        _record(store, [one.model_copy(update={"is_finished": True}) if one == erasure else one for one in erasures])

    asked = {field: {value} for field, value in query.items() if field != "golden_id"}
    left = [*left_in_store(spec, store, erasure, asked | {field: own for field, own in values.items() if own}), *left]
    in_old_versions = delete_old_versions(store.folder) if is_on_s3(store.folder) else None
    not_reached = list(_out_of_reach(spec, entity, mentions))
    if in_old_versions is None and not store.folder.is_local:
        not_reached.append(f"the old versions of the files under {store.folder.location}, if its bucket keeps them")
    if is_a_reader and (own := ", ".join(source.name for source in spec.sources if not source.golden)):
        not_reached.append(f"the rows that {spec.name} has from {own}. If one is about it too, erase that there")
    if not erasure.cause and (read := [spec.spec_in(one.golden).name for one in spec.sources if one.golden]):
        not_reached.append(f"its rows in {', '.join(read)}, which {spec.name} reads. Erase it there too")
    if is_a_reader and spec.publish and store.pruned_days():
        not_reached.append(f"its share in the lists and totals of {spec.name}'s pruned days, in {spec.publish.label}")
    return Outcome(left + (in_old_versions or []), not_reached)


def _wait_for_uploads(store: Store) -> None:
    for day in running_days(store) if not store.folder.is_local else ():
        raise MergeError(
            f"a run of {day} is under way, and one of its uploads could still bring the entity back. That run will "
            "fail. Run the same command again once it has, to finish. If it was killed, delete "
            f"{store.folder.shown(paths.running(day))} first."
        )


def _sweep(store: Store) -> None:
    """Delete every file that nothing names any more, however recent it is."""
    files = store.folder.everything()
    _record(store, store.erasures())  # or a run that has begun since could publish some of them
    days = store.published_days()
    needed = {
        name for day in days for name in (*store.require_manifest(day).files(), paths.golden(day), paths.report(day))
    }
    needed |= {name for pruned in filter(None, map(store.pruned, store.pruned_days())) for name in pruned.audit_files}
    for kept in map(store.snapshots, store.source_names()):
        needed |= {name for entries in kept.log.values() for entry in entries for name in kept.files_of(entry)}
    notes = (paths.golden_note, paths.sql_note, paths.failure)
    needed |= {note(day) for day in store.days_in(paths.NOTES) for note in notes}
    for name in files:
        is_history = paths.is_record(name) and paths.is_in(name, paths.STATES, paths.SNAPSHOTS)
        if paths.is_in(name, *_SWEPT) and not (name in needed or is_history):
            store.folder.delete(name)


def _out_of_reach(spec: Spec, entity: Entity, mentions: Mentions) -> Iterator[str]:
    yield "your own input files and databases, and any export or backup that was made of the store"
    naming = [one.place for one in spec.all_overrides if mentions.occur_in(_quoted_in(one))]
    if naming:
        yield f"your overrides at {', '.join(naming)}. Delete them, or the next run will quote them"
    for other in entity.shared_with:
        yield f"its rows that went on as part of {other}. If that is the same entity, erase that id too"
    if spec.publish:
        label = spec.publish.label
        yield f"the logs, free space and backups of the database that has {label}, and any table published to before"
    if home := os.environ.get("DAGSTER_HOME"):
        yield f"the history of your own Dagster instance, in {home}"
    else:
        yield "the history of any Dagster project of your own that runs this spec"


def _quoted_in(override: Override) -> list[object]:
    return [*override.all_selectors, override.set, override.was, override.reason]
