"""Why a review item matters, in a steward's words. Fields are named and values are not, since they may be private."""

from collections.abc import Mapping, Sequence

from merge_pipeline.spec.review_kinds import Asks, ReviewKind
from merge_pipeline.stewardship.likeness import ALIKE, EQUAL
from merge_pipeline.wording import counted, listed

_MOST_FIELDS_NAMED = 4
_PROBABLY = 0.75


def doubt(
    kind: ReviewKind, pair: Sequence[str], levels: Mapping[str, int], chance: float, looks_wrong: bool, rows: int
) -> str:
    """`pair` names the two rows that have these levels, and `rows` counts those of the item's entities."""
    if not pair:
        return f"This concerns {counted(rows, 'row')}."
    is_joined = kind.asks is Asks.ONE_ENTITY
    how_sure = "probably" if chance >= _PROBABLY else "perhaps"
    if not looks_wrong:
        verdict = f"Nothing else suggests that they are {'two entities' if is_joined else 'one entity'}."
    elif is_joined:
        verdict = f"They are {how_sure} two entities, mixed in one golden record of {rows:,} rows."
    else:
        verdict = f"They are {how_sure} one entity, whose {rows:,} rows are published apart."
    return f"Compared with {pair[0]}, {pair[1]} {_findings(levels)}. {verdict}"


def _findings(levels: Mapping[str, int]) -> str:
    fields = {
        "agrees on": [field for field, level in levels.items() if level == EQUAL],
        "is alike in": [field for field, level in levels.items() if ALIKE <= level < EQUAL],
        "differs on": [field for field, level in levels.items() if level < ALIKE],
    }
    *first, last = [f"{verb} {in_a_list(some)}" for verb, some in fields.items() if some] or [
        "has nothing else to go by"
    ]
    return ", ".join([*first, f"and {last}"]) if first else last


def in_a_list(fields: Sequence[str]) -> str:
    """As in "name, city, zip and 4 more fields"."""
    if len(fields) > _MOST_FIELDS_NAMED:
        fields = [*fields[: _MOST_FIELDS_NAMED - 1], f"{len(fields) - _MOST_FIELDS_NAMED + 1} more fields"]
    return listed(fields) if fields else ""
