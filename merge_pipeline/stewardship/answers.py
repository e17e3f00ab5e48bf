"""A steward's decisions, read as answers to the question whether two rows are one entity.

    link: [A, B, C]                 same: A and B, A and C, B and C
    keep_apart: [A, D]              different: A and D
    take_out: E, out_of: [A, B]     different: E and A, E and B

One name may stand for several rows, as a permanent key does. Two names still make one answer, which is about the most
alike pair of their rows.
"""

import datetime as dt
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import Floats, Ints, Mask, end_to_end
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.selecting import named_rows
from merge_pipeline.matching.separating import KeptApart
from merge_pipeline.matching.similar.linkage import MEMBERS_COMPARED
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import STEERING

Sides = tuple[Ints, Ints]  # the members that two names stand for


@dataclass(frozen=True)
class Labelled:
    """Pairs of members."""

    left: Ints
    right: Ints
    is_same: Mask

    def followed_by(self, others: "Labelled") -> "Labelled":
        """A pair that is in both counts once, with its answer here."""
        return Labelled(
            np.append(self.left, others.left),
            np.append(self.right, others.right),
            np.append(self.is_same, others.is_same),
        ).without_repeats()

    def mistakes(self, cluster: Ints) -> int:
        """How many of the answers these clusters go against."""
        return int(np.count_nonzero((cluster[self.left] == cluster[self.right]) != self.is_same))

    def without_repeats(self) -> "Labelled":
        first = pairs.first_between(self.left, self.right)
        return Labelled(self.left[first], self.right[first], self.is_same[first])


@dataclass(frozen=True)
class Decided:
    """What the overrides say about a day's members. One that was made on that day counts even if it starts later."""

    same: list[Sides]
    different: list[Sides]
    separated: Ints

    @classmethod
    def of(cls, spec: Spec, members: Members, day: dt.date, mates_of: Callable[[Ints], Ints]) -> "Decided":
        """`mates_of` gives the members that matching puts with some, for a `take_out` that does not name them."""
        overrides = [one for one in spec.overrides_from(day) if one.action in STEERING]
        same: list[Sides] = []
        different: list[Sides] = []
        separated: list[Ints] = []
        for override, named in zip(overrides, named_rows(spec, members, overrides), strict=True):
            if override.link:
                same += _every_two(named)
            elif override.keep_apart:
                different += _every_two(named)
            elif override.take_out:
                leaving = named[: len(override.selectors)]
                every = end_to_end(leaving)
                staying = named[len(leaving) :] or [np.setdiff1d(mates_of(every), every)]
                different += itertools.product(leaving, staying)
            else:
                separated += named
        return cls(same, different, end_to_end(separated))

    def labelled(self, strengths: Callable[[Ints, Ints], Floats]) -> Labelled:
        """Where a `keep_apart` and a `link` name one pair, the first holds, as it does in a run."""
        sides = [(one[:MEMBERS_COMPARED], other[:MEMBERS_COMPARED]) for one, other in (*self.different, *self.same)]
        answer, left, right = _pairs_of(sides)
        best_first = np.lexsort((-strengths(left, right), answer))
        best = best_first[lookup.place_among_equals(answer[best_first]) == 0]
        return Labelled(left[best], right[best], answer[best] >= len(self.different)).without_repeats()

    def once_linked(self, cluster: Ints) -> Ints:
        """Each member's cluster, if the links are made."""
        left, right = as_pairs([np.append(one, other) for one, other in self.same])
        return groups.join_sets(np.arange(groups.size(cluster)), cluster[left], cluster[right])[cluster]

    def settles(self, left: Ints, right: Ints, entity: Ints) -> Mask:
        """For pairs of members, whether one of the two answers would go against a decision. See `once_linked`."""
        # The console refuses to keep two rows of an entity apart while a link may be what holds it together.
        has_a_link = groups.among(entity[left], entity[end_to_end(itertools.chain(*self.same))])
        is_linked = has_a_link & (entity[left] == entity[right])
        is_apart = KeptApart(*_pairs_of(self.different)[1:]).between(entity, entity[left], entity[right])
        return is_linked | is_apart | np.isin(left, self.separated) | np.isin(right, self.separated)


def _every_two(named: list[Ints]) -> Iterator[Sides]:
    """In a long list, each name goes only with the next few."""
    for i, one in enumerate(named):
        yield from ((one, other) for other in named[i + 1 : i + MEMBERS_COMPARED])


def _pairs_of(sides: list[Sides]) -> tuple[Ints, Ints, Ints]:
    """Each member of the one side beside each of the other, after the position of their sides."""
    position = end_to_end(np.full(len(one) * len(other), i) for i, (one, other) in enumerate(sides))
    left = end_to_end(np.repeat(one, len(other)) for one, other in sides)
    right = end_to_end(np.tile(other, len(one)) for one, other in sides)
    return position[left != right], left[left != right], right[left != right]
