"""What a steward can say of a review item, and the overrides that say it."""

import contextlib
import dataclasses
import datetime as dt
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from merge_pipeline.errors import MergeError
from merge_pipeline.spec.review_kinds import CONFLICT, Asks
from merge_pipeline.stewardship.naming import Names
from merge_pipeline.stewardship.queue import Item, Row

Entry = dict[str, Any]  # an override as it is written, without its reason
_MOST_CHOICES_OF_A_KIND = 6
_MOST_ROWS_LISTED = 20
MOST_ROWS_STAYING = 5


@dataclass(frozen=True)
class Choice:
    key: str
    label: str
    action: str | None  # of an override. None only closes the item
    rows: Sequence[Row]
    dismisses: bool = False  # whether the item would stand after the action


LEAVE = Choice("dismiss", "Right as it is", None, (), dismisses=True)


def choices(item: Item) -> list[Choice]:
    """An item whose rows are not all shown can only be closed."""
    if not item.is_whole or item.kind.asks is Asks.NOTHING:
        return [LEAVE]
    if len(item.entities) == 1:
        return [*_of_one_entity(item), LEAVE]
    offered = _of_several_entities(item)
    if item.kind.asks is Asks.STILL_RIGHT:  # it is about the earlier decision, which no new one answers by itself
        offered = [dataclasses.replace(choice, dismisses=True) for choice in offered]
    return [choice for choice in offered if choice.action != "link" or not item.keeps_apart(choice.rows)]


def _of_several_entities(item: Item) -> list[Choice]:
    entities = [min(rows, key=_how_passing) for rows in item.entities]
    if item.kind is CONFLICT and len(placed := [row for row in entities if not row.is_ambiguous]) > 1:
        entities = placed  # the others have an item of their own
    if len(entities) > 2:
        return [*_of_many_entities(item, entities), Choice("different", "All different", "keep_apart", entities), LEAVE]
    same = "Same"
    different = "Different"
    if len(item.entities) > 2:
        both = " and ".join(row.name for row in entities)
        same = f"{both} are the same"
        different = f"{both} are different"
    return [Choice("same", same, "link", entities), Choice("different", different, "keep_apart", entities)]


def taking_out(leaving: Sequence[int], staying: Sequence[int], names: Names) -> Entry:
    """A few of the rows that stay are named too, so that the others are free to join some other entity."""
    rows = _distinct([names.of_row(member, leaving) for member in leaving])
    out_of = []
    for member in staying[:MOST_ROWS_STAYING]:
        with contextlib.suppress(MergeError):
            out_of.append(names.of_row(member, staying))
    return {"take_out": rows} | ({"out_of": _distinct(out_of)} if out_of else {})


def entries(item: Item, choice: Choice, names: Names, seen: dt.date) -> list[Entry]:
    meant = [row.member for row in choice.rows]
    found: list[Entry] = []
    if choice.action == "take_out":
        found.append(taking_out(meant, [row.member for row in item.rows if row.member not in meant], names))
    elif choice.action:
        found.append({choice.action: [names.of_entity(member, meant) for member in meant]})
    if choice.dismisses:
        found.append({"dismiss": item.kind.name, "tier": item.on} | _which_item(item, names))
    return [entry | {"seen": seen} for entry in found]


def _of_many_entities(item: Item, entities: list[Row]) -> Iterator[Choice]:
    sides = [[row for row in entities if row.is_ambiguous == side] for side in (True, False)]
    lone = next((side[0] for side in sides if len(side) == 1), None)
    if lone and item.kind.asks is Asks.WHICH_ENTITY:
        for other in [row for row in entities if row is not lone][:_MOST_CHOICES_OF_A_KIND]:
            label = f"{lone.name} belongs to {_known_as(other, lone)}"
            yield Choice(f"belongs-{other.member}", label, "link", [lone, other], dismisses=True)
        return
    if math.comb(len(entities), 2) <= _MOST_CHOICES_OF_A_KIND:
        for one, other in itertools.combinations(entities, 2):
            label = f"Just {one.name} and {other.name} are the same"
            yield Choice(f"same-{one.member}-{other.member}", label, "link", [one, other], dismisses=True)
    yield Choice("same", "All the same", "link", entities)


def _how_passing(row: Row) -> list[bool]:
    """An entity is named by the row that is likeliest to stay with it. One with a lesser key may move to another."""
    return [*(key is None for key in row.compared.values()), not row.has_id]


def _of_one_entity(item: Item) -> Iterator[Choice]:
    """Rows that agree leave together. The largest party stays. If the largest tie, any may be taken out."""
    if item.kind.asks is not Asks.ONE_ENTITY:
        return
    parties: dict[object, list[Row]] = {}
    for row in item.rows:
        same = row.compared[item.on] if item.on in row.compared else (row.source, *row.unmasked.values())
        parties.setdefault(same, []).append(row)
    largest, *others = sorted(parties.values(), key=len, reverse=True)
    if not others:
        return
    for rows in (others if len(largest) > len(others[0]) else [largest, *others])[:_MOST_CHOICES_OF_A_KIND]:
        yield Choice(
            f"take_out-{rows[0].member}", f"Take out {' and '.join(row.name for row in rows)}", "take_out", rows
        )


def _known_as(row: Row, beside: Row) -> str:
    """By the first key that it has and the other row has not."""
    own = (row.values[field] for field, key in row.compared.items() if key and key != beside.compared[field])
    return f"{key} ({row.name})" if (key := next(own, None)) else row.name


def _which_item(item: Item, names: Names) -> Entry:
    """A long item is about one key, which any of its rows leads to."""
    every = item.members.tolist()
    if len(every) > _MOST_ROWS_LISTED:
        return {"where": names.of_member(item.rows[0].member, every)}
    return {"rows": _distinct([names.of_member(member, every) for member in every])}


def _distinct(selectors: list[Entry]) -> list[Entry]:
    return [selector for i, selector in enumerate(selectors) if selector not in selectors[:i]]
