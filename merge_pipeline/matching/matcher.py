"""Matching, from members to clusters.

A *member* is a row of a source. A *tier* is a set of key fields, such as [vin], and tier 0 is the highest. Sources
arrive in priority order, each in waves: first its rows whose best tier is the highest, and so on. Then come the
similarity tiers and the stewards' links. Each of these is a step, and an op in Dagster.
"""

import datetime as dt
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, both
from merge_pipeline.matching.aliases import match_aliases
from merge_pipeline.matching.bridges import link_bridges
from merge_pipeline.matching.claims import claim_groups, close_wave
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.matching.freshest import choose_freshest
from merge_pipeline.matching.ids import mint_ids
from merge_pipeline.matching.linking import link
from merge_pipeline.matching.member_keys import encode_member_keys
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.reviewing import finish_review
from merge_pipeline.matching.wave import Wave, group_wave
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.tiers import SimilarTier


@dataclass(frozen=True)
class Matching:
    """What one step hands to the next."""

    placement: Placement
    wave: Wave | None = None  # the one that the step worked on

    def group_counts(self) -> dict[str, int]:
        counts = np.bincount(self.wave.outcome).tolist() if self.wave else []
        return {f"groups {Outcome(outcome).name.lower()}": count for outcome, count in enumerate(counts) if count}


@dataclass(frozen=True)
class MatchStep:
    name: str
    description: str
    take: Callable[[Matching], Matching]


def match(spec: Spec, members: Members, day: dt.date) -> Clusters:
    """The clusters, with newly minted ids."""
    matching = start_matching(spec, members, day)
    for step in match_steps(spec):
        matching = step.take(matching)
    return finish_matching(matching)


def start_matching(spec: Spec, members: Members, day: dt.date) -> Matching:
    return Matching(Placement(spec, members, day, encode_member_keys(spec, members, day)))


def match_steps(spec: Spec) -> Iterator[MatchStep]:
    if normalized := [name for name in spec.merge.match_fields if spec.field(name).normalize]:
        # Keys are encoded at the start, so this step only shows where that time goes.
        description = f"Bring `{', '.join(normalized)}` to the form that is compared."
        yield MatchStep("normalize_keys", description, lambda matching: matching)
    for source in range(len(spec.sources)):
        for tier in range(len(spec.merge.tiers)):
            yield from _wave_steps(spec, source, tier)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        description = f"Join clusters that score {similar.threshold} or more on `{', '.join(similar.fields)}`."
        yield MatchStep(f"match_tier{number + 1}_similar", description, functools.partial(_similar, similar, number))
    if spec.overrides:
        yield MatchStep("link_and_separate", "Apply the overrides that steer matching.", _link)


def finish_matching(matching: Matching) -> Clusters:
    placement = matching.placement
    placement.place_keyless()

    def number_clusters() -> tuple[Ints, Hashes]:
        cluster, _ = groups.renumber(placement.cluster)
        return cluster, mint_ids(placement.members, cluster)

    numbered, review_items = both(number_clusters, lambda: finish_review(placement))
    cluster, ids = numbered
    return Clusters(placement.members, cluster, placement.tier, placement.outcome, placement.score, review_items, ids)


def _wave_steps(spec: Spec, source: int, tier: int) -> Iterator[MatchStep]:
    merge = spec.merge
    source_name, fields = spec.sources[source].name, merge.tiers[tier].fields
    wave_name = f"{source_name}_tier{tier + 1}"

    def step(
        name: str, description: str, work: Callable[[Wave], None], *, opens: bool = False, closes: bool = False
    ) -> MatchStep:
        def take(matching: Matching) -> Matching:
            wave = group_wave(matching.placement, source, tier) if opens else matching.wave
            assert wave
            work(wave)
            if closes:
                close_wave(wave)
            return Matching(matching.placement, wave)

        return MatchStep(name, description, take)

    # The last step that can place a group also closes the wave.
    has_aliases, has_freshest = merge.match_aliases, merge.on_ambiguous == "freshest"
    name = f"match_{wave_name}_{'_'.join(fields)}"
    description = f"Place the rows of `{source_name}` whose best tier is `{merge.tiers[tier].label}`."
    yield step(name, description, claim_groups, opens=True, closes=not (has_aliases or has_freshest))
    if has_aliases:
        description = "Try the rest on the keys that any member holds."
        yield step(f"aliases_{wave_name}", description, match_aliases, closes=not has_freshest)
    if has_freshest:
        description = "Place ambiguous rows where their key was seen last."
        yield step(f"freshest_{wave_name}", description, choose_freshest, closes=True)
    if merge.link_bridges and tier < len(merge.tiers) - 1:
        yield step(f"bridges_{wave_name}", "Join the clusters that these rows show to be one.", link_bridges)


def _similar(tier: SimilarTier, number: int, matching: Matching) -> Matching:
    from merge_pipeline.matching.similarity import match_similar

    matching.placement.place_keyless()
    match_similar(matching.placement, tier, number)
    return Matching(matching.placement)


def _link(matching: Matching) -> Matching:
    matching.placement.place_keyless()
    link(matching.placement)
    return Matching(matching.placement)
