"""Matching as a list of named steps. Each is an op in Dagster."""

import datetime as dt
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.matching import ids, steering
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.matching.keybook import KeyBook
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.waves import Wave
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    run: Callable[["Matcher"], None]


class Matcher:
    def __init__(self, spec: Spec, members: Members, day: dt.date) -> None:
        self.spec, self.members, self.day = spec, members, day
        self._steps, self._done = {step.name: step for step in steps(spec)}, 0
        self.wave: Wave | None = None

    @functools.cached_property
    def placement(self) -> Placement:
        codes = steering.keep_apart(self.spec, self.members, self.day, keys.field_codes(self.spec, self.members.column))
        return Placement(self.spec, self.members, KeyBook(self.spec, self.members, codes))

    def run_through(self, name: str | None = None) -> None:
        """Take this step, and any before it that is still waiting. By default, all."""
        for step in list(self._steps.values())[self._done : list(self._steps).index(name) + 1 if name else None]:
            step.run(self)
            self._done += 1

    def progress(self) -> dict[str, int]:
        """The rows placed so far, by outcome."""
        counts = np.bincount(self.placement.outcome[self.placement.cluster >= 0])
        return {Outcome(outcome).name.lower(): int(count) for outcome, count in enumerate(counts) if count}

    def finish(self) -> Clusters:
        """The clusters, with newly minted ids."""
        self.run_through()
        placed = self.placement
        placed.place_keyless()
        with ThreadPoolExecutor(1) as background:
            doubts = background.submit(
                placed.doubts.finish, self.members, placed.cluster, placed.holders, placed.outcome, self.day
            )
            cluster, tier, outcome = [
                placed.in_member_order(one) for one in (placed.cluster, placed.tier, placed.outcome)
            ]
            cluster = groups.renumber(cluster)[0]
            minted = ids.mint(self.members, cluster)
        score = placed.in_member_order(placed.score) if placed.score.any() else placed.score
        return Clusters(self.members, cluster, tier, outcome, score, doubts.result(), minted)


def steps(spec: Spec) -> Iterator[Step]:
    for source, name in enumerate(source.name for source in spec.sources):
        for number, tier in enumerate(spec.merge.tiers):
            description = f"Place the rows of `{name}` whose best tier is `{tier.label}`."
            yield Step(
                f"match_{name}_tier{number + 1}_{'_'.join(tier.fields)}",
                description,
                functools.partial(_wave, source, number),
            )
    if spec.overrides:
        yield Step("link_and_separate", "Apply the overrides that steer matching.", _steer)


def _wave(source: int, tier: int, matcher: Matcher) -> None:
    wave = Wave(matcher.placement, source, tier)
    wave.claim()
    wave.close()


def _steer(matcher: Matcher) -> None:
    steering.link(matcher.placement, matcher.day)
