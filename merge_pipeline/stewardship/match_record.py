"""Which entity a record would join, if it came from one more source, last in priority.

It is cleaned here. match_index.py finds the members that it could meet, and match_steps.py places it among them.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, read_all, with_columns
from merge_pipeline.columns.frames import from_values
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.pipeline.parent_days import published_parent
from merge_pipeline.records.recipe import GOLDEN_ID
from merge_pipeline.records.tables import LAST_SEEN, fields_in
from merge_pipeline.references.resolving import resolve_rows
from merge_pipeline.references.rows import ResolvedRows, reference_rejects
from merge_pipeline.sources.carrying.apply import undated_state
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.sources import ReferenceSettings
from merge_pipeline.steps import Context
from merge_pipeline.stewardship.match_index import MatchIndex, index_of
from merge_pipeline.stewardship.match_steps import by_keys, by_similarity
from merge_pipeline.store.explain import Json
from merge_pipeline.store.publication import Publication

_RECORD = "the record"  # as a source's name, which no real one can have


def would_join(spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None) -> Json:
    with_the_record, row, rejects = _cleaned(spec, publication, record, source)
    index = index_of(spec, publication)
    row, unresolved = _with_references(spec, publication, index, row, source)
    context = Context(with_the_record, publication.day)
    alone = Members({_RECORD: row})
    result = by_keys(context, index, alone)
    for number, tier in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        if result["outcome"] != "joins":
            similar = by_similarity(context, index, alone, tier, number)
            candidates = result["candidates"] + similar["candidates"]
            candidates = [one for one in candidates if one["golden_id"] != similar["golden_id"]]
            result = (result if similar["outcome"] == "new" else similar) | {"candidates": candidates}
    return {"date": str(publication.day), "rejects": rejects + unresolved} | result


def _cleaned(
    spec: Spec, publication: Publication, record: Mapping[str, Any], source: str | None
) -> tuple[Spec, pa.Table, list[Json]]:
    """With a `source`, the record has that source's columns, and goes through its maps and `compute`."""
    like = spec.source(source) if source else Source.model_construct(name=_RECORD)
    known = [*publication.manifest.recipe.fields, "last_seen"]
    reading = like.model_dump(
        include={"maps", "compute", "columns", "constants", "ignore", "date_format", "decimal_mark"}
    )
    own = Source.model_construct(name=_RECORD, optional=(*known, *like.fields_read), **reading)
    ids = publication.manifest.recipe.source_ids
    names = [one.source for one in publication.manifest.clusters.sources]
    sources = [Source.model_construct(name=name, id=ids.get(name)) for name in names]
    spec = spec.model_copy(update={"sources": (*sources, own)})
    if not isinstance(record, Mapping):
        raise MergeError("a record should be a mapping of fields to values.")
    if nested := [name for name, value in record.items() if isinstance(value, Mapping)]:
        raise MergeError(f"'{nested[0]}' should be a value, or a list of them.")
    try:
        raw = RawTable(pa.table({name: _as_column(value) for name, value in record.items()}), _RECORD)
    except UnicodeEncodeError:
        raise MergeError("the record has text that is not valid Unicode.") from None
    snapshot = clean(spec, own, [raw])
    if unknown := [field for field in fields_in(snapshot.rows.column_names) if field not in known]:
        raise MergeError(f"there is no field '{unknown[0]}'. {suggest(unknown[0], known)}")
    rejects = snapshot.rejects.select(["field", "reason"]).to_pylist()
    if not snapshot.rows.num_rows:
        why = "".join(f" {one['field']} was rejected for its {one['reason']}." for one in rejects)
        raise MergeError(f"the record has no usable value.{why}")
    seen_today = with_columns(snapshot.rows, {LAST_SEEN: pa.nulls(1, pa.date32())})
    row = read_all(undated_state(spec, own, publication.day, seen_today).rows)
    return spec, row, rejects


def _as_column(value: object) -> pa.Array | pa.ChunkedArray:
    """Text needs no pandas, which would take a fifth of a match's time."""
    return pa.array([value], TEXT) if isinstance(value, str) else from_values([value])


def _with_references(
    spec: Spec, publication: Publication, index: MatchIndex, row: pa.Table, source: str | None
) -> tuple[pa.Table, list[Json]]:
    """With a `source`, a reference is looked up as that source's are. Without one, it is a golden id."""
    fields = [field for field in spec.references if field not in spec.hierarchies and field in row.column_names]
    if not fields:
        return row, []
    by_id = dict.fromkeys(fields, ReferenceSettings(by=GOLDEN_ID))
    like = spec.source(source) if source else Source.model_construct(name=_RECORD, references=by_id)
    parents = {field: published_parent(spec, publication.store, publication.day, field) for field in fields}
    targets = {field: index.target(parent) for field, parent in parents.items()}
    resolved = ResolvedRows(row, {field: resolve_rows(spec, like, field, row, targets[field]) for field in fields})
    rejects = reference_rejects(Members({_RECORD: resolved}), fields)
    return read_all(resolved), rejects.select(["field", "reason"]).to_pylist()
