"""The stored tables, and the columns that a source's table has beside its fields. No field's name starts with `_`."""

import base64
from collections.abc import Iterable
from enum import IntEnum

import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, value_type
from merge_pipeline.records import Record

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
KNOWN_AS = "_known_as"  # the name that a row had, where it has none now and a stranger might take its place
KEY_HISTORY = "_key_history"  # of a row with an id whose email or phone has changed. See sources/key_history.py

# These may differ every day although the row's values do not.
WHERE_SEEN = (FILE, ROW, SNAPSHOT, LAST_SEEN, SEEN_AT, MISSING, CORRECTED)

# The keys that have moved to another entity. All but the date are hashes.
KEY = "key"
# Other keys of the moved key's two holders, by which two sources' reports of one move are known. 0 stands for none.
OLD_HOLDER = "giver"
NEW_HOLDER = "taker"
MOVES = pa.schema({KEY: pa.uint64(), "date": pa.date32(), OLD_HOLDER: pa.uint64(), NEW_HOLDER: pa.uint64()})

REJECTS = pa.schema({"source": TEXT, "file": TEXT, "row": pa.int32(), "field": TEXT, "value": TEXT, "reason": TEXT})

_NAME = pa.dictionary(pa.int32(), TEXT)
REVIEW_ITEMS = pa.schema({"item": pa.int32(), "member": pa.int32(), "kind": _NAME, "on": _NAME, "score": pa.float32()})
EVIDENCE = pa.schema({"member": pa.int32(), "other": pa.int32(), "part": _NAME, "bits": pa.float32()})

# A row for each member that has left, or whose id is retired. `first_key` is its entity's, and `tying_key` is its own
# best key. They are hashes, as in identity/keyed.py.
ABSENT = pa.schema(
    dict.fromkeys([ORIGIN, "id", "first_key"], pa.uint64())
    | {"held_first_key": pa.bool_(), "tying_key": pa.uint64(), "last_seen": pa.int32(), "age": pa.int64()}
    | {"split_on": pa.int32(), "is_merged": pa.bool_()}
)
RETIRED = pa.schema({"id": pa.uint64(), "survivor": pa.uint64()})  # see identity/retired.py


class StoredSchema(Record):
    """Names and types, in Arrow's own encoding."""

    encoded: str

    @classmethod
    def of(cls, schema: pa.Schema) -> "StoredSchema":
        plain = pa.schema((field.name, value_type(field.type)) for field in schema)
        return cls(encoded=base64.b64encode(plain.serialize()).decode())

    def load(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.encoded)))


class Segment(Record):
    file: str
    rows: int


class RowSet(Record):
    count: int
    columns: StoredSchema
    content: str  # a fingerprint of the rows, however they are stored
    index_file: str | None = None
    segments: list[Segment] = []

    def files(self) -> set[str]:
        return {*filter(None, [self.index_file]), *(segment.file for segment in self.segments)}


def others_column(field: str) -> str:
    """Of a field with several values. The field itself has each row's first, and this a list of the others, as text."""
    return f"_others_{field}"


def cell_column(field: str) -> str:
    """Of a reference that has been looked up. The field itself has the golden id, and this the cell as written."""
    return f"_cell_{field}"


def resolution_column(field: str) -> str:
    return f"_resolution_{field}"


class Resolution(IntEnum):
    """What came of looking up a reference's cell."""

    EMPTY = 0
    FOUND = 1
    NO_ENTITY = 2
    SEVERAL_ENTITIES = 3
    ITSELF = 4
    ERASED = 5


def currency_column(field: str) -> str:
    return f"_currency_{field}"


def columns_of(field: str) -> list[str]:
    """The field, and all the columns that may go with it."""
    own = (others_column, cell_column, resolution_column, currency_column)
    return [field, SENT + field, *(column(field) for column in own)]


def fields_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]
