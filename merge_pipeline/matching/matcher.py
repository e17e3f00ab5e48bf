"""Matching as a list of named steps. Each is an op in Dagster."""

import datetime as dt
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, both, in_parallel
from merge_pipeline.matching import ids, steering
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.matching.keybook import KeyBook
from merge_pipeline.matching.moved_keys import moved_keys
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.second_chances import choose_freshest, link_bridges, match_aliases
from merge_pipeline.matching.waves import Wave
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.tiers import SimilarTier


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    run: Callable[["Matcher"], object]
    wave: tuple[int, int] | None = None


class Matcher:
    def __init__(self, spec: Spec, members: Members, day: dt.date) -> None:
        self.spec, self.members, self.day = spec, members, day
        self._steps, self._done = {step.name: step for step in steps(spec)}, 0

    @functools.cached_property
    def placement(self) -> Placement:
        codes = steering.keep_apart(self.spec, self.members, self.day, keys.field_codes(self.spec, self.members.column))
        return Placement(
            self.spec, self.members, KeyBook(self.spec, self.members, codes, moved_keys(self.spec, self.members))
        )

    @functools.cached_property
    def waves(self) -> dict[tuple[int, int], Wave]:
        """By source and tier. Grouping a wave's rows depends on no other wave, so all are grouped at once."""
        placement, order = self.placement, list(_waves(self.spec))
        return dict(zip(order, in_parallel(lambda wave: Wave(placement, *wave), order), strict=True))

    def run_through(self, name: str | None = None) -> None:
        """Take this step, and any before it that is still waiting. By default, all."""
        for step in list(self._steps.values())[self._done : list(self._steps).index(name) + 1 if name else None]:
            step.run(self)
            self._done += 1

    def outcomes(self, name: str) -> dict[str, int]:
        """The groups of this step's wave so far, by outcome."""
        wave = self._steps[name].wave
        counts = enumerate(np.bincount(self.waves[wave].outcome).tolist()) if wave else ()
        return {f"groups {Outcome(outcome).name.lower()}": count for outcome, count in counts if count}

    def finish(self) -> Clusters:
        """The clusters, with newly minted ids."""
        self.run_through()
        vars(self).pop("waves", None)
        placed = self.placement
        placed.place_keyless()

        def number_clusters() -> tuple[Ints, Hashes]:
            cluster = groups.renumber(placed.in_member_order(placed.cluster))[0]
            return cluster, ids.mint(self.members, cluster)

        def list_doubts() -> pa.Table:
            return placed.doubts.finish(self.members, placed.cluster, placed.holders, placed.outcome, self.day)

        numbered, doubts = both(number_clusters, list_doubts)
        cluster, minted = numbered
        tier, outcome = placed.in_member_order(placed.tier), placed.in_member_order(placed.outcome)
        score = placed.in_member_order(placed.score) if placed.score.any() else placed.score
        return Clusters(self.members, cluster, tier, outcome, score, doubts, minted)


def steps(spec: Spec) -> Iterator[Step]:
    if normalized := [name for name in spec.merge.match_fields if spec.field(name).normalize]:
        description = f"Bring `{', '.join(normalized)}` to the form that is compared."
        yield Step("normalize_keys", description, lambda matcher: matcher.placement)
    for source, tier in _waves(spec):
        yield from _wave_steps(spec, source, tier)
    for number, similar in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        description = f"Join clusters that score {similar.threshold} or more on `{', '.join(similar.fields)}`."
        yield Step(f"match_tier{number + 1}_similar", description, functools.partial(_similar, similar, number))
    if spec.overrides:
        description = "Apply the overrides that steer matching."
        yield Step("link_and_separate", description, lambda matcher: steering.link(matcher.placement, matcher.day))


def _waves(spec: Spec) -> Iterator[tuple[int, int]]:
    return itertools.product(range(len(spec.sources)), range(len(spec.merge.tiers)))


def _wave_steps(spec: Spec, source: int, number: int) -> list[Step]:
    merge, name, tier = spec.merge, spec.sources[source].name, spec.merge.tiers[number]
    wave = f"{name}_tier{number + 1}"

    def step(step_name: str, description: str, *work: Callable[[Wave], None]) -> Step:
        return Step(step_name, description, lambda m: [do(m.waves[source, number]) for do in work], (source, number))

    description = f"Place the rows of `{name}` whose best tier is `{tier.label}`."
    placing: list[tuple[str, str, Callable[[Wave], None]]]
    placing = [(f"match_{wave}_{'_'.join(tier.fields)}", description, Wave.claim)]
    if merge.match_aliases:
        placing.append((f"aliases_{wave}", "Try the rest on the keys that any member holds.", match_aliases))
    if merge.on_ambiguous == "freshest":
        placing.append((f"freshest_{wave}", "Place ambiguous rows where their key was seen last.", choose_freshest))
    made = [*(step(*one) for one in placing[:-1]), step(*placing[-1], Wave.close)]
    if merge.link_bridges and number < len(merge.tiers) - 1:
        made.append(step(f"bridges_{wave}", "Join the clusters that these rows show to be one.", link_bridges))
    return made


def _similar(tier: SimilarTier, number: int, matcher: Matcher) -> None:
    from merge_pipeline.matching.similarity import match_similar

    match_similar(matcher.placement, tier, number, steering.separated_rows(matcher.spec, matcher.members, matcher.day))
