"""The columns that a source's table has beside its fields. No field's name starts with an underscore."""

from collections.abc import Iterable

FILE = "_file"
ROW = "_row"  # from 1, among its file's data rows
SOURCE = "_source"  # only where a column names each row's source
SNAPSHOT = "_snapshot"
LAST_SEEN = "_last_seen"
FIRST_SEEN = "_first_seen"
# How the row was first seen. Its replacements inherit all three, which is what keeps golden ids steady.
ORIGIN = "_origin"
BORN = "_born"
BORN_AT = "_born_at"  # its position in that snapshot, which breaks ties in age
CORRECTED = "_corrected"  # the key that this row's predecessor had, if the snapshot changed it


def fields_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]
