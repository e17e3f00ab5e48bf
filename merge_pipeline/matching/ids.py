"""A cluster's new id is the origin of its oldest member. `identity` replaces it with any published id."""

from dataclasses import dataclass

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, both
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.members.members import Members


@dataclass(frozen=True)
class Numbered:
    cluster: Ints  # for each member
    ids: Hashes  # for each cluster


def number_clusters(members: Members, placed_in: Ints) -> Numbered:
    """From 0, in the order of their first members."""
    cluster, age = both(lambda: groups.renumber(placed_in)[0], members.age)
    return Numbered(cluster, mint_ids(members, cluster, age))


def mint_ids(members: Members, cluster: Ints, age: Ints) -> Hashes:
    oldest, origin = both(lambda: groups.argmin(cluster, age, groups.size(cluster)), lambda: members.origin)
    return take_numbers(origin, oldest)
