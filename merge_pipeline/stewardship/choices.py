"""What a steward can say of a review item, and the overrides that say it."""

import contextlib
import dataclasses
import datetime as dt
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.errors import MergeError
from merge_pipeline.spec.review_kinds import CONFLICT, REVIEW_KINDS, Asks
from merge_pipeline.stewardship.naming import Names
from merge_pipeline.stewardship.queue import Item, Queue, Row

Entry = dict[str, Any]  # an override as it is written, without its reason
_MOST_CHOICES_OF_A_KIND = 6
_MOST_ROWS_LISTED = 20
MOST_ROWS_STAYING = 5
MOST_ITEMS_AT_ONCE = 1000  # that each need an override of their own
MOST_ROWS_DECIDED = 200  # of one item
_TAKE_OUT_MARKED = "take_out"
_FOR_ALL = {"same": "Each is the same", "different": "Each is different", "dismiss": "Right as they are"}


@dataclass(frozen=True)
class Choice:
    key: str
    label: str
    action: str | None  # of an override. None only closes the item
    rows: Sequence[Row]
    dismisses: bool = False  # whether the item would stand after the action
    hotkey: str | None = None


LEAVE = Choice("dismiss", "Right as it is", None, (), dismisses=True, hotkey="r")


def choices(item: Item) -> list[Choice]:
    """A letter means the same on every card. The choices that have none each name a row, and get the digits."""
    digits = iter("123456789")
    return [one if one.hotkey else dataclasses.replace(one, hotkey=next(digits, None)) for one in _offered(item)]


def choices_for_all(queue: Queue, numbers: Ints) -> dict[str, str]:
    """By key, the labels of the choices that every one of these items offers. Any item can be closed."""
    keys = {"dismiss"} if len(numbers) else set()
    asked = {list(REVIEW_KINDS.values())[kind].asks for kind in np.unique(queue.kind[numbers]).tolist()}
    if 0 < len(numbers) <= MOST_ITEMS_AT_ONCE and asked.isdisjoint([Asks.ONE_ENTITY, Asks.NOTHING]):
        items = queue.items(numbers, MOST_ROWS_DECIDED, ())
        keys |= set.intersection(*({choice.key for choice in _offered(item)} for item in items))
    return {key: label for key, label in _FOR_ALL.items() if key in keys}


def _offered(item: Item) -> list[Choice]:
    """Entities are only linked or kept apart by someone who sees all the item's rows."""
    if item.kind.asks is Asks.ONE_ENTITY and len(item.entities) == 1:
        return [*_of_one_entity(item), LEAVE]
    if not item.is_whole or item.kind.asks is Asks.NOTHING or len(item.entities) == 1:
        return [LEAVE]
    offered = _of_several_entities(item)
    if item.kind.asks is Asks.STILL_RIGHT:  # it is about the earlier decision, which no new one answers by itself
        offered = [dataclasses.replace(choice, dismisses=True) for choice in offered]
    return [choice for choice in offered if choice.action != "link" or not item.keeps_apart(choice.rows)]


def _of_several_entities(item: Item) -> list[Choice]:
    entities = [min(rows, key=_how_passing) for rows in item.entities]
    if item.kind is CONFLICT and len(placed := [row for row in entities if not row.is_ambiguous]) > 1:
        entities = placed  # the others have an item of their own
    if len(entities) > 2:
        all_different = Choice("different", "All different", "keep_apart", entities, hotkey="d")
        return [*_of_many_entities(item, entities), all_different, LEAVE]
    same = "Same"
    different = "Different"
    if len(item.entities) > 2:
        both = " and ".join(row.name for row in entities)
        same = f"{both} are the same"
        different = f"{both} are different"
    return [
        Choice("same", same, "link", entities, hotkey="s"),
        Choice("different", different, "keep_apart", entities, hotkey="d"),
    ]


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
        found.append(taking_out(meant, [member for member in item.members.tolist() if member not in meant], names))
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
    yield Choice("same", "All the same", "link", entities, hotkey="s")


def _how_passing(row: Row) -> list[bool]:
    """An entity is named by the row that is likeliest to stay with it. One with a lesser key may move to another."""
    return [*(key is None for key in row.compared.values()), not row.has_id]


def accepted(item: Item) -> dict[str, Choice]:
    """By key. Any item can be closed. Its marked rows go by `take_out` too, as on a card that shows only some rows."""
    found = {choice.key: choice for choice in [*_offered(item), LEAVE]}
    of_marked = next((choice for choice in found.values() if choice.hotkey == "t"), None)
    return found | ({_TAKE_OUT_MARKED: of_marked} if of_marked else {})


def _of_one_entity(item: Item) -> Iterator[Choice]:
    """The marked rows can leave, and so can any other party if all the rows are shown."""
    marked = [row for row in item.rows if row.is_cause]
    parties = _parties_that_may_leave(item) if item.is_whole else []
    if 0 < len(marked) == len(item.causes) < len(item.members):
        yield _take_out(f"take_out-{marked[0].member}" if marked in parties else _TAKE_OUT_MARKED, marked, "t")
    yield from (_take_out(f"take_out-{rows[0].member}", rows) for rows in parties if rows != marked)


def _parties_that_may_leave(item: Item) -> list[list[Row]]:
    """Rows that agree leave together. The largest party stays. If the largest tie, any may be taken out."""
    parties: dict[object, list[Row]] = {}
    for row in item.rows:
        same = row.compared[item.on] if item.on in row.compared else (row.source, *row.unmasked.values())
        parties.setdefault(same, []).append(row)
    largest, *others = sorted(parties.values(), key=len, reverse=True)
    is_a_tie = bool(others) and len(largest) == len(others[0])
    return ([largest, *others] if is_a_tie else others)[:_MOST_CHOICES_OF_A_KIND]


def _take_out(key: str, rows: list[Row], hotkey: str | None = None) -> Choice:
    return Choice(key, f"Take out {' and '.join(row.name for row in rows)}", "take_out", rows, hotkey=hotkey)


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
