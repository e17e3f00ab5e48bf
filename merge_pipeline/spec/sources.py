"""How fields and sources are written."""

import datetime as dt
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pyarrow as pa
import pydantic
from pydantic import BeforeValidator, Discriminator, NonNegativeInt, Tag

from merge_pipeline.fields.base import TYPES, FieldType
from merge_pipeline.fields.normalize import normalize
from merge_pipeline.fields.types.reference import Reference
from merge_pipeline.fields.types.text import Untyped
from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import Condition
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.spec.scalars import (
    DATE_IN_PATH,
    DateFormat,
    Day,
    Encoding,
    Expression,
    HeaderRow,
    Identifier,
    Name,
    PathPattern,
    Place,
    Regex,
    Separator,
    Some,
    Text,
    Url,
    WithDefaults,
    Zone,
    from_environment,
)
from merge_pipeline.spec.user_types import find_type

AssetKey = Annotated[str, pydantic.Field(pattern=r"^[\w.-]+(/[\w.-]+)*$"), BeforeValidator(from_environment, str)]
Year = Annotated[int, pydantic.Field(ge=1000, le=9900)]
if TYPE_CHECKING:
    TypeName = str
else:
    TypeName = Annotated[
        Annotated[Literal[tuple(TYPES)], Tag("<ours>")]
        | Annotated[str, pydantic.Field(pattern=r"^[\w.]+:\w+$"), Tag("<python>")],
        Discriminator(lambda name: "<python>" if ":" in str(name) else "<ours>"),
    ]


class Field(Model):
    shorthand = "type"
    type: TypeName | None = None
    """One of ours, or your own as module:Class. Without one, a column keeps the type that it has in its source."""
    refers_to: Annotated[Place, pydantic.Field(min_length=1)] | None = None
    """The file of another spec, or of this one. The field's value becomes a golden id of that spec."""
    pattern: Regex | None = None
    """A value that does not match in full is rejected."""
    null_values: Some[Text] = ()
    """Values that mean empty, in any case."""
    placeholders: Some[Text] | None = None
    """In a match field, values that are no key. Replaces the built-in list."""
    case_sensitive: bool | None = None
    """For a match field. By default, only a source's `id` is."""
    normalize: Some[Literal["alphanumeric", "accents", "leading_zeros", "email", "phone"]] = ()
    """For comparing only."""
    phone_region: Annotated[str, pydantic.Field(pattern="^[A-Z]{2}$")] | None = None
    """The country of phone numbers that are written without one, such as US."""
    split: Annotated[str, pydantic.Field(min_length=1)] | None = None
    """What separates several values in one cell, such as ;."""
    check_digit: bool = False
    """For a vin, also test the ninth character."""
    sticky: bool = False
    """Keep this key when a later snapshot of the row leaves it empty."""
    permanent: bool | None = None
    """Its value names one entity for life. By default, only a vin does."""
    private: bool = False
    """Mask its values in Dagster's metadata, the samples of checks, messages, the report and the console."""
    date_format: DateFormat | None = None
    """How dates are written, such as %d/%m/%Y."""
    century_start: Year | None = None
    """The first of the hundred years that a two-digit year can be."""
    decimal_mark: Literal[".", ","] | None = None

    _folder: Path = pydantic.PrivateAttr(Path())  # the spec's, where a user's own type may be

    @property
    def kind(self) -> FieldType:
        """The class that its `type` names."""
        if self.refers_to:
            return Reference(self)
        if self.type and self.has_own_type:
            return find_type(self.type, self._folder)(self)
        return TYPES[self.type](self) if self.type else Untyped(self)

    @property
    def has_own_type(self) -> bool:
        """Whether it is a class of the user's."""
        return ":" in (self.type or "")

    @property
    def is_permanent(self) -> bool:
        return self.kind.is_permanent if self.permanent is None else self.permanent

    def normalized(self, text: pa.Array) -> pa.Array:
        return (
            normalize(text, self.normalize, self.phone_region, self.placeholders is not None)
            if self.normalize
            else text
        )


def _is_a_name(written: Any) -> bool:
    return isinstance(written, str) and bool(re.fullmatch(r"(?i)(?!(true|false)$)\w+", written))


def _flag_as_condition(written: Any) -> Any:
    return {written: ["true"]} if _is_a_name(written) else written


def _flag_as_expression(written: Any) -> Any:
    """A value that is neither true nor false is then listed in `rejects`."""
    return f'"{written}"::boolean' if _is_a_name(written) else written


def _mapping_or_text(written: Any) -> str:
    return "<mapping>" if isinstance(written, dict) else "<text>"


Conditions = dict[Name, Condition]
RowTest = Annotated[
    Annotated[Conditions, Tag("<mapping>")] | Annotated[Expression, Tag("<text>")],
    Discriminator(_mapping_or_text),
]
Map = Annotated[
    Annotated[dict[str, Text | None], Tag("<mapping>")] | Annotated[Place, Tag("<text>")],
    Discriminator(_mapping_or_text),
]


def fields_tested(test: RowTest) -> tuple[str, ...]:
    return names_in(test) if isinstance(test, str) else tuple(test)


class ReferenceSettings(Model):
    """What a reference's cell holds. By default, the `id` of a row of the other spec's source of the same name."""

    by: Name | None = None
    """A field of the other spec, or golden_id. The cell holds a value that one entity's rows have there."""
    source: str | None = None
    """A source of the other spec. The cell holds the `id` of one of its rows, or with `by`, that row's value."""


class SourceSettings(Model):
    path: PathPattern | None = None
    """Relative to the spec. With {date} each file is that day's snapshot; without, the source is live."""
    query: WithDefaults | None = None
    """SQL to run at `url`. :date is bound to the day."""
    url: Url | None = None
    """A SQLAlchemy URL. ${NAME} is read from the environment."""
    asset: AssetKey | None = None
    """The key of an asset in your own Dagster project, such as raw/orders."""
    golden: Place | None = None
    """The file of another spec, whose golden table is this source. Its `id` is the golden id."""
    references: dict[Name, ReferenceSettings] = {}
    """For a field with `refers_to`, what this source's cells hold."""
    columns: dict[Name, Annotated[Some[Text], pydantic.Field(min_length=1)]] = {}
    """Field: the column that holds it, or the columns that hold its several values."""
    ignore: Some[Text] = ()
    only: Some[Text] = ()
    """The columns to read, beside those under `columns`. All others are ignored."""
    distinct: bool = False
    """Rows of a snapshot that are the same in every field count once."""
    constants: dict[Name, Text] = {}
    """Fields that have one value in every row."""
    maps: dict[Name, Map] = {}
    """For a field, values to replace, in any case. Or a file of two columns: the value, and what it becomes."""
    compute: dict[Name, Expression] = {}
    """Field: an SQL expression. They run in order, after maps and types."""
    filter: Annotated[RowTest, BeforeValidator(_flag_as_expression)] = {}
    """A row leaves unless it meets these conditions, or this expression."""
    deleted_when: Annotated[RowTest, BeforeValidator(_flag_as_condition)] = {}
    """A row that meets these conditions, or this expression, leaves."""
    mode: Literal["full", "changes"] = "full"
    """With `changes`, a file holds only the rows that changed. It needs `id`."""
    modified_at: Name | None = None
    """In a feed of changes, the field that says which version of a row is the newest."""
    partial: bool = False
    """In a feed of changes, an empty or missing cell leaves the value as it was."""
    optional: Some[Name] = ()
    """Fields that the spec needs, but whose column a snapshot may lack."""
    last_seen: str | None = None
    """The column that says when a row was observed."""
    id: Name | None = None
    """The field that identifies a row from one snapshot to the next."""
    unique: bool = False
    """It holds no entity twice, so two rows of its latest snapshot never share a cluster."""
    source_column: Name | None = None
    """For a file that holds many sources: the field that names each row's."""
    forget_after: NonNegativeInt | None = None
    """Days after its last_seen for which a row is carried."""
    required: bool = False
    """Fail a day that has no file, or an empty one."""
    static: bool = False
    """A reference list, which holds on every day."""
    format: Literal["csv", "excel", "json", "jsonl", "parquet"] | None = None
    """For files whose extension does not say."""
    encoding: Encoding | None = None
    """Needed for text that is not UTF-8 and has no byte order mark. Excel on Western Windows saves cp1252."""
    separator: Separator | None = None
    sheet: Text | None = None
    """A name, or a number from 1."""
    records: str | None = None
    """In JSON, where the list of rows is, such as data.items."""
    quotes: bool | None = None
    """With false, a double quote is a character like any other."""
    header_row: HeaderRow | None = None
    """The line of the header, from 1. With `none`, the columns are column_1, column_2 and so on."""
    row_names: bool | None = None
    """With true, each row starts with a cell that the header lacks, as R writes it. That is column_1."""
    footer_rows: NonNegativeInt = 0
    """Lines to leave out at the end."""
    ragged_rows: bool = False
    """Read rows that leave off their last empty cells, or have extra empty ones."""
    final_newline: bool = True
    """With false, a file that is shorter than the last and has lost its last line end is not taken for cut off."""
    date_format: DateFormat | None = None
    """How dates are written, such as %d/%m/%Y."""
    century_start: Year | None = None
    """The first of the hundred years that a two-digit year can be."""
    decimal_mark: Literal[".", ","] | None = None
    timezone: Zone | None = None
    """The zone of its times that have no offset. By default, the spec's."""


class EarlierSettings(SourceSettings):
    """What was different in a source's files before some day."""

    @classmethod
    def in_place_of(cls, blank_keys: list[str]) -> dict[str, Any]:
        """Here a key without a value is not left out. It gives those days the default."""
        return {key: cls.model_fields[key].default for key in blank_keys}

    def applied_to(self, source: "Source") -> "Source":
        """A list or a mapping adds to the source's own, and an empty one clears it. Any other value replaces it."""
        changed = {key: getattr(self, key) for key in self.model_fields_set}
        for key in ("columns", "constants", "maps", "compute"):
            if changed.get(key):
                changed[key] = getattr(source, key) | changed[key]
        for key in ("ignore", "only", "optional"):
            if changed.get(key):
                changed[key] = (*getattr(source, key), *changed[key])
        if self.columns:  # Then the columns that it does not name may have come later.
            later = [field for field in source.columns if field not in (*self.columns, source.id)]
            changed["optional"] = (*changed.get("optional", source.optional), *later)
        return source.model_copy(update=changed)


class Source(SourceSettings):
    name: Identifier
    before: dict[Day, EarlierSettings] = {}
    """Day: other settings, for the files that are dated before it."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_the_golden_id(cls, written: Any) -> Any:
        """It cannot be called golden_id here, since this spec has golden ids of its own."""
        if isinstance(written, dict) and written.get("golden") and not written.get("id"):
            return written | {"id": f"{written.get('name')}_id"}
        return written

    def on(self, date: dt.date) -> "Source":
        """With the settings for the snapshot of a date. What has no date is read with the present ones."""
        source = self
        for day in sorted(self.before, reverse=True):
            if dt.date.min < date < day:
                source = self.before[day].applied_to(source)
        return source

    @property
    def periods(self) -> list["Source"]:
        """With each of the settings that it has had, the present ones first."""
        return [self, *(self.on(day - dt.timedelta(1)) for day in self.before if day > dt.date.min)]

    @property
    def is_live(self) -> bool:
        has_date = DATE_IN_PATH.search(self.path or "") or re.search(r"(?<![:\w\\]):date\b", self.query or "")
        return not (has_date or self.golden)

    @property
    def sends_changes(self) -> bool:
        return self.mode == "changes"

    @property
    def computed_when_whole(self) -> list[str]:
        """The fields that a partial feed works out only once a row has its other cells too."""
        of_a_version = (self.id, self.modified_at, self.source_column, "last_seen")
        return [name for name in self.compute if self.partial and name not in of_a_version]

    def may_lack(self, field: str) -> bool:
        """Whether a file may be without the field's column."""
        return field in self.optional or (self.partial and field not in (self.id, self.modified_at))

    @property
    def row_tests(self) -> dict[str, RowTest]:
        return {key: test for key, test in (("filter", self.filter), ("deleted_when", self.deleted_when)) if test}

    @property
    def named_fields(self) -> list[str]:
        """Those that the source's own settings need a column for. An expression reports its own."""
        conditions = (field for test in self.row_tests.values() if isinstance(test, dict) for field in test)
        single = filter(None, (self.id, self.source_column, self.modified_at))
        return [name for name in dict.fromkeys([*conditions, *self.maps, *single]) if name not in self.compute]

    @property
    def about_rows(self) -> list[str]:
        """The fields, beside its `id`, that say where or when a row came from."""
        return [*self.constants, *filter(None, (self.modified_at, self.source_column))]

    @property
    def fields_read(self) -> list[str]:
        """By its expressions and conditions."""
        tests = [*self.compute.values(), *self.row_tests.values()]
        return list(dict.fromkeys(field for test in tests for field in fields_tested(test)))

    @property
    def map_files(self) -> dict[str, str]:
        """By field."""
        return {field: file for field, file in self.maps.items() if isinstance(file, str)}

    @property
    def is_watched(self) -> bool:
        """Whether a change shows without reading the source."""
        return self.path is not None
