"""Why a review item matters, in a steward's words. Fields are named and values are not, since they may be private."""

from collections.abc import Mapping, Sequence

from merge_pipeline.spec.review_kinds import Asks, ReviewKind
from merge_pipeline.stewardship.likeness import ALIKE, EQUAL, NOT_COMPARED
from merge_pipeline.wording import counted

_MOST_FIELDS_NAMED = 4


def doubt(kind: ReviewKind, pair: Sequence[str], levels: Mapping[str, int], chance: float, rows: int) -> str:
    """`pair` names the two rows that have these levels, and `rows` counts those of the item's entities."""
    if not pair:
        return f"This concerns {counted(rows, 'row')}."
    fields = {
        "agree on": [field for field, level in levels.items() if level == EQUAL],
        "are alike in": [field for field, level in levels.items() if ALIKE <= level < EQUAL],
        "differ on": [field for field, level in levels.items() if level < ALIKE],
    }
    both = "The rows " + " and ".join(pair)
    if all(level == NOT_COMPARED for level in levels.values()):
        found = f"{both} have no other field to compare."
    else:
        *first, last = (f"{verb} {in_a_list(some)}" for verb, some in fields.items() if some)
        found = f"{both} {', '.join([*first, f'and {last}']) if first else last}."
    verdict = "probably" if chance >= 0.5 else "perhaps" if chance >= 0.1 else ""
    if kind.asks is Asks.ONE_ENTITY:
        if not verdict:
            return f"{found} They are probably one entity, as published."
        return f"{found} They are {verdict} two entities, mixed in one golden record of {rows:,} rows."
    if not verdict:
        return f"{found} They are probably two entities, as published."
    return f"{found} They are {verdict} one entity, whose {rows:,} rows are published apart."


def in_a_list(fields: Sequence[str]) -> str:
    """`name, city and zip`."""
    if len(fields) > _MOST_FIELDS_NAMED:
        fields = [*fields[: _MOST_FIELDS_NAMED - 1], f"{len(fields) - _MOST_FIELDS_NAMED + 1} more fields"]
    return " and ".join(filter(None, [", ".join(fields[:-1]), *fields[-1:]]))
