"""Matching, from members to clusters.

    source   vin  von
    orders   -    O1    founds cluster 0
    dealer   V1   O1    joins it by von, and gives it V1
    dealer   V2   O2    founds cluster 1

A *member* is a row of a source. A *tier* is a set of key fields, such as [vin], and tier 0 is the highest. A row's
*best tier* is the highest for which it has every field. Sources arrive in priority order, each in waves: first its rows
whose best tier is 0, and so on. Then come the similarity tiers and the stewards' links. Each of these is a step.
"""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from merge_pipeline.columns.arrays import both
from merge_pipeline.matching import summaries
from merge_pipeline.matching.clusters import Clusters, number_clusters
from merge_pipeline.matching.evidence import combine_evidence
from merge_pipeline.matching.exact.bridges import link_bridges
from merge_pipeline.matching.exact.claims import claim_groups, close_wave
from merge_pipeline.matching.exact.member_keys import encode_member_keys
from merge_pipeline.matching.exact.options import choose_freshest, match_aliases
from merge_pipeline.matching.exact.wave import Wave, group_wave
from merge_pipeline.matching.linking import link, take_out
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.review.finding import finish_review
from merge_pipeline.records.tables import columns_of
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.steps import Context, Step, in_a_row, run_steps

if TYPE_CHECKING:
    from merge_pipeline.matching.similar.candidates import Found


@dataclass(frozen=True)
class Matching:
    """What one step hands to the next."""

    placement: Placement
    wave: Wave | None = None  # the one that the step worked on


def match(spec: Spec, members: Members, day: dt.date, found: Mapping[int, "Found"] | None = None) -> Clusters:
    """The clusters, with newly minted ids. A shard is handed what was `found` for it, by the number of each tier."""
    return run_steps(matching_steps(spec, found), Context(spec, day), members)


def matching_steps(spec: Spec, found: Mapping[int, "Found"] | None = None) -> list[Step]:
    """From `Members` to `Clusters`."""
    key_fields = {name: spec.field(name).model_dump(exclude_defaults=True) for name in spec.merge.compared_fields}
    steps = [
        Step(
            "encode_keys",
            "Bring each key to the form that is compared.",
            start_matching,
            summary=lambda matching: summaries.of_keys(matching.placement),
            settings={"fields": key_fields},
        )
    ]
    for source in range(len(spec.sources)):
        steps += source_steps(spec, source)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        steps.append(_similar_step(similar, number, found[number] if found else None))
    if spec.overrides_file:
        steps.append(_link_step(spec.overrides_file))
    description = "Number the clusters, and list what a person should look at."
    steps.append(Step("list_for_review", description, _finish_matching, summary=summaries.of_clusters))
    return in_a_row(steps)


def columns_read(spec: Spec, members: Members, day: dt.date) -> set[str]:
    """All that matching may read: every column, but for those of the fields that neither it nor an override names."""
    named = {*spec.fields_matched_on, *spec.name_fields}
    named |= {field for one in spec.overrides_on(day) for field in one.fields}
    named |= {source.id for source in spec.sources if source.id and spec.contact_tiers}
    unread = {column for field in set(members.fields) - named for column in columns_of(field)}
    return {name for rows in members.sources.values() for name in rows.schema.names} - unread


def start_matching(context: Context, members: Members) -> Matching:
    return Matching(
        Placement(context.spec, members, context.day, encode_member_keys(context.spec, members, context.day))
    )


def source_steps(spec: Spec, source: int) -> list[Step]:
    """Those that place one source's rows by their keys."""
    return [step for tier in range(len(spec.merge.tiers)) for step in _wave_steps(spec, source, tier)]


def _wave_steps(spec: Spec, source: int, tier: int) -> Iterator[Step]:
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
    ) -> Step:
        def take(context: Context, matching: Matching) -> Matching:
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
        return Step(f"{source_name}_{name}", description, take, summary=summary, settings=settings)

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


def _similar_step(tier: SimilarTier, number: int, found: "Found | None") -> Step:
    def take(context: Context, matching: Matching) -> Matching:
        from merge_pipeline.matching.similar.tier import match_similar

        matching.placement.place_keyless()
        match_similar(context, matching.placement, tier, number, found)
        return Matching(matching.placement)

    how = f"score {tier.threshold} or more" if tier.threshold else "are more likely one entity than not, judged"
    return Step(
        "_".join(["similar", *tier.fields[:3]]),
        f"Join clusters that {how} on `{', '.join(tier.fields)}`.",
        take,
        summary=lambda matching: summaries.of_similar(matching.placement, number),
        settings=tier.model_dump(by_alias=True, exclude_none=True),
    )


def _link_step(overrides_file: str) -> Step:
    def take(context: Context, matching: Matching) -> Matching:
        matching.placement.place_keyless()
        take_out(matching.placement)
        link(matching.placement)
        return Matching(matching.placement)

    return Step(
        "take_out_and_link",
        "Apply the overrides that steer matching.",
        take,
        summary=lambda matching: summaries.of_links(matching.placement),
        settings={"overrides": overrides_file},
    )


def _finish_matching(context: Context, matching: Matching) -> Clusters:
    placement = matching.placement
    placement.place_keyless()

    members = placement.members
    numbered, review_items = both(
        lambda: number_clusters(members, placement.cluster), lambda: finish_review(placement), members.count
    )
    return Clusters(
        members,
        cluster=numbered.cluster,
        tier=placement.tier,
        outcome=placement.outcome,
        score=placement.score,
        review_items=review_items,
        ids=numbered.ids,
        evidence=combine_evidence(placement.evidence),
        models=placement.models,
    )
