"""Why two members were taken for one entity, or for two: the parts of their weight, in bits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.records.tables import EVIDENCE


def evidence_table(member: Ints, other: Ints, parts: Mapping[str, np.ndarray]) -> pa.Table:
    """A row for each part of each pair."""
    if not parts or not len(member):
        return EVIDENCE.empty_table()
    names = arrays.labels(parts, np.tile(np.arange(len(parts)), len(member)))
    bits = np.stack(list(parts.values()), axis=1).astype(np.float32).ravel()
    table = pa.table([np.repeat(member, len(parts)), np.repeat(other, len(parts)), names, bits], schema=EVIDENCE)
    return table.filter(~np.isnan(bits))


def combine_evidence(tables: Sequence[pa.Table]) -> pa.Table:
    """In the order of the pairs' members, which is the same however the day was sharded."""
    table = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
    in_order = np.argsort(pairs.unordered(table["member"].to_numpy(), table["other"].to_numpy()), kind="stable")
    return table.take(in_order)


def evidence_within(evidence: pa.Table, members: Ints) -> pa.Table:
    """Of pairs of these members, numbered by their positions among them."""
    ours, theirs = (
        lookup.index_in(evidence[side].to_numpy(), members.astype(np.int32)) for side in ("member", "other")
    )
    return arrays.with_columns(evidence, {"member": ours, "other": theirs}).filter((ours != NONE) & (theirs != NONE))


def weighed_pairs(evidence: pa.Table) -> list[dict[str, Any]]:
    """As plain data: each pair's two members, its probability, and its parts."""
    parts: dict[tuple[int, int], dict[str, float]] = {}
    for row in evidence.to_pylist():
        parts.setdefault((row["member"], row["other"]), {})[row["part"]] = row["bits"]
    return [
        {
            "members": list(members),
            "probability": round(1 / (1 + 2 ** min(-sum(bits.values()), 100)), 4),
            "bits": {part: round(one, 1) for part, one in bits.items()},
        }
        for members, bits in parts.items()
    ]


def in_words(bits: Mapping[str, float]) -> str:
    """`name +9.1, zip -2.0, (before any field) -11.3`, without the fields that say nothing."""
    return ", ".join(f"{part} {one:+.1f}" for part, one in bits.items() if one)
