"""The columns that a source's table has beside its fields. No field's name starts with an underscore."""

from collections.abc import Iterable

# Where and when the row was last seen.
FILE = "_file"
ROW = "_row"  # from 1, among its file's data rows
SOURCE = "_source"  # only where a column names each row's source
SNAPSHOT = "_snapshot"
LAST_SEEN = "_last_seen"
SEEN_AT = "_seen_at"  # the moment, where the row's own last_seen has a time of day
MISSING = "_missing"  # true where the source has since sent a full snapshot without the row
CORRECTED = "_corrected"  # the key that this row's predecessor had, if the snapshot changed it
LEAVES = "_leaves"  # in a snapshot, true for a row that is filtered out or deleted
DELETED = "_deleted"  # true for a deletion. Only a feed of changes remembers that
NEWEST = "_newest"  # for a version without a modified_at, the greatest among the versions before it
SENT = "_sent_"  # in a partial feed, this goes before the name of a column as it was sent, before `compute`
FOLLOWS = "_follows"  # in a snapshot, the origin of the keyless row that goes on in this one, or 0

# How the row was first seen. Its replacements inherit these, which is what keeps golden ids steady.
FIRST_SEEN = "_first_seen"
ORIGIN = "_origin"
BORN = "_born"
BORN_AT = "_born_at"  # its position in that snapshot, which breaks ties in age

# These may differ every day although the row's values do not.
SIGHTING = (FILE, ROW, SNAPSHOT, LAST_SEEN, SEEN_AT, MISSING, CORRECTED)


def fields_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]
