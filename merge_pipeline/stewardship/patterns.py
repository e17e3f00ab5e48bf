"""Many review items that are one habit of the data, and the rule or the edit of the spec that settles them.

    cik       ticker   name
    1058307   NXPL     Nextplat Corp
    1058307   NXPLW    Nextplat Corp      one of 1,341 entities whose rows differ on ticker, and look like one company

A pattern is the items of one kind and one `on`, without those that look wrong. Its rule must not close such an item on
a later day either, so it has a condition on the rows, such as that their names are alike. A few conditions are tried
on the day's items. Of those that close no item that was left out, the one that closes most of the pattern is taken.
"""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import yaml

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.dismissing import items_meeting
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import KEY_DISAGREEMENT, Asks, ReviewKind
from merge_pipeline.stewardship.doubts import in_a_list
from merge_pipeline.stewardship.likeness import ALIKE, LEVELS_FROM, NOT_COMPARED, Likeness

FEWEST_ITEMS = 20  # of a pattern. Fewer fit on a page
LOOKS_WRONG = 0.1  # the chance from which an item stays out of any pattern
_FIELDS_TRIED = 3
_ITEMS_TRIED = 2000  # of a pattern, and as many of those left out, to choose a condition by


@dataclass(frozen=True, eq=False)
class Pattern:
    id: int
    kind: ReviewKind
    on: str
    numbers: Ints  # worst first
    left_out: Ints  # the other items of its kind and its `on`
    levels: Ints = dataclasses.field(repr=False)  # by item and field, as in harm.Weighed
    spec: Spec = dataclasses.field(repr=False)
    clusters: Clusters = dataclasses.field(repr=False)
    likeness: Likeness = dataclasses.field(repr=False)

    @property
    def meaning(self) -> str:
        count = f"{len(self.numbers):,}"
        fields = in_a_list(self._usual_fields[:_FIELDS_TRIED])
        if self.kind is KEY_DISAGREEMENT:
            why = f" Most agree on {fields}." if fields else ""
            return f"{count} entities have rows that differ on {self.on}, and otherwise look like one.{why}"
        start = f'{count} items are of the kind "{self.kind.title}", on {self.on}, and none looks wrong.'
        verb = "agree" if self.kind.asks is Asks.ONE_ENTITY else "differ"
        return f"{start} In most, the rows {verb} on {fields}." if fields else start

    @property
    def spec_edit(self) -> str | None:
        """A key that one entity may have several of is not decisive. No setting ends just the items of other kinds."""
        if self.kind is not KEY_DISAGREEMENT:
            return None
        lines = ["merge:", "  match_on:"]
        for tier in self.spec.merge.match_on:
            written = tier.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            is_edited = tier in self.spec.merge.tiers and self.on in tier.fields
            written |= {"decisive": False} if is_edited else {}
            short = written["fields"] if written.keys() == {"fields"} else written
            text = yaml.safe_dump(short, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1 << 30)
            lines.append(f"    - {text.strip()}" + f" # an entity may have more than one {self.on}" * is_edited)
        return "\n".join(lines) + "\n"

    @property
    def when(self) -> str:
        """For a `dismiss` of its kind. It is `false` if no condition tells the pattern from the items left out."""
        return self._rule[0]

    @property
    def beyond_rule(self) -> Ints:
        """The items that `when` does not close, such as those of very many rows."""
        return self._rule[1]

    @cached_property
    def _rule(self) -> tuple[str, Ints]:
        ours, others = (some[:: len(some) // _ITEMS_TRIED + 1] for some in (self.numbers, self.left_out))
        closed_by = {}
        for condition in self._conditions():
            when = " and ".join(filter(None, [f"tier = {_as_text(self.on)}", condition]))
            closes = self._meeting(when, np.append(ours, others))
            if closes.any() and not closes[len(ours) :].any():
                closed_by[when] = np.count_nonzero(closes)
            if closed_by.get(when) == len(ours):
                break
        for when in sorted(closed_by, key=lambda when: -closed_by[when]):
            closes = self._meeting(when, np.append(self.numbers, self.left_out))
            if not closes[len(self.numbers) :].any():
                return when, self.numbers[~closes[: len(self.numbers)]]
        return "false", self.numbers

    def _conditions(self) -> Iterator[str]:
        """The strictest first. Each must hold for every two rows of an item."""
        fields = self._usual_fields[:_FIELDS_TRIED]
        if not fields:
            yield ""
        similar = [self._similarity(field) for field in fields]
        if self.kind.asks is Asks.ONE_ENTITY:
            agree = [f"a.{_as_name(self.on)} = b.{_as_name(self.on)}"] if self.kind is KEY_DISAGREEMENT else []
            for some in (similar[:count] for count in range(1, len(similar) + 1)):
                for least in LEVELS_FROM[::-1]:
                    yield f"({' or '.join([*agree, f'coalesce({_greatest(some)} >= {least}, true)'])})"
        else:
            for some in (similar[:count] for count in range(len(similar), 0, -1)):
                for most in LEVELS_FROM[1:]:
                    yield f"{_greatest(some)} < {most}"

    @cached_property
    def _usual_fields(self) -> list[str]:
        """Those that speak for the published result in most of the items, the most telling first."""
        is_alike = self.levels >= ALIKE
        speaks_for = (is_alike == (self.kind.asks is Asks.ONE_ENTITY)) & (self.levels != NOT_COMPARED)
        share = speaks_for.mean(axis=0)
        keys = {field for tier in self.spec.merge.tiers for field in tier.fields}
        fields = self.likeness.fields
        # Keys come last: that they agree or differ is what the kind says already.
        in_order = np.lexsort((-share * self.likeness.worth, [field in keys for field in fields]))
        return [fields[n] for n in in_order.tolist() if share[n] > 0.5 and fields[n] != self.on]

    def _similarity(self, field: str) -> str:
        cast = "" if arrays.is_text(self.clusters.members.type_of(field)) else "::text"
        one, other = (f"lower({side}.{_as_name(field)}{cast})" for side in "ab")
        return f"jaro_winkler_similarity({one}, {other})"

    def _meeting(self, when: str, numbers: Ints) -> Mask:
        """For each of these items. The day's other items are spared the work."""
        table = self.clusters.review_items
        number = groups.renumber(table["item"].to_numpy())[0]
        chosen = np.flatnonzero(groups.among(number, numbers))
        few = arrays.with_columns(table.take(chosen), {"item": number[chosen]})
        return items_meeting(self.spec, dataclasses.replace(self.clusters, review_items=few), when)[numbers]


def _greatest(values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"greatest({', '.join(values)})"


def _as_name(field: str) -> str:
    return field if re.fullmatch(r"[a-z_][a-z0-9_]*", field) else '"{}"'.format(field.replace('"', '""'))


def _as_text(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
