"""Minting golden ids from how each cluster's oldest member was first seen. `identity` keeps the published ones."""

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, both
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.members.members import Members


def mint_ids(members: Members, cluster: Ints, age: Ints) -> Hashes:
    oldest, origin = both(lambda: groups.argmin(cluster, age, groups.size(cluster)), lambda: members.origin)
    return take_numbers(origin, oldest)
