"""Matching, from members to clusters.

    source   vin  von
    orders   -    O1    founds cluster 0
    dealer   V1   O1    joins it by von, and gives it V1
    dealer   V2   O2    founds cluster 1

A *member* is a row of a source. A *tier* is a set of key fields, such as [vin], and tier 0 is the highest. A row's
*best tier* is the highest for which it has every field. Sources arrive in priority order, each in waves: first its rows
whose best tier is 0, and so on. Then come the similarity tiers and the stewards' links. Each of these is a step, and an
op in Dagster.
"""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from merge_pipeline.columns.arrays import both
from merge_pipeline.matching import summaries
from merge_pipeline.matching.aliases import match_aliases
from merge_pipeline.matching.bridges import link_bridges
from merge_pipeline.matching.claims import claim_groups, close_wave
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.freshest import choose_freshest
from merge_pipeline.matching.ids import number_clusters
from merge_pipeline.matching.linking import link, take_out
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


@dataclass(frozen=True)
class MatchStep:
    name: str
    description: str
    settings: dict[str, object]  # its part of the spec
    take: Callable[[Matching], Matching]
    summary: Callable[[Matching], str]  # of what it did


def match(spec: Spec, members: Members, day: dt.date) -> Clusters:
    """The clusters, with newly minted ids."""
    matching = start_matching(spec, members, day)
    for step in match_steps(spec):
        matching = step.take(matching)
    return finish_matching(matching)


def start_matching(spec: Spec, members: Members, day: dt.date) -> Matching:
    return Matching(Placement(spec, members, day, encode_member_keys(spec, members, day)))


def match_steps(spec: Spec) -> Iterator[MatchStep]:
    for source in range(len(spec.sources)):
        for tier in range(len(spec.merge.tiers)):
            yield from wave_steps(spec, source, tier)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        yield _similar_step(similar, number)
    if spec.overrides:
        yield _link_step(spec.overrides)


def finish_matching(matching: Matching) -> Clusters:
    placement = matching.placement
    placement.place_keyless()

    members = placement.members
    numbered, review_items = both(lambda: number_clusters(members, placement.cluster), lambda: finish_review(placement))
    return Clusters(
        members,
        cluster=numbered.cluster,
        tier=placement.tier,
        outcome=placement.outcome,
        score=placement.score,
        review_items=review_items,
        ids=numbered.ids,
        evidence=pa.concat_tables(placement.evidence),
        models=placement.models,
    )


def wave_steps(spec: Spec, source: int, tier: int) -> Iterator[MatchStep]:
    merge = spec.merge
    source_name = spec.sources[source].name
    fields = merge.tiers[tier].fields
    has_aliases = merge.match_aliases
    has_freshest = merge.on_ambiguous == "freshest"

    def step(
        name: str,
        description: str,
        setting: str,
        work: Callable[[Wave], None],
        *,
        opens: bool = False,
        closes: bool = False,
        in_words: Callable[[str, Wave], str] = summaries.of_wave,
    ) -> MatchStep:
        def take(matching: Matching) -> Matching:
            wave = group_wave(matching.placement, source, tier) if opens else matching.wave
            assert wave
            work(wave)
            if closes:
                close_wave(wave)
            return Matching(matching.placement, wave)

        def summary(matching: Matching) -> str:
            assert matching.wave
            return in_words(source_name, matching.wave)

        settings = {"source": source_name, **merge.tiers[tier].model_dump(), setting: getattr(merge, setting)}
        return MatchStep(f"{source_name}_{name}", description, settings, take, summary)

    # The last step that can place a group also closes the wave.
    is_last = not (has_aliases or has_freshest)
    key = "_".join(fields)
    description = f"Place the rows of `{source_name}` whose best tier is `{merge.tiers[tier].label}`."
    yield step(f"by_{key}", description, "fall_through", claim_groups, opens=True, closes=is_last)
    if has_aliases:
        description = "Try the rest on the keys that any member holds."
        yield step(f"{key}_aliases", description, "match_aliases", match_aliases, closes=not has_freshest)
    if has_freshest:
        description = "Place ambiguous rows where their key was seen last."
        yield step(f"{key}_freshest", description, "on_ambiguous", choose_freshest, closes=True)
    if merge.link_bridges and tier < len(merge.tiers) - 1:
        description = "Join the clusters that these rows show to be one."
        yield step(f"{key}_bridges", description, "link_bridges", link_bridges, in_words=summaries.of_bridges)


def _similar_step(tier: SimilarTier, number: int) -> MatchStep:
    def take(matching: Matching) -> Matching:
        from merge_pipeline.matching.similar_tier import match_similar

        matching.placement.place_keyless()
        match_similar(matching.placement, tier, number)
        return Matching(matching.placement)

    how = f"score {tier.threshold} or more" if tier.threshold else "are more likely one entity than not, judged"
    return MatchStep(
        "_".join(["similar", *tier.fields[:3]]),
        f"Join clusters that {how} on `{', '.join(tier.fields)}`.",
        tier.model_dump(by_alias=True, exclude_none=True),
        take,
        lambda matching: summaries.of_similar(matching.placement, number),
    )


def _link_step(overrides_file: str) -> MatchStep:
    def take(matching: Matching) -> Matching:
        matching.placement.place_keyless()
        take_out(matching.placement)
        link(matching.placement)
        return Matching(matching.placement)

    return MatchStep(
        "take_out_and_link",
        "Apply the overrides that steer matching.",
        {"overrides": overrides_file},
        take,
        lambda matching: summaries.of_links(matching.placement),
    )
