"""What an erasure means for the rows that refer to the entity, and for the specs that read its golden row.

    accounts   Acme is erased
    contacts   refers to accounts    Ann stays. Her cell `A7` is replaced, and her account is empty
    sites      reads accounts        Acme's row leaves its site, which goes too if it had no other

Each such spec gets an erasure of its own, which is nothing but hashes and golden ids, as its parent's is.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, TEXT, Hashes, Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records import fingerprint
from merge_pipeline.records.days import Manifest
from merge_pipeline.records.erasures import ErasedCells, Erasure, HashedKeys, erased_cell
from merge_pipeline.records.recipe import GOLDEN_ID, Lookup
from merge_pipeline.sources.cleaning.cells import fields_behind
from merge_pipeline.sources.keys import all_key_hashes
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.references import lookups_of
from merge_pipeline.stewardship.erasing.crossings import is_member, published
from merge_pipeline.stewardship.erasing.find import Entity
from merge_pipeline.stewardship.erasing.hashes import hashed_keys, hashes_of
from merge_pipeline.stewardship.erasing.mentions import Mentions, derived_values, own_values
from merge_pipeline.store.store import Store


@dataclass(frozen=True)
class Erased:
    """What one spec loses."""

    spec: Spec
    store: Store
    entity: Entity


def cause_of(spec: Spec, erasure: Erasure) -> str:
    return fingerprint(spec.name, erasure.model_dump(exclude={"is_finished"}))


def erasure_in_child(child: Spec, store: Store, erased: Mapping[str, Erased], cause: str) -> Erasure:
    """`erased` has its parents that lose anything, by name."""
    parents = [erased[one.name] for one in child.ancestors if one.name in erased]
    parents_ids = sorted({one for parent in parents for one in parent.entity.erasure.golden_ids})
    rows = {source.name: _hashed_ids(child, str(source.id), parents_ids) for source in child.sources if source.golden}
    return Erasure(
        golden_ids=_left_without_rows(store, parents_ids) if rows else [],
        source_ids=rows,
        tiers=[],
        contents=[],
        cause=cause,
        parents_ids=parents_ids,
    )


def cells_that_name(spec: Spec, erased: Mapping[str, Erased], number: int) -> list[ErasedCells]:
    """Of all the spec's references, those to itself included. `number` is that of its erasure."""
    cells = []
    for field in spec.references:
        if parent := erased.get(spec.spec_in(spec.fields[field].refers_to).name):
            by_source = lookups_of(spec, field)
            values = {sought: _values_of(parent, sought) for sought in set(by_source.values())}
            cells += [
                ErasedCells(source=source, field=field, named_by=values[sought], replacement=erased_cell(number))
                for source, sought in by_source.items()
                if values[sought].hashes
            ]
    return cells


def handed_down(erased: Sequence[Erased]) -> Mentions:
    """The entity's values, and whatever the specs below have made of them. Parents come first in `erased`.

    If Ann's row gave her household the label "Family of Ann", a spec that reads the households has that label too.
    """
    found = Mentions(())
    touched: list[str] = []  # the golden ids of the entities that go, and of those that were made of one
    for one in erased:
        values = own_values(one.store, one.entity)
        keys = {*one.spec.merge.match_fields, *(source.id for source in one.spec.sources)}
        ids = one.entity.erasure.golden_ids
        own = derived_values(one.store, ids).union(*values.values())
        found = found.with_those_of(Mentions(own, {field: values[field] for field in values if field in keys}))

        made_of_it = list(id_text(_having_rows_of(one.store, touched)).to_pylist()) if touched else []
        parts = [value.casefold() for value in found.telling()]
        derived = derived_values(one.store, made_of_it) if made_of_it else ()
        quoting = (value for value in derived if any(part in value.casefold() for part in parts))
        found = found.with_those_of(Mentions(quoting))
        touched += [*ids, *made_of_it]
    return found


def fields_with_cells(spec: Spec) -> set[str]:
    """Those that hold a reference's cell, or a part of it, and are no references themselves."""
    behind = (fields_behind(source, field) for source in spec.source_periods for field in spec.references)
    return set().union(*behind) - set(spec.references)


def rows_of_parents(manifest: Manifest, members: Members, parents_ids: list[str]) -> Mask:
    """The members that are the golden rows of those entities."""
    is_theirs = np.zeros(members.count, bool)
    for name in (source.source for source in manifest.clusters.sources if source.golden_of and parents_ids):
        ids = as_text(column_or_nulls(members.sources[name], manifest.recipe.source_ids[name]))
        is_theirs[members.spans[name]] = lookup.index_in(ids, pa.array(parents_ids, TEXT)) != NONE
    return is_theirs


def _left_without_rows(store: Store, parents_ids: list[str]) -> list[str]:
    """The entities that have had no other row, on any day."""
    ids = _having_rows_of(store, parents_ids)
    for others in _by_day(store, parents_ids, their_rows=False):
        ids = ids[~np.isin(ids, others)]
    return list(id_text(ids).to_pylist())


def _having_rows_of(store: Store, parents_ids: list[str]) -> Hashes:
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *_by_day(store, parents_ids, their_rows=True)]))


def _by_day(store: Store, parents_ids: list[str], their_rows: bool) -> Iterator[Hashes]:
    """The entities that have one of those parents' golden rows, or that have any other row."""
    for day, clusters in published(store):
        is_theirs = rows_of_parents(store.require_manifest(day), clusters.members, parents_ids)
        yield clusters.ids[groups.marked(clusters.cluster[is_theirs == their_rows], clusters.count)]


def _values_of(parent: Erased, sought: Lookup) -> HashedKeys:
    """A value that has named another entity is spared. One that the two only shared is not, or it would pass on."""
    spec, entity = parent.spec, parent.entity
    erasure = entity.erasure
    if sought.field == GOLDEN_ID:
        return _hashed_ids(spec, GOLDEN_ID, erasure.golden_ids)
    if (ids := erasure.source_ids.get(sought.source or "")) and sought.field in ids.fields:
        return ids

    rows = [one for one in (*entity.members, *entity.in_copies.cleaned) if sought.source in (None, one[0])]
    values = hashes_of(spec, [sought.field], rows)
    for _, clusters in published(parent.store) if len(values) else ():
        members = clusters.members
        owners, held = all_key_hashes(spec, [sought.field], members.column)
        counts = np.isin(members.source, [i for i, name in enumerate(members.sources) if sought.source in (None, name)])
        is_its = is_member(clusters, erasure.golden_ids)
        ours, theirs = (lookup.index_in(values, held[(counts & side)[owners]]) != NONE for side in (is_its, ~is_its))
        values = values[ours | ~theirs]
    return hashed_keys(spec, [sought.field], values)


def _hashed_ids(spec: Spec, field: str, golden_ids: list[str]) -> HashedKeys:
    rows = pa.table({field: pa.array(golden_ids, TEXT)})
    return hashed_keys(spec, [field], hashes_of(spec, [field], [("", rows)]))
