"""The rows that one of a day's warnings is about, each with its entity."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.tables import FILE, LAST_SEEN, ROW, SOURCE
from merge_pipeline.references.rows import reference_rejects
from merge_pipeline.stewardship.report.verdict import ABOUT_ALL_ROWS, Concern
from merge_pipeline.store.explain import Json, masked_values
from merge_pipeline.store.merges import read_rejects
from merge_pipeline.store.publication import Publication
from merge_pipeline.survivorship.computed import computed_rejects


def warned_rows(day: Publication, warning: Concern) -> pa.Table:
    """All of them where the publication has them, and otherwise the sample that the check kept."""
    if not (check := warning.check):
        return _without_value(day, str(warning.lost_field))
    members = day.merged.clusters.members
    if check.name == "references_resolve":
        return reference_rejects(members, day.merged.recipe.references)
    if check.name == "no_rejected_values":
        own = [source for source in day.manifest.clusters.sources if source.source == check.asset]
        return read_rejects(day.store.folder, own) if own else computed_rejects(day.merged)
    if check.name in ABOUT_ALL_ROWS and check.asset in members.sources:
        rows = members.sources[check.asset]
        table = pa.table({name[1:]: column_or_nulls(rows, name) for name in (FILE, ROW, LAST_SEEN)})
        is_carried = arrays.mask(pc.less(table["last_seen"].cast(pa.date32()), day.day))
        return table.filter(is_carried) if check.name == "most_rows_remain" else table
    return pa.Table.from_pylist([{name.strip("()"): text for name, text in row.items()} for row in check.sample])


def as_shown(day: Publication, warning: Concern, rows: pa.Table, private: Collection[str]) -> list[tuple[Ints, Json]]:
    """For each of a few rows: its cluster, as a list of one or of none, and its values."""
    columns = {name: texts(rows[name]) for name in rows.column_names}
    found = []
    for row in (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)):
        clusters = _clusters_of(day, warning.check.asset if warning.check else "", row)
        row = masked_values(row, [*private, *["value"] * (row.get("field") in private)])
        found.append((clusters, {name: value for name, value in row.items() if name != "golden_id"}))
    return found


def _without_value(day: Publication, field: str) -> pa.Table:
    """The entities that had one on the published day before."""
    manifest = day.store.manifest_before(day.day)
    assert manifest  # since the warning compares the two
    before = Publication(day.store, manifest).merged
    old = arrays.plain(before.golden.column(field))
    had = np.flatnonzero(arrays.filled(old))
    now = day.merged
    has = arrays.filled(now.golden.column(field)) if field in now.recipe.fields else np.zeros(now.clusters.count, bool)
    lost = had[lookup.index_in(before.clusters.ids[had], now.clusters.ids[~has]) >= 0]
    fields = pa.array([field] * len(lost), arrays.TEXT)
    return pa.table({"golden_id": id_text(before.clusters.ids[lost]), "field": fields, "value": old.take(lost)})


def _clusters_of(day: Publication, asset: str, row: Json) -> Ints:
    clusters = day.merged.clusters
    if row.get("golden_id"):
        return clusters.with_id(row["golden_id"])
    if not row.get("row"):
        return np.zeros(0, np.int64)
    found = np.flatnonzero(arrays.mask(pc.equal(clusters.members.column(ROW), int(row["row"]))))
    few = clusters.members.only_columns([SOURCE, FILE]).take(found)
    # A column may name each row's source, and then a row goes by either name.
    names = zip(np.array(list(few.sources))[few.source], texts(few.source_names), texts(few.column(FILE)), strict=True)
    fits = [(row.get("source") or asset) in sources and row.get("file", file) == file for *sources, file in names]
    return clusters.cluster[found[fits] if sum(fits) == 1 else found[:0]]
