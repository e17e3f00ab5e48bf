"""All that is kept of a pruned day's clusters: which id each had. A cluster is known again by the id that it mints."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import Hashes
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.ids import mint_ids
from merge_pipeline.members.layout import ORIGIN


def ids_to_keep(clusters: Clusters) -> pa.Table:
    """In an order that is the same from day to day, so that the days can share their rows."""
    minted = mint_ids(clusters.members, clusters.cluster, clusters.members.age())
    in_order = np.argsort(minted)
    return pa.table({ORIGIN: minted[in_order], "id": clusters.ids[in_order]})


def kept_ids(kept: pa.Table, minted: Hashes) -> Hashes:
    """For each cluster, or 0."""
    return take_numbers(kept["id"].to_numpy(), lookup.index_in(minted, kept[ORIGIN].to_numpy()))
