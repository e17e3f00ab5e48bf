"""A file of verified records, the members or clusters that each is about, and how well a day scores against it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.text import as_text, visible
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.quality.sources import SnapshotSubject, types_fit
from merge_pipeline.records.tables import ROW, fields_in
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.reading.headers import expected_headers
from merge_pipeline.sources.reading.read import read_file
from merge_pipeline.spec import Source, Spec
from merge_pipeline.survivorship.merged import Merged

ENTITY = "entity"
GOLDEN_ID = "of_id"  # a source may not have a column called golden_id
_REJECTS_NAMED = 5


@dataclass(frozen=True)
class Truth:
    table: pa.Table
    left_out: list[str]  # a sentence on each part of the file that is not used


def read_truth(spec: Spec, path: Path, fields: Collection[str]) -> Truth:
    """Read as a source is, in the spec's types. `fields` are those of the day that it is compared with."""
    source = Source.model_construct(name="truth", columns={GOLDEN_ID: ("golden_id",)}, optional=(GOLDEN_ID,))
    raws = read_file(source, str(path), path.read_bytes(), {*expected_headers(spec, source), ENTITY})
    cleaned = clean(spec, source, raws)
    if not (fit := types_fit(SnapshotSubject(spec, source, cleaned.counts, cleaned.rejects, None))).passed:
        raise MergeError(fit.message)
    left_out = [
        f"Row {one['row']}: '{spec.shown(one['field'], one['value'])}' does not fit {one['field']}, so it is left out."
        for one in cleaned.rejects.filter(pc.equal(cleaned.rejects["reason"], "type"))[:_REJECTS_NAMED].to_pylist()
    ]
    names = fields_in(cleaned.rows.column_names)
    own = (GOLDEN_ID, ENTITY, *(("source", "row") if ENTITY in names else ()))
    for name in (others := [name for name in names if name not in (*fields, *own)]):
        left_out.append(
            f"The column '{name}' is no field, and is left out. {suggest(name, fields, otherwise=' ')}".strip()
        )
    return Truth(cleaned.rows.select([name for name in names if name not in others]), left_out)


def same_keys(spec: Spec, fields: Sequence[str], truth: pa.Table, columns: Sequence[pa.Array]) -> tuple[Ints, Ints]:
    """Codes for the truth's rows and for ours, equal where all the fields are."""
    both = (stack([truth[field], column]) for field, column in zip(fields, columns, strict=True))
    codes = encoding.combine(
        [encoding.encode(keys.comparable(c, spec.field(f))) for f, c in zip(fields, both, strict=True)]
    )
    return codes[: truth.num_rows], codes[truth.num_rows :]


def is_equal(ours: pa.Array, truth: pa.Array) -> Mask:
    both = as_text(stack([ours, truth]))
    return arrays.mask(pc.equal(both[: len(ours)], both[len(ours) :]))


@dataclass(frozen=True)
class Verified:
    """True values for some clusters, which are in rising order."""

    clusters: Ints
    values: pa.Table
    not_found: int


def verified_values(spec: Spec, merged: Merged, truth: pa.Table) -> Verified:
    """A record is about the cluster with its golden id, or else the one that holds its key at the best tier."""
    clusters = merged.clusters
    names = set(truth.column_names)
    tiers = [tier.fields for tier in spec.merge.tiers if names >= set(tier.fields)]
    if ENTITY in names - set(merged.recipe.fields):
        raise MergeError(f"a file with the column '{ENTITY}' scores clusters. This needs true values.")
    if not tiers and GOLDEN_ID not in names:
        raise MergeError("the truth file needs a golden_id column, or the fields of an exact tier.")
    cluster = lookup.index_in(as_text(column_or_nulls(truth, GOLDEN_ID)), id_text(clusters.ids)).copy()
    for tier in tiers:
        ours, theirs = same_keys(spec, tier, truth, [clusters.members.column(field) for field in tier])
        held = theirs >= 0
        size = groups.size(ours, theirs) + 1
        owner = groups.first(theirs[held], clusters.cluster[held], size)
        owner[groups.varies(theirs[held], clusters.cluster[held], size)] = -1
        cluster = np.where(cluster < 0, owner[ours], cluster)
    fields = [name for name in truth.column_names if name not in (GOLDEN_ID, *spec.merge.match_fields)]
    found = np.flatnonzero(cluster >= 0)
    chosen, first = np.unique(cluster[found], return_index=True)
    if not fields:
        raise MergeError("the truth file has only keys. Add a column of true values.")
    if not len(chosen):
        raise MergeError("the truth file names no entity of this day. Check its keys, and --date.")
    for field in fields:
        if (differs := groups.varies(cluster[found], encoding.encode(truth[field].take(found)), clusters.count)).any():
            rows = ", ".join(str(row + 1) for row in found[differs[cluster[found]]][:4])
            raise MergeError(f"the truth file gives one entity two values of '{field}' (records {rows}). Keep one.")
    return Verified(chosen, truth.select(fields).take(found[first]), truth.num_rows - len(found))


def true_entities(spec: Spec, merged: Merged, truth: pa.Table) -> Ints:
    """For each member, a code for its true entity, or -1. Every other column of the truth helps to name the row."""
    members = merged.clusters.members
    fields = [name for name in truth.column_names if name != ENTITY]
    own = {"source": members.source_names, "row": members.column(ROW)}
    if not fields or set(fields) - {*own, *members.fields}:
        raise MergeError(f"beside '{ENTITY}', the truth file needs source and row, or fields that name each row.")
    ours, theirs = same_keys(spec, fields, truth, [own[f] if f in own else members.column(f) for f in fields])
    entity = encoding.encode(visible(as_text(truth[ENTITY])))
    named = ours >= 0
    size = groups.size(ours, theirs) + 1
    if groups.varies(ours[named], entity[named], size).any():
        raise MergeError(f"the truth file gives one {', '.join(fields)} two entities. Add a column, such as source.")
    return groups.greatest(ours[named], entity[named], size, -1)[theirs]


@dataclass(frozen=True)
class PairScores:
    rows: int
    precision: float
    recall: float
    f1: float


def score_clusters(cluster: Ints, entity: Ints) -> PairScores:
    """Over pairs of the rows whose entity is known."""
    cluster = cluster[entity >= 0]
    entity = entity[entity >= 0]
    if not len(entity):
        raise MergeError("the truth file names no row of this day. Check its columns, and --date.")
    ours, true, right = map(_pairs, (cluster, entity, encoding.combine([cluster, entity])))
    if not true:
        raise MergeError(f"no two of the {len(entity):,} rows found are the same entity, so there is no pair to score.")
    return PairScores(
        len(entity),
        right / ours if ours else 1,
        right / true,
        2 * right / (ours + true),
    )


def _pairs(codes: Ints) -> int:
    sizes = np.bincount(codes)
    return int((sizes * (sizes - 1) // 2).sum())


def score_values(merged: Merged, verified: Verified) -> dict[str, tuple[int, int]]:
    """For each field, how many golden values are right, and how many are known."""
    golden = merged.golden.take(verified.clusters)
    return {
        field: (int(is_equal(arrays.whole(golden[field]), arrays.whole(true)).sum()), len(true) - true.null_count)
        for field, true in zip(verified.values.column_names, verified.values.columns, strict=True)
    }
