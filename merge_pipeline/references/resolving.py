"""Looking up the references of a day's rows.

A source's state keeps each cell as it was written, so that a row is still known when the entity that it names is
merged. The golden ids are found afresh on each day, and laid over the rows:

    state                 resolutions      member
    contact   account     id    how        contact   account   _cell_account
    C1        A7          g1    FOUND      C1        g1        A7
    C2        A9          0     NO_ENTITY  C2        (empty)   A9

A reference to another spec is looked up before matching, and one to the spec itself once its clusters have their ids.
"""

import dataclasses
import datetime as dt
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes, Rows
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.decisions import PresentIds
from merge_pipeline.records.erasures import ERASED_CELL
from merge_pipeline.records.tables import SOURCE, Resolution
from merge_pipeline.references.rows import Resolutions, resolutions_table, with_resolutions
from merge_pipeline.references.target import Target
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.references import lookup_of, require_sought

Targets = Mapping[str, Target]  # by field


def resolve(spec: Spec, members: Members, targets: Targets, own_ids: Hashes | None = None) -> Resolutions:
    """`own_ids` has the golden id of each member, where the target is the spec itself."""

    def of(place: tuple[str, str]) -> pa.Table:
        source, field = place
        own = None if own_ids is None else own_ids[members.spans[source]]
        return resolve_rows(spec, spec.source(source), field, members.sources[source], targets[field], own)

    places = [(name, field) for name, rows in members.sources.items() for field in targets if _has_cells(rows, field)]
    return dict(zip(places, arrays.in_parallel(of, places, members.count, spare_threads=1), strict=True))


def resolve_hierarchies(target: Target, day: dt.date) -> tuple[Clusters, Resolutions, PresentIds]:
    """The target's clusters with their references to each other looked up, and what is to be stored of that."""
    spec, clusters = target.spec, target.clusters
    assert clusters
    targets = dict.fromkeys(spec.hierarchies, target)
    resolutions = resolve(spec, clusters.members, targets, clusters.ids[clusters.cluster])
    resolved = dataclasses.replace(clusters, members=with_resolutions(clusters.members, resolutions))
    return resolved, resolutions, present_ids(spec, day, targets)


def resolve_rows(
    spec: Spec, source: Source, field: str, rows: Rows, target: Target, own_ids: Hashes | None = None
) -> pa.Table:
    sought = lookup_of(spec, source, field)
    if target.clusters and all(target.clusters.members.sizes):  # or a source may yet bring the field
        require_sought(spec, source, field, sought, target.clusters.members.fields)
    cells = arrays.whole(rows.column(field))
    ids, is_shared = target.find(sought, cells, column_or_nulls(rows, SOURCE) if source.source_column else None)

    how = arrays.filled(cells) * np.int8(Resolution.FOUND)
    missed = np.flatnonzero((ids == 0) & (how != Resolution.EMPTY.value))
    how[missed] = np.where(is_shared[missed], Resolution.SEVERAL_ENTITIES, Resolution.NO_ENTITY)
    unknown = missed[~is_shared[missed]]
    of_unknown = as_text(cells.take(unknown))
    is_erased = arrays.mask(pc.match_substring_regex(of_unknown, ERASED_CELL)) | target.were_erased(sought, of_unknown)
    how[unknown[is_erased]] = Resolution.ERASED
    if own_ids is not None:
        how[ids == own_ids] = Resolution.ITSELF
        ids = ids * (ids != own_ids)
    return resolutions_table(ids, how)


def present_ids(spec: Spec, day: dt.date, targets: Targets) -> PresentIds:
    """A steward sets a reference to a golden id, which must follow merges as a cell does."""
    present = {}
    for field, target in targets.items():
        named = (values.get(field) for one in spec.overrides_from(day) for values in (one.set or {}, one.was or {}))
        if written := sorted(set(filter(None, named))):
            present[field] = target.present_ids(written)
    return present


def _has_cells(rows: Rows, field: str) -> bool:
    return arrays.has_column(rows, field) and rows.num_rows > 0
