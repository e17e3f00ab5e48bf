"""The ids that one merge has and the next has not, each with the id that it was merged into."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.succession import Succession
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Spec


def retired_ids(spec: Spec, old: Clusters, new: Clusters) -> pa.Table:
    """The survivor is null where the entity is gone."""
    gone = np.flatnonzero(lookup.locate(old.ids, new.ids) < 0)
    successor = Succession(Keyed(spec, old), Keyed(spec, new)).successor[gone] if len(gone) else gone
    survivors = pa.array(np.append(new.ids, np.uint64(0))[successor], mask=successor < 0)
    return pa.table({"id": old.ids[gone], "survivor": survivors})
