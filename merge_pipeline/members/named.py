"""The members that an override names.

    {source: crm, cid: 7}                          an id always tells a row, and so does a permanent key
    {source: mail, ssn: 12, name: Uwe, town: Kiel} a key that may be wrong, with values by which to tell the row
    {source: list, name: Uwe, town: Kiel}          no key, so all its values

An override without `seen` names whichever rows have those values. One with `seen` names the rows that had them on that
day, and `Members.followed` says which those are now.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from merge_pipeline.columns.arrays import Ints, Mask, end_to_end
from merge_pipeline.members.members import Members
from merge_pipeline.members.selection import select
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS, Override, Selector, values_in


def named_rows(spec: Spec, members: Members, overrides: Sequence[Override]) -> list[list[Ints]]:
    """For each override, the members of each of `all_selectors`. Any `golden_id` in those is not heeded here."""
    records = [members.followed.get(override.fingerprint) if override.seen else None for override in overrides]
    by_record = iter(members.with_origins([one.found for record in records if record for one in record.named]))
    others = [override for override, record in zip(overrides, records, strict=True) if not (record and record.named)]
    by_values = iter(select(spec, members, [one for other in others if not other.seen for one in other.all_selectors]))
    by_sight = iter(as_seen(spec, members, [one for other in others if other.seen for one in other.all_selectors]))

    def rows_of(override: Override, is_followed: bool) -> list[Ints]:
        found = by_record if is_followed else by_sight if override.seen else by_values
        return [next(found) for _ in override.all_selectors]

    return [rows_of(one, bool(record and record.named)) for one, record in zip(overrides, records, strict=True)]


def as_seen(spec: Spec, members: Members, selectors: Sequence[Selector]) -> list[Ints]:
    """By values alone. A row is still known by its key if no more than half of its values differ."""
    found = select(spec, members, selectors)
    unsure = [i for i, rows in enumerate(found) if not len(rows) and not is_certain(spec, selectors[i])]
    unsure = [i for i in unsure if has_a_key(spec, selectors[i])]
    keys = [_only(selectors[i], [*NOT_FIELDS, *spec.merge.match_fields]) for i in unsure]
    with_key = select(spec, members, keys)
    for i, rows, is_same in zip(
        unsure, with_key, same_values(spec, members, [selectors[i] for i in unsure], with_key), strict=True
    ):
        count = is_same.sum(axis=0)
        found[i] = rows[(count == count.max(initial=0)) & (2 * count >= len(is_same))]
    return found


def same_values(spec: Spec, members: Members, selectors: Sequence[Selector], rows: Sequence[Ints]) -> list[Mask]:
    """For each selector, a line for each of its values, which says of each of its rows whether it has that value."""
    if not selectors:
        return []
    chosen = np.unique(end_to_end(rows))
    values = list(dict.fromkeys(value for selector in selectors for value in values_in(selector)))
    holders = dict(zip(values, select(spec, members.take(chosen), [dict([one]) for one in values]), strict=True))
    return [
        np.array([np.isin(some, chosen[holders[one]]) for one in values_in(selector)], bool)
        for selector, some in zip(selectors, rows, strict=True)
    ]


def is_certain(spec: Spec, selector: Selector) -> bool:
    """Whether it has an id or a permanent key, which tells a row whatever else changes."""
    return bool(certain_fields(spec, selector))


def certain_fields(spec: Spec, selector: Selector) -> set[str]:
    named = {name for name, _ in values_in(selector)}
    sources = (one for one in spec.sources if one.source_column or one.name == selector.get("source"))
    permanent = (tier.fields for number, tier in enumerate(spec.merge.tiers) if spec.is_permanent(number))
    keys = [*((one.id,) for one in sources if one.id), *permanent]
    return {name for fields in keys if named.issuperset(fields) for name in fields} | {"golden_id"} & selector.keys()


def has_a_key(spec: Spec, selector: Selector) -> bool:
    return any(all(selector.get(name) for name in tier.fields) for tier in spec.merge.tiers)


def _only(selector: Mapping[str, str | None], names: Sequence[str]) -> Selector:
    return {name: value for name, value in selector.items() if name in names}
