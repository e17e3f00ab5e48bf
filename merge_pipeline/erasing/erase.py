"""An erasure, step by step.

Its hashes are recorded first, so from then on no run takes the rows in or publishes them. Every later step can be
repeated. The copies of snapshots go last, since the other steps learn from them which values to look for.
"""

import os
from collections.abc import Iterator, Mapping

import pyarrow as pa

from merge_pipeline.cleaning.erased import Erasures, erased_in_rows
from merge_pipeline.destinations.sql import erase_from_sql
from merge_pipeline.erasing.find import Entity, find_again
from merge_pipeline.erasing.in_copies import erase_from_copies
from merge_pipeline.erasing.in_dagster import erase_from_history
from merge_pipeline.erasing.in_publications import Rewriter
from merge_pipeline.erasing.mentions import Mentions, mentions_of
from merge_pipeline.errors import MergeError
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.store.folder import SCRATCH
from merge_pipeline.store.ownership import claim
from merge_pipeline.store.records import Failure
from merge_pipeline.store.store import Store, history_folder
from merge_pipeline.values.column import clean_column
from merge_pipeline.values.convert import Spelling

_SWEPT = ("publications/", "state/", "audit/", "drafts/", "days/", "snapshots/", f"{SCRATCH}/")


def erase(spec: Spec, store: Store, entity: Entity) -> list[str]:
    """Gives what it could not reach."""
    claim(spec, store)
    with store.folder.lock("erase"):
        if not all(one.is_finished for one in store.erasures()):
            raise MergeError("another erasure was interrupted meanwhile. Run the same command again.")
        store.folder.write("erased.json", Erasures(erasures=[*store.erasures(), entity.erasure]))
        return _carry_out(spec, store, entity)


def finish_interrupted(spec: Spec, store: Store) -> list[str] | None:
    """None, if there was nothing to finish."""
    if all(one.is_finished for one in store.erasures()):
        return None
    claim(spec, store)
    with store.folder.lock("erase"):
        return _carry_out(spec, store, find_again(spec, store, store.erasures()[-1]))


def is_erased_already(spec: Spec, store: Store, query: Mapping[str, str]) -> bool:
    erasures = store.erasures()
    if "golden_id" in query:
        return any(query["golden_id"] in erasure.golden_ids for erasure in erasures)
    row = pa.table(
        {
            name: clean_column(pa.array([value]), spec.field(name), True, Spelling()).values
            for name, value in query.items()
        }
    )
    return any(erased_in_rows(spec, source.name, row, erasures)[0] for source in spec.sources)


def _carry_out(spec: Spec, store: Store, entity: Entity) -> list[str]:
    erasures = store.erasures()
    mentions = mentions_of(store, entity)
    erase_from_history(history_folder(spec, store.location), mentions)
    for day in store.days_in("days"):
        if failure := store.noted(day, "failure", Failure):
            store.note(day, "failure", failure.model_copy(update={"message": mentions.masked(failure.message)}))
    Rewriter(spec, store, [entity.erasure], mentions, len(erasures)).rewrite_all()
    erase_from_copies(spec, store, erasures, entity.in_copies)
    _sweep(store)
    if spec.publish:
        try:
            erase_from_sql(spec, spec.publish, entity.erasure.golden_ids)
        except MergeError as error:
            raise MergeError(f"{error}\nIt is erased from the store. Run the same command again to finish.") from None
    finished = [*erasures[:-1], entity.erasure.model_copy(update={"is_finished": True})]
    store.folder.write("erased.json", Erasures(erasures=finished))
    return list(_out_of_reach(spec, entity, mentions))


def _sweep(store: Store) -> None:
    """Delete every file that nothing names any more, however recent it is."""
    needed = {name for day in store.published_days() for name in store.require_manifest(day).files()}
    needed |= {
        name for pruned in filter(None, map(store.pruned, store.days_in("pruned"))) for name in pruned.audit_files
    }
    for kept in map(store.snapshots, store.folder.names("snapshots")):
        needed |= {name for entries in kept.log.values() for entry in entries for name in kept.files_of(entry)}
    for name in store.folder.everything():
        is_record = name.endswith(".json") and name.startswith(("state/", "snapshots/"))
        is_note = name.startswith("days/") and name.endswith(("/exposed.json", "/sent.json", "/failure.json"))
        if name.startswith(_SWEPT) and not (name in needed or is_record or is_note):
            store.folder.delete(name)


def _out_of_reach(spec: Spec, entity: Entity, mentions: Mentions) -> Iterator[str]:
    yield "your own input files and databases, and any export or backup that was made of the store"
    naming = [one.place for one in spec.all_overrides if mentions.occur_in(_quoted_in(one))]
    if naming:
        yield f"your overrides at {', '.join(naming)}. Delete them, or the next run will quote them"
    yield from entity.in_copies.unreadable
    for other in entity.shared_with:
        yield f"its rows on the days when they were part of {other}. If that is the same entity, erase that id too"
    if spec.publish:
        yield f"the logs and backups of the database that has {spec.publish.label}, and any table published to before"
    if home := os.environ.get("DAGSTER_HOME"):
        yield f"the history of your own Dagster instance, in {home}"
    else:
        yield "the history of any Dagster project of your own that runs this spec"


def _quoted_in(override: Override) -> list[object]:
    return [*override.all_selectors, override.set, override.was, override.reason]
