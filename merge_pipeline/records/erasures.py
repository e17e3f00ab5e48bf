"""What is remembered of an erased entity. It is nothing but hashes."""

from typing import Any

from merge_pipeline.records import Record, stored_as


class HashedKeys(Record):
    """An entity's keys at one tier, with the settings by which they were cleaned and compared."""

    fields: dict[str, dict[str, Any]]  # the settings of each, as a spec has them
    is_held: bool  # true even where every key is left out of `hashes`, because another entity has it too
    hashes: list[str] = stored_as("seals")


class RowsInDoubt(Record):
    """Rows that were ambiguous between the entity and another. With the entity gone, they would join the other."""

    source: str
    named_by: HashedKeys  # their id, or else their best key
    tier: list[str]  # the fields on which they were ambiguous


# What stands in place of a cell that named an erased entity. It is not empty, so that the row keeps its key and passes
# its checks. The number is the erasure's, so that the keys of two entities' children stay apart.
ERASED_CELL = r"\(erased \d+\)"


def erased_cell(number: int) -> str:
    return f"(erased {number})"


class ErasedCells(Record):
    """The values by which one source's reference named an erased entity."""

    source: str
    field: str
    named_by: HashedKeys  # of the field that they were looked up in
    replacement: str


class Erasure(Record):
    golden_ids: list[str]
    source_ids: dict[str, HashedKeys]  # by source
    tiers: list[HashedKeys]
    descriptions: list[HashedKeys] = []  # of the rows that no key of its own tells: all that matching compares
    contents: list[str]
    in_doubt: list[RowsInDoubt] = []
    is_finished: bool = False
    cells: list[ErasedCells] = []
    # Only where the entity was another spec's, which this one refers to or reads:
    cause: str = ""  # fingerprint of that erasure
    parents_ids: list[str] = []  # the golden ids that have gone from those specs


class Erasures(Record):
    erasures: list[Erasure] = []
