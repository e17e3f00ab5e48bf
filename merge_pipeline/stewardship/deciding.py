"""From what a steward asks for to the overrides that do it.

One that an earlier decision would undo is refused, so that a steward does not learn of it only after a rebuild.
"""

import contextlib
import datetime as dt
import re
from collections.abc import Collection, Sequence
from typing import Annotated, Self

import numpy as np
import pyarrow as pa
import pydantic

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.errors import ConflictError, MergeError, NotFoundError, suggest
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.selecting import find_members, named_by
from merge_pipeline.pipeline.parent_days import published_parent
from merge_pipeline.records.tables import MISSING
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.column import REASONS, clean_column
from merge_pipeline.spec import Spec
from merge_pipeline.spec.conditions import read_as
from merge_pipeline.spec.consistency import GOLDEN_ID_FORM
from merge_pipeline.spec.overrides import STEERING, Override
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.spec.scalars import Some
from merge_pipeline.stewardship.choices import (
    MOST_ITEMS_AT_ONCE,
    MOST_ROWS_DECIDED,
    MOST_ROWS_STAYING,
    Choice,
    Entry,
    accepted,
    entries,
    taking_out,
)
from merge_pipeline.stewardship.naming import Names, Selector
from merge_pipeline.stewardship.queue import Item, Queue
from merge_pipeline.store.publication import Publication

Words = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Named = tuple[Override, list[Ints]]  # with the members that each of its selectors chooses


def _as_written(value: object) -> object:
    """An empty text clears a value, as null does."""
    if isinstance(value, bool):
        return str(value).lower()
    return value.strip() or None if isinstance(value, str) else value


Value = Annotated[str | None, pydantic.BeforeValidator(_as_written)]


class Request(pydantic.BaseModel):
    """One decision: on an `item`, on a `pattern`, on all that meet `when`, or on an `entity`."""

    model_config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    reason: Words
    author: Words
    first_day: dt.date | None = pydantic.Field(None, alias="from")
    publication: str | None = None  # the one that was looked at, since numbers hold only within it

    item: pydantic.NonNegativeInt | None = None
    pattern: pydantic.NonNegativeInt | None = None
    choice: str | None = None

    when: str | None = None
    kind: str | None = None
    count: int | None = None  # of the items that were shown to meet it

    entity: str | None = None
    values: dict[str, Value] | None = pydantic.Field(None, alias="set", min_length=1)
    always: bool = False  # whether the values stand even when the sources have news
    take_out: Annotated[Some[pydantic.NonNegativeInt], pydantic.Field(min_length=1)] | None = None  # among its members
    same_as: str | None = None
    different_from: str | None = None

    @pydantic.model_validator(mode="after")
    def _is_one_decision(self) -> Self:
        of_entity = sum(one is not None for one in (self.values, self.take_out, self.same_as, self.different_from))
        subjects = sum(one is not None for one in (self.item, self.pattern, self.when, self.entity))
        is_complete = (of_entity == 1 and not self.choice) if self.entity else (not of_entity and self.choice)
        if subjects != 1 or not is_complete:
            raise ValueError(
                "give `item`, `pattern` or `when` with a `choice`, "
                "or `entity` with set, take_out, same_as or different_from."
            )
        if self.pattern is not None and self.choice != "dismiss":
            raise ValueError("the only `choice` for a `pattern` is dismiss.")
        if self.always and not self.values:
            raise ValueError("`always` goes with `set`.")
        if self.when is not None and self.count is None:
            raise ValueError("with `when`, give the `count` of items that you expect it to cover.")
        return self


def on_items(queue: Queue, day: dt.date, numbers: Ints, key: str) -> list[Entry]:
    if len(numbers) > MOST_ITEMS_AT_ONCE:
        raise MergeError(
            f"that would write overrides for over {MOST_ITEMS_AT_ONCE:,} items. Narrow it, or change the spec."
        )
    items = queue.items(numbers, MOST_ROWS_DECIDED, ())
    chosen = [_choice(item, key) for item in items]
    # An override names rows that are shown, and the first few that stay when others are taken out.
    members = [np.append(item.members[:MOST_ROWS_DECIDED], [row.member for row in item.rows]) for item in items]
    names = Names(queue.spec, queue.clusters, queue.recipe, np.concatenate(members))
    return [entry for item, choice in zip(items, chosen, strict=True) for entry in entries(item, choice, names, day)]


def on_all_that_meet(queue: Queue, day: dt.date, numbers: Ints, when: str, key: str) -> list[Entry]:
    """To leave them as they are is a rule, which closes such items on later days too."""
    if key != "dismiss":
        return on_items(queue, day, numbers, key)
    return [{"dismiss": list(REVIEW_KINDS)[kind], "when": when} for kind in np.unique(queue.kind[numbers]).tolist()]


def on_pattern(queue: Queue, day: dt.date, pattern_id: int) -> list[Entry]:
    """A rule, which closes such items on later days too. The items that it cannot reach are closed one by one.

    If those are too many, they stay open.
    """
    if not 0 <= pattern_id < len(queue.patterns):
        raise NotFoundError(f"{day} has no pattern {pattern_id}.")
    pattern = queue.patterns[pattern_id]
    rest = pattern.beyond_rule
    rule: list[Entry] = (
        [{"dismiss": pattern.kind.name, "when": pattern.when}] if len(rest) < len(pattern.numbers) else []
    )
    if rule and not 0 < len(rest) <= MOST_ITEMS_AT_ONCE:
        return rule
    return rule + on_items(queue, day, rest, "dismiss")


def on_entity(spec: Spec, publication: Publication, request: Request) -> list[Entry]:
    members = _members_of(publication, str(request.entity))
    if request.values:
        _require_fitting(spec, publication, request.values)
        _require_entities(spec, publication, request.values, members)
        entry: Entry = {"set": request.values, "where": _name_of_entity(publication, members)}
    elif request.take_out:
        entry = _taking_out(publication, members, request.take_out)
    else:
        others = _members_of(publication, str(request.same_as or request.different_from))
        if members[0] == others[0]:
            raise MergeError("those are one entity already. To part its rows, take one out.")
        both = [_most_lasting(publication, members), _most_lasting(publication, others)]
        names = _names(publication, both)
        entry = {"link" if request.same_as else "keep_apart": [names.of_entity(member, both) for member in both]}
    return [entry | {"seen": publication.day}]


def _taking_out(publication: Publication, members: Ints, places: Collection[int]) -> Entry:
    if max(places) >= len(members) or len(set(places)) == len(members):
        raise MergeError("the entity has no such row, or no other.")
    leaving = [int(members[place]) for place in places]
    staying = [member for member in members.tolist() if member not in leaving]
    return taking_out(leaving, staying, _names(publication, leaving + staying[:MOST_ROWS_STAYING]))


def _names(publication: Publication, members: list[int]) -> Names:
    return Names(publication.key_spec, publication.merged.clusters, publication.merged.recipe, np.array(members))


def _most_lasting(publication: Publication, members: Ints) -> int:
    """The member that is likeliest to stay with its entity: one with a permanent key, or else with an id."""
    spec = publication.key_spec
    few = publication.merged.clusters.members.take(members)
    has_tier = [keys.key_hashes(spec, tier.fields, few.column) != 0 for tier in spec.merge.tiers]
    permanent = [has for tier, has in enumerate(has_tier) if spec.is_permanent(tier)]
    worse_if = [
        ~np.logical_or.reduce([np.zeros(few.count, bool), *permanent]),
        arrays.mask(few.column(MISSING)),
        ~np.isin(list(few.sources), list(publication.merged.recipe.source_ids))[few.source],
        keys.best_tier(has_tier, few.count),
    ]
    return int(members[np.lexsort(worse_if[::-1])[0]])


def _choice(item: Item, key: str) -> Choice:
    offered = accepted(item)
    if key not in offered:
        raise MergeError(f"'{key}' cannot be said of item {item.number}, a {item.kind.name}. {suggest(key, offered)}")
    return offered[key]


def _members_of(publication: Publication, golden_id: str) -> Ints:
    [members] = find_members(publication.key_spec, publication.merged.clusters, [{"golden_id": golden_id.strip()}])
    if not len(members):
        raise MergeError(f"no entity of {publication.day} has the id '{golden_id}'.")
    return members


def _name_of_entity(publication: Publication, members: Ints) -> Selector:
    """By its golden id only if its row has twins, which no values tell it from."""
    clusters = publication.merged.clusters
    member = _most_lasting(publication, members)
    with contextlib.suppress(MergeError):
        name = _names(publication, [member]).of_entity(member, members.tolist())
        if np.isin(find_members(publication.key_spec, clusters, [name])[0], members).all():
            return name
    return {"golden_id": id_text(clusters.ids[clusters.cluster[members[:1]]])[0].as_py()}


def _require_fitting(spec: Spec, publication: Publication, values: dict[str, str | None]) -> None:
    """A value that does not fit would fail every day from then on."""
    merged = publication.merged
    for field, value in values.items():
        if field not in merged.clusters.members.fields:
            raise MergeError(f"no source has a field '{field}'. {suggest(field, merged.clusters.members.fields)}")
        kind = arrays.value_type(merged.golden.schema.field(field).type)
        kind = merged.clusters.members.type_of(field) if field in merged.recipe.computed else kind
        if pa.types.is_nested(kind):
            raise MergeError(f"'{field}' collects its members' values, so it cannot be set.")
        if value is not None and read_as(spec, field, kind, [value]).null_count:
            raise MergeError(f"that does not fit the type of '{field}', which is {spec.field(field).type or kind}.")
        if arrays.is_text(kind) and field not in spec.references:
            _require_as_a_source_must(spec, field, value)


def _require_as_a_source_must(spec: Spec, field: str, value: str | None) -> None:
    settings = spec.field(field)
    [reason] = clean_column(pa.array([value], arrays.TEXT), settings, False, Spelling(spec.timezone, ".")).reason
    if reason >= 0:
        wanted = (
            f"have the pattern {settings.pattern}" if REASONS[reason] == "pattern" else f"be a valid {settings.type}"
        )
        raise MergeError(f"a value of '{field}' must {wanted}.")


def _require_entities(spec: Spec, publication: Publication, values: dict[str, str | None], members: Ints) -> None:
    """A reference is set to the golden id of an entity that the day has."""
    clusters = publication.merged.clusters
    for field, value in ((field, value) for field, value in values.items() if value and field in spec.references):
        parent = spec.spec_in(spec.fields[field].refers_to)
        theirs = published_parent(spec, publication.store, publication.day, field).target().clusters
        if not (theirs and re.fullmatch(GOLDEN_ID_FORM, value) and len(theirs.with_id(value))):
            raise MergeError(f"'{field}' is a reference. Set it to a golden id that {parent.name} has on that day.")
        if parent is spec and clusters.cluster[members[0]] in clusters.with_id(value):
            raise MergeError(f"an entity cannot be its own {field}.")


def refuse_contradictions(spec: Spec, clusters: Clusters, entries: Sequence[Entry], first_day: dt.date) -> None:
    new = [Override.model_validate(entry | {"reason": "new"}) for entry in entries if entry.keys() & set(STEERING)]
    earlier = [one for one in spec.all_overrides if one.last_day >= first_day and not one.dismiss]
    if not new:
        return
    named = list(zip([*earlier, *new], named_by(spec, clusters, [*earlier, *new]), strict=True))
    old = named[: len(earlier)]
    added = named[len(earlier) :]

    taken_out = end_to_end(rows for override, chosen in added if override.take_out for rows in chosen)
    for override, chosen in old:
        if override.link and np.isin(end_to_end(chosen), taken_out).any():
            raise _contradicts(override, "links that row")
        # One from the console stays with the rows that are left.
        is_by_values = (override.set or override.master) and not override.seen
        if is_by_values and len(chosen[0]) and np.isin(chosen[0], taken_out).all():
            raise _contradicts(override, "names its entity by that row")

    before = _with_links(clusters, old)
    after = _with_links(clusters, named)
    for override, chosen in old:
        if override.keep_apart and _are_together(after, chosen) and not _are_together(before, chosen):
            raise _contradicts(override, "keeps those rows apart")
    for chosen in (chosen for override, chosen in added if override.keep_apart and _are_together(after, chosen)):
        entities = after[end_to_end(chosen)]
        for override, linked in old:
            if override.link and np.isin(after[end_to_end(linked)], entities).any():
                raise _contradicts(override, "helps to make them one")


def _with_links(clusters: Clusters, named: list[Named]) -> Ints:
    """Each member's cluster, once these links are made."""
    left, right = as_pairs([end_to_end(chosen) for override, chosen in named if override.link])
    return groups.join_sets(np.arange(clusters.count), clusters.cluster[left], clusters.cluster[right])[
        clusters.cluster
    ]


def _are_together(cluster: Ints, sides: list[Ints]) -> bool:
    of_sides = end_to_end(np.unique(cluster[rows]) for rows in sides)
    return len(np.unique(of_sides)) < len(of_sides)


def _contradicts(override: Override, how: str) -> ConflictError:
    return ConflictError(f'the decision "{override.reason}" ({override.place}) {how}. Undo it first.')
