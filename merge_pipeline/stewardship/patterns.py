"""Many review items that are one habit of the data, and the rule or the edit of the spec that settles them.

    cik       ticker   name
    1058307   NXPL     Nextplat Corp
    1058307   NXPLW    Nextplat Corp      one of 1,341 entities whose rows differ on ticker, and look like one company

A pattern is the items of one kind and one `on`, without those that look wrong. Its rule must not close such an item on
a later day either, so it has conditions on the rows, such as that their names are alike. Each condition is tried on the
day's items. They are then added one by one, until the rule closes no item that was left out: each time, the one that
spares most of those for each item of the pattern that it loses.
"""

import dataclasses
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import yaml

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.dismissing import items_meeting
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import KEY_DISAGREEMENT, Asks, ReviewKind
from merge_pipeline.stewardship.doubts import in_a_list
from merge_pipeline.stewardship.likeness import ALIKE, NOT_COMPARED, Likeness

FEWEST_ITEMS = 20  # of a pattern. Fewer fit on a page
LEAST_SHARE = 0.2  # of the items of its kind and `on`. Where nearly all of those look wrong, the rest may well be too
_FIELDS_NAMED = 3
_FIELDS_IN_A_MEAN = 6
_THRESHOLDS = (0.7, 0.8, 0.9, 1)  # of a similarity
_MOST_CONDITIONS = 8
_ITEMS_TRIED = 2000  # of a pattern, and as many of those left out, to choose conditions by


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
        if self.kind is KEY_DISAGREEMENT:
            what = f"{count} entities have rows that differ on {self.on}"
        else:
            what = f'{count} items say "{self.kind.title}" ({self.on})'
        if self.kind.asks is Asks.NOTHING:
            return f"{what}."
        share = dict(zip(self.likeness.fields, self._share_for.tolist(), strict=True))
        # In most items, a key that differs is only what the kind says.
        keys = {field for tier in self.spec.merge.tiers for field in tier.fields}
        fields = [field for field in self._usual_fields if share[field] > 0.5]
        is_joined = self.kind.asks is Asks.ONE_ENTITY
        if not (fields if is_joined else set(fields) - keys):
            return f"{what}. Their rows have little else to go by, so look at a few before you close them all."
        how = "agree" if is_joined else "differ"
        return f"{what}, and none looks wrong: in most, the rows {how} on {in_a_list(fields[:_FIELDS_NAMED])}."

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
            if is_edited and tier != self.spec.merge.match_on[-1]:
                lines.append(f"    # The tiers below may then join rows that differ on {self.on}.")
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
        chosen: list[str] = []
        # An item that was left out, and was not among those tried, may slip through. It then gets its turn.
        while (more := self._choose(ours, others)) is not None and len(chosen := chosen + more) <= _MOST_CONDITIONS:
            when = " and ".join([f"tier = {_as_text(self.on)}", *chosen])
            closes = self._meeting(np.append(self.numbers, self.left_out))(when)
            others = self.left_out[closes[len(self.numbers) :]][:_ITEMS_TRIED]
            if closes.any() and not len(others):
                return when, self.numbers[~closes[: len(self.numbers)]]
            if not closes[: len(self.numbers)].any():
                break
        return "false", self.numbers

    def _choose(self, ours: Ints, others: Ints) -> list[str] | None:
        """Conditions that together close many of `ours` and none of `others`, or None if there are none."""
        meeting = self._meeting(np.append(ours, others))
        fields = self._usual_fields
        if not len(others):  # nothing looks wrong today, but something may tomorrow
            guards = dict.fromkeys([*self._conditions(fields[:1]), *self._conditions(fields[:_FIELDS_NAMED])])
            return [max(guards, key=lambda one: np.count_nonzero(meeting(one)))] if guards else []
        sets = [*([field] for field in fields), fields[:_FIELDS_NAMED], fields[:_FIELDS_IN_A_MEAN]]
        conditions = dict.fromkeys(one for some in sets for one in self._conditions(some))
        return _parting({one: meeting(one) for one in conditions}, np.arange(len(ours) + len(others)) < len(ours))

    def _conditions(self, fields: list[str]) -> list[str]:
        """On the mean similarity of these fields, the strictest first. One must hold for every two rows of an item."""
        if not fields:
            return []
        each = [self._similarity(field) for field in fields]
        mean = each[0] if len(each) == 1 else f"list_avg([{', '.join(each)}])"
        if self.kind.asks is not Asks.ONE_ENTITY:
            return [f"{mean} < {most}" for most in _THRESHOLDS]
        # Rows of two sources may have none of the fields in common, which says nothing against them.
        return [*(f"coalesce({mean}, 1) >= {least}" for least in reversed(_THRESHOLDS)), f"{mean} >= {_THRESHOLDS[0]}"]

    @cached_property
    def _usual_fields(self) -> list[str]:
        """Those that mostly speak for the published result, the most telling first."""
        is_usual = 2 * self._share_for > (self.levels != NOT_COMPARED).mean(axis=0)
        fields = self.likeness.fields
        # The first tier comes last: that its keys agree or differ is what the kind says already.
        is_first_key = np.isin(fields, [field for tier in self.spec.merge.tiers[:1] for field in tier.fields])
        in_order = np.lexsort((-self._share_for * self.likeness.worth, is_first_key))
        return [fields[n] for n in in_order.tolist() if is_usual[n] and fields[n] != self.on]

    @cached_property
    def _share_for(self) -> Floats:
        """For each field, the share of the items in which it speaks for the published result."""
        speaks_for = (self.levels >= ALIKE) == (self.kind.asks is Asks.ONE_ENTITY)
        return (speaks_for & (self.levels != NOT_COMPARED)).mean(axis=0)

    def _similarity(self, field: str) -> str:
        cast = "" if arrays.is_text(self.clusters.members.type_of(field)) else "::text"
        one, other = (f"lower({side}.{_as_name(field)}{cast})" for side in "ab")
        return f"jaro_winkler_similarity({one}, {other})"

    def _meeting(self, numbers: Ints) -> Callable[[str], Mask]:
        """A test of these items by an expression. It has only their rows, since it is run many times."""
        table = self.clusters.review_items
        place = lookup.index_in(groups.renumber(table["item"].to_numpy())[0], numbers.astype(np.int32))
        entries = np.flatnonzero(place != NONE)
        chosen, member = np.unique(table["member"].to_numpy()[entries], return_inverse=True)
        few = dataclasses.replace(
            self.clusters,
            members=self.clusters.members.only_columns(self._usual_fields).take(chosen),
            cluster=self.clusters.cluster[chosen],
            review_items=arrays.with_columns(table.take(entries), {"item": place[entries], "member": member}),
        )
        return functools.partial(items_meeting, self.spec, few)


def _parting(meets: dict[str, Mask], is_ours: Mask) -> list[str] | None:
    """`meets` has for each condition the items that meet it."""

    def closed_by(conditions: list[str]) -> Mask:
        return np.logical_and.reduce([np.ones(len(is_ours), bool), *(meets[one] for one in conditions)])

    def gain(condition: str) -> float:
        spared = closes & ~meets[condition]
        return np.count_nonzero(spared & ~is_ours) / (1 + np.count_nonzero(spared & is_ours))

    chosen: list[str] = []
    while ((closes := closed_by(chosen)) & ~is_ours).any():
        best = max(meets, key=gain, default=None)
        if best is None or not gain(best):
            return None
        chosen.append(best)
    for condition in list(chosen):  # a later one may have made it needless
        if not (closed_by([one for one in chosen if one != condition]) & ~is_ours).any():
            chosen.remove(condition)
    return chosen


def _as_name(field: str) -> str:
    return field if re.fullmatch(r"[a-z_][a-z0-9_]*", field) else '"{}"'.format(field.replace('"', '""'))


def _as_text(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
