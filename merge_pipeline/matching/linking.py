"""The overrides `take_out` and `link`, which take effect after the waves."""

import itertools
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask, end_to_end
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.items import Ambiguity
from merge_pipeline.matching.selecting import named_rows
from merge_pipeline.matching.separating import named_members, separated_members
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override


def take_out(placement: Placement) -> None:
    """The rows leave their clusters, and no other row moves. Those of one override that were together stay so."""
    overrides = [one for one in placement.spec.overrides_on(placement.day) if one.take_out]
    if not overrides:
        return
    override = np.zeros(placement.members.count, np.int32)  # 0 for the rows that stay
    named = named_rows(placement.spec, placement.members, overrides)
    leaving = end_to_end(
        rows for one, chosen in zip(overrides, named, strict=True) for rows in chosen[: len(one.selectors)]
    )
    entity = _once_linked(placement, leaving)
    for number, chosen in enumerate(named):
        override[_leaving(placement, overrides[number], chosen, entity)] = number + 1
    placement.put_back(pairs.numbered(placement.cluster, override)[0])
    placement.outcome[override > 0] = Outcome.SEPARATED
    placement.score[override > 0] = 0


def _once_linked(placement: Placement, without: Ints) -> Ints:
    """Each member's cluster, as it will be after the links between all other rows."""
    links = named_members(placement.spec, placement.members, placement.day, "link")
    left, right = as_pairs([np.setdiff1d(rows, without) for rows in links])
    cluster = placement.cluster
    return groups.join_sets(np.arange(placement.cluster_count), cluster[left], cluster[right])[cluster]


def _leaving(placement: Placement, override: Override, chosen: list[Ints], entity: Ints) -> Ints:
    """A row whose key has since been corrected is free to join its own entity."""
    count = len(override.selectors)
    rows = end_to_end(chosen[:count])
    staying = end_to_end(chosen[count:])
    # On Dask, the rows that stayed may be in another shard.
    followed = placement.members.followed.get(override.fingerprint)
    if len(staying) or (followed and any(named.found for named in followed.named[count:])):
        return rows[np.isin(entity[rows], entity[staying])]
    return rows


def link(placement: Placement) -> None:
    spec = placement.spec
    members = placement.members
    day = placement.day
    separated = separated_members(spec, members, day)
    placement.outcome[separated] = Outcome.SEPARATED
    overrides = [one for one in spec.overrides_on(day) if one.link]
    if not overrides:
        return
    named = named_rows(spec, members, overrides)
    is_sound = ~would_take_in_a_stranger(spec, members, placement.cluster, overrides, named)
    left, right = as_pairs(
        [np.setdiff1d(end_to_end(sides), separated) for sides in itertools.compress(named, is_sound)]
    )
    left, right = _without_those_kept_apart(placement, left, right)
    placement.unite(placement.cluster[left], placement.cluster[right])
    linked = np.union1d(left, right)
    was_taken_out = placement.outcome[linked] == Outcome.SEPARATED
    placement.outcome[linked] = np.where(was_taken_out, Outcome.RELINKED, Outcome.LINKED)
    for ambiguity in placement.ambiguities:
        _settle(placement, ambiguity, left)


def would_take_in_a_stranger(
    spec: Spec, members: Members, cluster: Ints, links: Sequence[Override], named: Sequence[list[Ints]]
) -> Mask:
    """For each link from the console, whether it would now join two of a source's ids that the steward never saw.

    Ann is linked to the list's row for sales@. Then the CRM gains Bob, with that address.
    Nobody has said that he is Ann.
    """
    is_in_doubt = np.zeros(len(links), bool)
    if not any(link.seen for link in links):
        return is_in_doubt
    has_id = np.isin(list(members.sources), [source.name for source in spec.sources if source.id])
    sides = [np.unique(cluster[end_to_end(chosen)]) for chosen in named]
    every = np.flatnonzero(groups.among(cluster, end_to_end(sides)) & has_id[members.source])
    for number, (link, own) in enumerate(zip(links, sides, strict=True)):
        record = members.followed.get(link.fingerprint)
        if len(own) > 1 and record and any(one.mates for one in record.named):
            rows = every[np.isin(cluster[every], own)]
            seen = np.array([origin for one in record.named for origin in (*one.found, *one.mates)], np.uint64)
            was_seen = np.isin(members.origin[rows], seen)
            source = members.source[rows]
            is_new_to_its_side = ~pairs.are_among(cluster[rows], source, cluster[rows[was_seen]], source[was_seen])
            is_in_doubt[number] = np.isin(source[is_new_to_its_side], source[was_seen]).any()
    return is_in_doubt


def as_pairs(linked: list[Ints]) -> tuple[Ints, Ints]:
    """Each member beside the next one of its link."""
    return end_to_end(rows[:-1] for rows in linked), end_to_end(rows[1:] for rows in linked)


def _without_those_kept_apart(placement: Placement, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Links that would bring together rows of a `keep_apart`, even by way of other links, are not made."""
    cluster = placement.cluster
    united = groups.join_sets(np.arange(placement.cluster_count), cluster[left], cluster[right])
    would_be_in = united[cluster]
    is_allowed = ~groups.among(would_be_in[left], would_be_in[placement.kept_apart.together_in(would_be_in)])
    return left[is_allowed], right[is_allowed]


def _settle(placement: Placement, ambiguity: Ambiguity, linked_members: Ints) -> None:
    """A lone group that fitted several clusters joins them, once a link has made them one."""
    count = groups.size(ambiguity.group_item)
    lone = _only_cluster(ambiguity.group_item, placement.cluster[ambiguity.group_rows], count)
    home = _only_cluster(ambiguity.cluster_item, placement.cluster[ambiguity.cluster_rows], count)
    is_settled = (lone != NONE) & groups.among(home, placement.cluster[linked_members])
    is_settled &= ~placement.are_kept_apart(lone, home)
    if is_settled.any() and placement.vetoes.apply_at(ambiguity.tier):
        is_settled[is_settled] = ~placement.clash(lone[is_settled], home[is_settled], ambiguity.tier)
    if is_settled.any():
        joins = groups.among(placement.cluster, lone[is_settled]) & (placement.outcome == Outcome.AMBIGUOUS)
        placement.outcome[joins] = Outcome.JOINED
        placement.unite(lone[is_settled], home[is_settled])


def _only_cluster(item: Ints, cluster: Ints, count: int) -> Ints:
    """For each item, the cluster that all its rows are in, or NONE."""
    return np.where(groups.varies(item, cluster, count), NONE, groups.first(item, cluster, count))
