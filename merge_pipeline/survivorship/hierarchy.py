"""Each entity's place in a hierarchy, from the golden value of a field that refers to its own spec.

    entity   parent   root   depth
    a        -        a      0
    b        a        a      1
    c        b        a      2
    x        y        -      -       x and y are a circle
    y        x        -      -
    z        x        -      -       and z hangs from it

Every entity points at an ancestor, at first its parent. In each round it takes over that ancestor's pointer, which
doubles how far it reaches. So a chain 10,000 deep takes 14 rounds.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.recipe import hierarchy_columns


@dataclass(frozen=True)
class Hierarchy:
    """Entities go by their places among `ids`."""

    ids: Hashes
    parent: Ints  # or NONE
    top: Ints  # its root. Where it has none, an entity of the circle that it leads to
    depth: Ints

    @classmethod
    def of(cls, ids: Hashes, parent_ids: pa.Array) -> "Hierarchy":
        parent = places_of(parent_ids, ids)
        top = np.where(parent == NONE, np.arange(len(ids)), parent)
        depth = (parent != NONE).astype(np.int64)
        for _ in range(len(ids).bit_length()):
            if np.array_equal(further := top[top], top):
                break
            depth += depth[top]
            top = further
        return cls(ids, parent, top, depth)

    def in_circles(self) -> Ints:
        """After that many steps, only an entity of a circle can be reached, and each of them is."""
        return np.unique(self.top[self.parent[self.top] != NONE])

    def columns(self, field: str) -> dict[str, pa.Array]:
        has_root = self.parent[self.top] == NONE
        root, depth = hierarchy_columns(field)
        return {root: id_text(self.ids[self.top], has_root), depth: arrays.with_nulls(self.depth, has_root)}


def places_of(references: pa.Array, ids: Hashes) -> Ints:
    """Where the entity that each reference names stands among `ids`, or NONE."""
    return lookup.index_in(arrays.plain(references).cast(arrays.TEXT), id_text(ids))
