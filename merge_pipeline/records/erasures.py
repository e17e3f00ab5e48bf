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


class Erasure(Record):
    golden_ids: list[str]
    source_ids: dict[str, HashedKeys]  # by source
    tiers: list[HashedKeys]
    descriptions: list[HashedKeys] = []  # of the rows that no key of its own tells: all that matching compares
    contents: list[str]
    in_doubt: list[RowsInDoubt] = []
    is_finished: bool = False


class Erasures(Record):
    erasures: list[Erasure] = []
